//! A kernel compiled for the host, and the limits that its PTX puts on a launch.

use crate::card::CARD;
use cuda_std::emulation::{Registered, inventory};

const REGISTERS_A_MULTIPROCESSOR: usize = 65_536;
const MOST_REGISTERS_A_THREAD: usize = 256;
/// Two show every race between neighbours, and more would only take memory.
const MOST_BLOCKS_A_MULTIPROCESSOR: usize = 2;

/// The directives of a module with one kernel.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub arch: usize,
    pub threads: usize,
    /// The blocks that the assembler must leave registers for.
    blocks: usize,
}

impl Bounds {
    pub fn of(ptx: &str) -> Option<Self> {
        let number_after = |directive| {
            let (_, rest) = ptx.split_once(directive)?;
            rest.split([',', '\n']).next()?.parse().ok()
        };
        Some(Self {
            arch: number_after(".target sm_")?,
            threads: number_after(".maxntid ")?,
            blocks: number_after(".minnctapersm ").unwrap_or(1),
        })
    }
}

pub struct Function {
    pub kernel: &'static Registered,
    pub bounds: Bounds,
}

impl Function {
    pub fn find(name: &str, bounds: Bounds) -> Option<Self> {
        let kernel = inventory::iter::<Registered>().find(|kernel| kernel.name == name)?;
        Some(Self { kernel, bounds })
    }

    /// How many blocks a multiprocessor holds, if threads take all the registers that they may.
    pub fn blocks_a_multiprocessor(&self, threads: usize, shared: usize) -> usize {
        if !(1..=self.bounds.threads).contains(&threads) {
            return 0;
        }
        let with_registers = (self.bounds.threads * self.bounds.blocks)
            .max(REGISTERS_A_MULTIPROCESSOR / MOST_REGISTERS_A_THREAD)
            .min(CARD.limits.threads);
        let by_shared = CARD.limits.shared_bytes / (shared + CARD.limits.reserved_bytes).max(1);
        (with_registers / threads).min(by_shared).min(MOST_BLOCKS_A_MULTIPROCESSOR)
    }
}
