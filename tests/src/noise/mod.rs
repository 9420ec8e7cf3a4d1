//! Making noise, and measuring it.

mod add;
mod estimate;
