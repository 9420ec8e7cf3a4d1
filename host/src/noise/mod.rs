//! Making noise, and measuring it.

mod add;
mod estimate;

pub use add::AddNoise;
pub use estimate::EstimateNoise;
