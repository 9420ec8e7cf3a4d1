//! What operations share when host data is larger than the memory that they may work in.

mod pieces;

pub use pieces::{Halo, Pieces};
