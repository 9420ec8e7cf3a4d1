//! The premultiplied `f32` in which images with alpha, and integers between passes, are filtered.

pub mod cpu;
pub mod gpu;

use super::engine::{Engine, Sample};
use crate::Result;
use kernels_gpu::geometry::{Layout, alpha::Channels};

/// `image` as `f32`, with its colours multiplied by the last channel if that is `alpha`.
pub fn widened<E: Engine, T: Sample>(
    engine: &E,
    image: &E::Array<'_, T>,
    layout: &Layout,
    alpha: bool,
) -> Result<Box<E::Array<'static, f32>>> {
    let mut wide = engine.scratch::<f32>(layout.samples())?;
    engine.widen::<T>(image, &mut wide, Channels::of(layout, alpha))?;
    Ok(wide)
}
