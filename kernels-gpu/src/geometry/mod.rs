//! Resizing, block means and affine warps.

pub mod alpha;
pub mod border;
pub mod chunk;
pub mod downsample;
pub mod filter;
mod layout;
pub mod quad;
pub mod resize;
pub mod sample;
mod sum;
mod tiles;
pub mod warp;

pub use layout::Layout;
pub use sum::Sum;
pub use tiles::{Divisor, Teams, Tiles};

/// `pointer` moved on by `count` strides of so many `bytes`.
#[inline(always)]
fn stepped<T>(pointer: *const T, count: u32, bytes: u32) -> *const T {
    pointer.wrapping_byte_add(cuda_std::bits::mul_wide(count, bytes) as usize)
}

/// The longest side that is resized or warped. Three times it still fits in an `i32`.
pub const MAX_SIDE: usize = 1 << 29;
