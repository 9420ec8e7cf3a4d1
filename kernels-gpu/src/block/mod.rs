//! Primitives that the threads of a warp or a block carry out together.

pub mod warp;
