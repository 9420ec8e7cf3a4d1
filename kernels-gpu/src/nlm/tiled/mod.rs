//! Non-local means with patch sums in registers: [`weigh`], and then [`gather`].

pub mod gather;
mod pairs;
pub mod stretch;
mod sums;
pub mod tiling;
pub mod weigh;
mod window;

pub use pairs::Profile;
