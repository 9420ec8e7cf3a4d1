//! Non-local means.
//!
//! Common patches take the [`tiled`] kernels, whose sizes are constants. Any other takes [`passes`].

pub mod brick;
pub mod formula;
pub mod passes;
pub mod sheet;
pub mod tiled;
