use crate::{Result, device::Cpu, geometry::engine::Sample};
use kernels_gpu::geometry::alpha::{Channels, premultiply, unpremultiply};

const SAMPLES_A_TASK: usize = 1 << 16;

pub fn widen<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [f32], channels: Channels) -> Result<()> {
    convert(cpu, image, out, channels, premultiply)
}

pub fn narrow<T: Sample>(
    cpu: &Cpu,
    image: &[f32],
    out: &mut [T],
    channels: Channels,
) -> Result<()> {
    convert(cpu, image, out, channels, unpremultiply)
}

/// Applies `formula` to each sample and, for a colour, its alpha.
fn convert<I: Sample, O: Sample>(
    cpu: &Cpu,
    image: &[I],
    out: &mut [O],
    channels: Channels,
    formula: impl Fn(I, Option<I>) -> O + Sync,
) -> Result<()> {
    let len = SAMPLES_A_TASK.next_multiple_of(channels.channels);
    cpu.for_each(image.chunks(len).zip(out.chunks_mut(len)), |(image, out)| {
        for pixel in 0..image.len() / channels.channels {
            channels.for_each_sample(pixel, |index, alpha| {
                out[index] = formula(image[index], alpha.map(|alpha| image[alpha]));
            });
        }
    })
}
