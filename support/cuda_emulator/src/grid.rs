//! Runs the blocks of one launch.

use crate::{block::Block, card::MULTIPROCESSORS, function::Function};
use corosensei::stack::DefaultStack;
use std::ffi::c_void;

#[derive(Clone, Copy)]
pub struct Launch {
    pub function: &'static Function,
    pub arguments: *const *const c_void,
    pub grid: [u32; 3],
    pub threads: u32,
    pub shared: usize,
}

/// What is kept from launch to launch.
pub struct Scheduler {
    pub stacks: Vec<DefaultStack>,
    pub random: fastrand::Rng,
}

// SAFETY: an idle stack is plain memory.
unsafe impl Send for Scheduler {}

impl Launch {
    pub fn blocks(&self) -> usize {
        self.grid.iter().map(|&side| side as usize).product()
    }

    pub fn resident_blocks(&self) -> usize {
        MULTIPROCESSORS * self.function.blocks_a_multiprocessor(self.threads as usize, self.shared)
    }

    /// Starts blocks in order, as a card does, and gives the resident ones turns at random.
    pub fn run(&self, scheduler: &mut Scheduler) -> Result<(), String> {
        let [x, y, z] = self.grid;
        let mut unstarted =
            (0..z).flat_map(|k| (0..y).flat_map(move |j| (0..x).map(move |i| [i, j, k])));
        let mut resident = Vec::new();
        loop {
            let room = self.resident_blocks() - resident.len();
            resident.extend(
                unstarted.by_ref().take(room).map(|index| Block::new(*self, index, scheduler)),
            );
            if resident.is_empty() {
                return Ok(());
            }
            let turn = scheduler.random.usize(..resident.len());
            let block = &mut resident[turn];
            if block
                .take_turn(scheduler)
                .map_err(|fault| format!("block {:?}: {fault}", block.index))?
            {
                resident.swap_remove(turn).recycle(scheduler);
            }
        }
    }
}
