//! Copies. Those that use pinned memory are made as late as the driver could make them, so that a
//! missing wait shows.

use std::{collections::VecDeque, ops::Range};

#[derive(Default)]
pub struct Link {
    pinned: Vec<Range<usize>>,
    /// The target and the source of each copy that is yet to be made.
    pending: VecDeque<(usize, Range<usize>)>,
    made: usize,
}

impl Link {
    pub fn pin(&mut self, memory: Range<usize>) {
        self.pinned.push(memory);
    }

    /// # Safety
    /// Both sides are valid until the copy is made.
    pub unsafe fn copy(&mut self, to: usize, from: usize, bytes: usize) {
        self.pending.push_back((to, from..from + bytes));
        if !self.pinned.iter().any(|memory| memory.contains(&to) || memory.contains(&from)) {
            self.finish();
        }
    }

    /// The number of copies that were queued so far.
    pub fn mark(&self) -> usize {
        self.made + self.pending.len()
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Makes the copies before `mark`.
    pub fn reach(&mut self, mark: usize) {
        for (to, from) in self.pending.drain(..mark.saturating_sub(self.made)) {
            // SAFETY: whoever queued the copy vouches for it.
            unsafe { (to as *mut u8).copy_from(from.start as *const u8, from.len()) };
            self.made += 1;
        }
    }

    pub fn finish(&mut self) {
        self.reach(self.mark());
    }
}
