//! Timing work on a GPU.

use super::Gpu;
use crate::Result;
use kernels_gpu::array::read_through;

/// The bytes read before a timing, as a multiple of the L2 cache.
const CACHES_READ: usize = 16;

impl Gpu {
    /// The seconds that the GPU spends on what `work` queues, starting with nothing in its cache.
    ///
    /// Emptying the cache also lets the host queue ahead, so a short call is charged for its
    /// kernels and not for launching them.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let threads = read_through().threads as usize;
        let blocks = self.properties().l2_cache * CACHES_READ / 16 / threads;
        let mut zeros = self.zeroed(blocks * threads)?;
        // SAFETY: there are 16 zero bytes for each thread.
        unsafe { self.launch(read_through(), blocks, (zeros.as_mut_ptr(),))? };
        let start = self.record()?;
        work()?;
        self.record()?.seconds_since(&start)
    }
}
