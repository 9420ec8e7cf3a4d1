//! The pictures that the demos draw for themselves, so that they need no data files.

pub mod face;
pub mod harbour;
mod paint;
pub mod phantom;
