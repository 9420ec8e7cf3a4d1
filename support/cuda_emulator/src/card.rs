//! The emulated card's properties.

use std::sync::LazyLock;

/// With fewer, every sort that fits the chip would take the kernel for short arrays.
pub const MULTIPROCESSORS: usize = 5;
pub const L2_BYTES: usize = 16 << 10;

pub struct Card {
    pub capability: usize,
    pub limits: Limits,
    pub memory: usize,
    pub seed: u64,
    pub failing_call: usize,
}

pub static CARD: LazyLock<Card> = LazyLock::new(|| Card {
    capability: capability(),
    limits: Limits::of(capability()),
    memory: setting("OXEL_EMULATOR_MEMORY", 4 << 30),
    seed: setting("OXEL_EMULATOR_SEED", 0) as u64,
    failing_call: setting("OXEL_EMULATOR_FAIL_CALL", 0),
});

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn capability() -> usize {
    setting("OXEL_EMULATOR_CAPABILITY", 90)
}

/// What one multiprocessor holds.
pub struct Limits {
    pub threads: usize,
    pub shared_bytes: usize,
    /// The part of that which the driver keeps for each block.
    pub reserved_bytes: usize,
}

impl Limits {
    fn of(capability: usize) -> Self {
        let (threads, shared_kb, reserved_kb) = match capability {
            ..80 => (1024, 64, 0),
            80 => (2048, 164, 1),
            90 | 100 => (2048, 228, 1),
            _ => (1536, 100, 1),
        };
        Self { threads, shared_bytes: shared_kb << 10, reserved_bytes: reserved_kb << 10 }
    }

    pub fn shared_bytes_a_block(&self) -> usize {
        self.shared_bytes - self.reserved_bytes
    }
}
