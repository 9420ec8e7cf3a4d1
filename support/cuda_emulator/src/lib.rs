//! A stand-in for the CUDA driver that runs kernels, compiled for the host, on the CPU.
//!
//! `cargo xtask emulate COMMAND` points `OXEL_CUDA_DRIVER` at this library. A block's threads are
//! coroutines that meet at barriers and warp collectives, and several blocks are resident at once.
//! Blocks, warps and lanes take turns in a seeded random order, so races show.
//!
//! Fresh memory is poisoned. A launch fails, and says why on standard error, if it panics, writes
//! just outside an allocation or its shared memory, or has a collective that some threads skip.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `OXEL_EMULATOR_CAPABILITY` | the card to pose as; below 80 it has 64 KB of shared memory | 90 |
//! | `OXEL_EMULATOR_MEMORY` | its memory, in bytes | 4 GB |
//! | `OXEL_EMULATOR_SEED` | the seed of the order of turns | 0 |
//! | `OXEL_EMULATOR_FAIL_CALL` | the allocation, copy or launch that fails, counting from 1 | none |

mod block;
mod card;
pub mod driver;
mod grid;
mod memory;

// Links the kernels, which register themselves.
use kernels_gpu as _;
