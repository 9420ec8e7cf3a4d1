//! Resizing, block means and affine warps.

pub mod alpha;
pub mod border;
pub mod downsample;
pub mod filter;
mod layout;
pub mod resize;
pub mod sample;
mod team;
pub mod warp;

pub use layout::Layout;

/// The longest side that is resized or warped. Three times it still fits in an `i32`.
pub const MAX_SIDE: usize = 1 << 29;

/// This block's `[plane, y, x]` in a one-dimensional grid that has `tiles` down and across a plane.
#[inline(always)]
fn tile_of_block([down, across]: [u32; 2]) -> [u32; 3] {
    let block = cuda_std::thread::block_idx_x();
    [block / across / down, block / across % down, block % across]
}
