//! The iterative regularisers, one [`Scheme`](super::scheme::Scheme) a file.

pub mod diffusion4;
pub mod dtv;
pub mod fgp;
pub mod llt;
pub mod nonlinear;
pub mod pd;
pub mod rof;
pub mod sb;
pub mod tgv;
