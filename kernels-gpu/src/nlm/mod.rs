//! Non-local means.
//!
//! Common patches take the `tiled` kernel and `gather`. Any other takes `passes`.

pub mod brick;
pub mod formula;
pub mod gather;
mod pairs;
pub mod passes;
mod sums;
pub mod tiled;
pub mod tiling;
mod window;

pub use pairs::Profile;
