//! A stand-in for the CUDA driver, which holds oxel's kernels and ours.

use cuda_emulator as _;
use kernels as _;
