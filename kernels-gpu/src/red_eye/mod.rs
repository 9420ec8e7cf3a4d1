//! Finding red pupils and recolouring them. The search itself is `matching`'s.

pub mod area;
pub mod census;
pub mod classic;
pub mod colour;
pub mod recolour;
pub mod survey;
