//! What operations share when host data is larger than the memory that they may work in.

mod pieces;
mod stored;

pub use pieces::{Halo, Pieces};
pub use stored::Stored;
