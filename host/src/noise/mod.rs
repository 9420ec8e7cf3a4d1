//! Making noise, and measuring it.

mod add;

pub use add::AddNoise;
