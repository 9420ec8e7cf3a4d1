//! The emulated card's properties.

use std::sync::LazyLock;

pub const MULTIPROCESSORS: usize = 3;
pub const L2_BYTES: usize = 16 << 10;

pub struct Card {
    pub capability: usize,
    pub memory: usize,
    pub seed: u64,
    pub failing_call: usize,
}

pub static CARD: LazyLock<Card> = LazyLock::new(|| Card {
    capability: setting("OXEL_EMULATOR_CAPABILITY", 90),
    memory: setting("OXEL_EMULATOR_MEMORY", 4 << 30),
    seed: setting("OXEL_EMULATOR_SEED", 0) as u64,
    failing_call: setting("OXEL_EMULATOR_FAIL_CALL", 0),
});

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

impl Card {
    pub fn shared_bytes(&self) -> usize {
        if self.capability < 80 { 64 << 10 } else { 227 << 10 }
    }

    pub fn blocks_a_multiprocessor(&self, threads: usize, shared: usize) -> usize {
        (1024 / threads).min(self.shared_bytes() / shared.max(1)).min(2)
    }
}
