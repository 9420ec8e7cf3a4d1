use crate::{
    Result,
    device::{Buffer, Gpu},
    geometry::engine::Sample,
};
use kernels_gpu::geometry::alpha::{self, Channels, THREADS};

pub fn widen<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<f32>,
    channels: Channels,
) -> Result<()> {
    let blocks = channels.pixels.div_ceil(THREADS);
    // SAFETY: both buffers match `channels`, and the grid covers every pixel.
    unsafe { gpu.launch(alpha::widen::<T>(), blocks, (image.as_ptr(), out.as_mut_ptr(), channels)) }
}

pub fn narrow<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<f32>,
    out: &mut Buffer<T>,
    channels: Channels,
) -> Result<()> {
    let blocks = channels.pixels.div_ceil(THREADS);
    // SAFETY: both buffers match `channels`, and the grid covers every pixel.
    unsafe {
        gpu.launch(alpha::narrow::<T>(), blocks, (image.as_ptr(), out.as_mut_ptr(), channels))
    }
}
