//! A stand-in for the CUDA driver that runs kernels, compiled for the host, on the CPU.
//!
//! `cargo xtask emulate COMMAND` points `OXEL_CUDA_DRIVER` at this library. A block's threads are
//! coroutines that meet at barriers and warp collectives, and several blocks are resident at once.
//! Blocks, warps and lanes take turns in a seeded random order, so races show.
//!
//! Fresh memory is poisoned. A launch fails, and says why, if it panics, writes just outside an
//! allocation or its shared memory, has a collective that some threads skip, or does not fit the
//! card. docs/architecture.md lists the variables that set it up.
//!
//! A `cdylib` that links this crate and another crate of kernels is an emulator for those too.

mod block;
mod card;
pub mod driver;
mod function;
mod grid;
mod link;
mod memory;

// Links the kernels, which register themselves.
use kernels_gpu as _;
