use crate::{
    Result,
    device::{Buffer, Gpu},
};
use kernels_gpu::{
    Pixel,
    noise::add::{self, GROUP, Noise},
};

pub fn add_noise<T: Pixel>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    noise: Noise,
) -> Result<()> {
    let kernel = add::add_noise::<T>();
    let blocks = image.len().div_ceil(GROUP * kernel.threads as usize);
    // SAFETY: both buffers hold `len` samples and are aligned, and the grid covers every group.
    unsafe { gpu.launch(kernel, blocks, (image.as_ptr(), out.as_mut_ptr(), image.len(), noise)) }
}
