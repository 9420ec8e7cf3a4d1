//! The iterative regularisers, one [`Scheme`](super::scheme::Scheme) a file.

pub mod diffusion4;
pub mod fgp;
pub mod pd;
pub mod rof;
