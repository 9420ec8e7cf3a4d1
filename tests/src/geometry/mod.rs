//! Resizing, downsampling, affine warps and alignment.
