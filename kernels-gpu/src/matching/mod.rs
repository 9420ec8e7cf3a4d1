//! Template matching by zero-mean normalised cross-correlation.
//!
//! Two engines score each channel on its own: [`direct`] on integer tensor cores and [`fourier`]
//! in double precision. Each bounds its rounding error, and leaves the windows that it cannot vouch
//! for to [`resolve`]. [`combine`] merges the channels, and [`peaks`] picks the matches.

pub mod combine;
pub mod direct;
pub mod doubt;
pub mod fourier;
pub mod moments;
pub mod peaks;
pub mod range;
pub mod report;
pub mod resolve;
pub mod samples;
pub mod search;
pub mod standard;
pub mod term;
pub mod variance;
pub mod weighing;

/// The block size of the kernels that give each thread one element.
const THREADS: usize = 256;
