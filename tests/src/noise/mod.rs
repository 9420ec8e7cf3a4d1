//! Making noise, and measuring it.

mod add;
