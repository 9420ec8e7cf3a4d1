//! Resizing, block means, pyramids, affine warps and alignment by landmarks.
//!
//! Shapes, points and matrices are in array order, (z,) y, x, and pixel `i` has its centre at `i`.
//! `u8`, `u16` and `f32` keep their type, and other types become `f32`. Integers are rounded once,
//! at the end. A tap of weight zero is not used, so it cannot spread NaN.
//!
//! ```
//! use oxel::{Device, Operation, geometry::Resize, ndarray::array};
//!
//! let longer = Resize::new([6]).run(&Device::auto(), &array![0.0_f32, 2.0, 4.0])?;
//! assert_eq!(longer, array![0.0, 0.5, 1.5, 2.5, 3.5, 4.0].into_dyn());
//! # Ok::<(), oxel::Error>(())
//! ```

// Loops over lanes vectorise most reliably by index.
#![allow(clippy::needless_range_loop)]

mod affine;
mod align;
mod alpha;
mod cost;
mod downsample;
mod engine;
mod estimate;
mod pieces;
mod pyramid;
mod resize;
mod shapes;
mod warp;

pub use affine::{Affine, Matrices, Order};
pub use align::Align;
pub use downsample::Downsample;
pub use estimate::{Model, estimate_affine};
pub use kernels_gpu::geometry::{MAX_SIDE, border::Border};
pub use pyramid::Pyramid;
pub use resize::{Resize, ResizeFilter};
pub use warp::{WarpAffine, WarpFilter};
