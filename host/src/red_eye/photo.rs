//! A photograph where the work runs, so that each method is written once for both back ends.

use super::{census::Rectangle, cpu::OnCpu, gpu::OnGpu};
use crate::{
    DType, Element, Error, Result,
    array::{Between, Source, Target},
    device::Backend,
    error::require,
};
use kernels_gpu::red_eye::{
    area::Frame,
    recolour::Patch,
    survey::{Probe, Tally},
};

/// Up to here, `f32` holds every coordinate and half-coordinate exactly.
const MAX_SIDE: usize = 1 << 22;

/// The steps that touch a photograph's pixels.
pub trait Photo {
    fn backend(&self) -> Backend;

    fn frame(&self) -> Frame;

    /// The samples, for another operation to read.
    fn source(&self) -> Source<'_>;

    /// Every cell of the census, in row-major order.
    fn census(&self) -> Result<Vec<u8>>;

    /// Fills `out` with the redness of each pixel in `part`, from 0 to 255.
    fn redness(&self, part: &Rectangle, out: Target) -> Result<()>;

    /// The tally of each probe.
    fn survey(&self, probes: &[Probe]) -> Result<Vec<Tally>>;

    /// Fills `out` with the photograph, less the red in `patches`.
    fn recolour(&self, patches: &[Patch], out: Target) -> Result<()>;

    /// Fills `out` with the photograph, less the red in the box round each of the pixels `indices`.
    fn paint_boxes(&self, indices: &Source, radius: u32, out: Target) -> Result<()>;
}

/// The shape of the photograph `name`, if it is one.
pub fn frame(name: &'static str, array: &Source) -> Result<Frame> {
    array.require_samples(name)?;
    match *array.shape() {
        [height, width, channels @ (3 | 4)] if height.max(width) <= MAX_SIDE => {
            Ok(Frame { height, width, channels })
        }
        [_, _, 3 | 4] => Err(Error::shape(
            name,
            array.shape(),
            format!("at most {MAX_SIDE} pixels on each side"),
        )),
        _ => {
            Err(Error::shape(name, array.shape(), "RGB or RGBA, of shape (height, width, 3 or 4)"))
        }
    }
}

/// Fails if `image` is worked on as floats, and a grid of its pixels shows that its white is not 1.
pub fn require_unit_white(image: &Source) -> Result<()> {
    const SIDE: usize = 32;
    if image.dtype().pixel() != DType::F32 {
        return Ok(());
    }
    let colours = image.first(2, 3).thinned(0, SIDE).thinned(1, SIDE).to_array::<f32>()?;
    let bright = colours.iter().filter(|&&colour| colour > 2.0).count();
    let expected = "u8 or u16, or have 1 as its white; convert it, or divide it by its white";
    require(
        4 * bright <= colours.len(),
        "image",
        format_args!("{} with many values above 2", image.dtype()),
        expected,
    )
}

/// Brings `image` to `backend`.
pub fn place<'a>(backend: Backend, image: &Source<'a>) -> Result<Box<dyn Photo + 'a>> {
    let frame = frame("image", image)?;
    with_pixel!(image.dtype(), T => Ok(match backend {
        Backend::Cpu(cpu) => Box::new(OnCpu { samples: image.on_cpu::<T>(&cpu.unwatched())?, cpu, frame }),
        Backend::Gpu(gpu) => Box::new(OnGpu { samples: image.on_gpu::<T>(&gpu)?, gpu, frame }),
    }))
}

impl dyn Photo + '_ {
    /// An array for a later step, where the photograph is.
    pub fn between<T: Element>(&self, shape: &[usize]) -> Result<Between<T>> {
        Between::new(self.backend().gpu(), shape)
    }
}
