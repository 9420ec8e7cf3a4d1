//! Iterative denoisers: total variation and diffusion.
//!
//! A method is a [`scheme::Scheme`]: formulas at one point, with no tiling, launching or threading.
//! [`sweep`] runs any scheme on the GPU, and the host crate does so on the CPU.

pub mod audit;
pub mod calculus;
pub mod cut;
pub mod descent;
pub mod extent;
pub mod ledger;
pub mod scheme;
pub mod schemes;
pub mod stopping;
pub mod sweep;
pub mod variation;
