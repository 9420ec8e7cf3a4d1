//! Making noise, and measuring it.

pub mod add;
pub mod estimate;
mod gaussian;
pub mod median;
