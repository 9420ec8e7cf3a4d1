//! Making noise, and measuring it.

pub mod add;
mod gaussian;
