//! The memory that the jobs which run at once share.

use std::sync::{Condvar, Mutex, PoisonError};

pub struct Budget {
    bytes: u64,
    spent: Mutex<u64>,
    returned: Condvar,
    /// Held by the job that waits, so that small ones cannot pass it for ever.
    queue: Mutex<()>,
}

/// A part of a [`Budget`], which dropping it returns.
pub struct Share<'a> {
    budget: &'a Budget,
    bytes: u64,
}

impl Budget {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, spent: Mutex::new(0), returned: Condvar::new(), queue: Mutex::new(()) }
    }

    /// Waits until `bytes` are left. Who asks for more than there is gets it all.
    pub fn take(&self, bytes: u64) -> Share<'_> {
        let bytes = bytes.min(self.bytes);
        let _first = self.queue.lock();
        let spent = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        let spent = self.returned.wait_while(spent, |spent| self.bytes - *spent < bytes);
        *spent.unwrap_or_else(PoisonError::into_inner) += bytes;
        Share { budget: self, bytes }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        *self.budget.spent.lock().unwrap_or_else(PoisonError::into_inner) -= self.bytes;
        self.budget.returned.notify_one();
    }
}
