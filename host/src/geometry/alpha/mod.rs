//! The premultiplied `f32` in which images are filtered when a pass cannot weight them by alpha.

pub mod cpu;
pub mod gpu;
pub mod vectors;

use super::engine::{Engine, Sample};
use crate::Result;
use kernels_gpu::geometry::{Layout, alpha::Channels};

/// `image` as `f32`, with its colours multiplied by the last channel.
pub fn widened<E: Engine, T: Sample>(
    engine: &E,
    image: &E::Array<'_, T>,
    layout: &Layout,
) -> Result<Box<E::Array<'static, f32>>> {
    let mut wide = engine.scratch::<f32>(layout.samples())?;
    engine.widen::<T>(image, &mut wide, Channels::of(layout))?;
    Ok(wide)
}
