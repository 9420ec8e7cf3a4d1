//! Primitives that the threads of a warp or a block carry out together.

mod grid;
mod reduce;
mod scan;
mod unroll;
pub mod warp;

pub use grid::sync_grid;
pub use reduce::reduce;
pub use scan::{Scanned, Summand, exclusive_sum};
pub use unroll::unrolled;
