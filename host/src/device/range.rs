//! Checking a buffer's values without leaving the GPU idle.

use super::{Buffer, Event};
use crate::Result;
use kernels_gpu::array::{CHECKED_PER_THREAD, flag_out_of_range};

/// A check that is queued on a GPU.
pub struct RangeCheck {
    flag: Buffer<'static, u32>,
    done: Event,
}

impl Buffer<'_, f32> {
    /// Queues a check that all values are finite and at least `least`.
    pub(crate) fn check_range(&self, least: f32) -> Result<RangeCheck> {
        let (gpu, kernel) = (self.gpu(), flag_out_of_range());
        let mut flag = gpu.zeroed::<u32>(1)?;
        let blocks = self.len().div_ceil(CHECKED_PER_THREAD * kernel.threads as usize);
        // SAFETY: the grid covers the values, and has no blocks if there are none.
        unsafe {
            gpu.launch(kernel, blocks, (self.as_ptr(), self.len(), least, flag.as_mut_ptr()))?
        };
        Ok(RangeCheck { flag, done: gpu.record()? })
    }
}

impl RangeCheck {
    /// Waits for the check, but not for the work queued after it.
    pub fn passes(self) -> Result<bool> {
        Ok(self.flag.download_at(&self.done)? == [0])
    }
}
