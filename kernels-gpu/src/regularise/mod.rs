//! Iterative denoisers: total variation and diffusion.
