//! A scheme's kernels, behind an interface that does not name the scheme.

use crate::{Result, device::Gpu, regularise::plan::Outline};
use kernels_gpu::regularise::sweep::{Pass, Tiling, Tuned};

/// A scheme's kernels, without its type.
pub trait Sweeps {
    fn outline(&self) -> Outline;

    /// The tiling that marches, or that of patches.
    fn tiling(&self, marches: bool, has_map: bool) -> Tiling;

    /// The shared memory that a block of that tiling takes.
    fn shared_bytes(&self, marches: bool, has_map: bool) -> usize;

    /// # Safety
    /// The arguments meet the conditions of the kernel for that tiling.
    unsafe fn launch(
        &self,
        gpu: &Gpu,
        marches: bool,
        has_map: bool,
        blocks: usize,
        pass: Pass,
    ) -> Result<()>;
}

/// The scheme `S` on `D` axes.
pub struct Compiled<S, const D: usize>(pub S);

impl<S: Tuned<D>, const D: usize> Sweeps for Compiled<S, D> {
    fn outline(&self) -> Outline {
        Outline::of::<S, D>()
    }

    fn tiling(&self, marches: bool, has_map: bool) -> Tiling {
        Tiling::of::<S, D>(marches, has_map)
    }

    fn shared_bytes(&self, marches: bool, has_map: bool) -> usize {
        S::kernel(marches, has_map).shared
    }

    unsafe fn launch(
        &self,
        gpu: &Gpu,
        marches: bool,
        has_map: bool,
        blocks: usize,
        pass: Pass,
    ) -> Result<()> {
        let mut kernel = S::kernel(marches, has_map);
        kernel.threads = pass.block.iter().product();
        // SAFETY: the conditions are the caller's.
        unsafe { gpu.launch(kernel, blocks, (self.0, pass)) }
    }
}
