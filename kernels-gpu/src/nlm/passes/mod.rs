//! Non-local means for any patch and any number of channels, which are known only at run time.
//!
//! For each offset, a block sums squared differences down its columns and then along its rows. A
//! grey image then has its weights in shared memory, and [`fused`] uses them there. Otherwise
//! [`compare`] writes the sums out, and [`pull`] adds the planes of a volume and takes one channel.
//!
//! An offset is a fixed step in the padded brick, and a pair's distance is kept at the first corner
//! of its first patch. What is computed where a window wraps round the end of a row is never used.

pub mod compare;
pub mod fused;
pub mod plane;
pub mod pull;
mod run;
mod taps;

pub use run::RUN;
pub use taps::{MAX_RADIUS, Taps};
