//! Resizing, block means and affine warps.

pub mod alpha;
pub mod border;
pub mod chunk;
pub mod downsample;
pub mod filter;
pub mod halve;
mod layout;
pub mod resize;
pub mod sample;
mod team;
mod tiles;
pub mod warp;

pub use layout::Layout;
pub use tiles::{Divisor, Tiles};

/// The longest side that is resized or warped. Three times it still fits in an `i32`.
pub const MAX_SIDE: usize = 1 << 29;
