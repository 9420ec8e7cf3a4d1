//! The GPU engine: several iterations of any scheme in one pass over memory.
//!
//! A block holds a tile of one plane in registers and marches along the first axis. Each plane
//! that it loads flows through every stage of every fused iteration, and a stage that looks ahead
//! holds its input back by one plane. The tile's rim goes stale by the scheme's reach with each
//! iteration, so tiles overlap by that much and write only their middles.

mod exchange;
mod inbox;
mod pass;
mod pipeline;
mod site;
mod stencil;
mod tiling;

pub use pass::{Deal, MAX_FUSED, Pass, QUAD, Strides};
pub use tiling::{Tiling, Tuned};

use super::schemes::{diffusion4::Diffusion4, fgp::Fgp, pd::Pd, rof::Rof};
use cuda_std::kernel;
use pipeline::Pipeline;

/// Runs a [`Pass`] of `scheme`, with a weight for each sample if `MAP`.
///
/// # Safety
/// The blocks are those of the pass's deal, and its cuts fit the tiling, with halos of at least
/// the scheme's reach times the iterations. The pointers cover every image as the strides
/// say, and nothing that the launch writes is also read by it.
#[kernel(
    threads = Tiling::of::<S, D>(MARCHES, MAP).threads(),
    blocks = Tiling::of::<S, D>(MARCHES, MAP).blocks,
    shared = Pipeline::<S, D, MARCHES, MAP>::SHARED_BYTES,
    arch = [80],
    each(S = [Rof, Pd<true>, Pd<false>, Fgp<true>, Fgp<false>], D = [2, 3], MARCHES = [true], MAP = [false, true]),
    each(S = [Diffusion4], D = [2, 3], MARCHES = [true], MAP = [false]),
    each(S = [Rof, Pd<true>, Pd<false>, Fgp<true>, Fgp<false>, Diffusion4], D = [2], MARCHES = [false], MAP = [false]),
)]
pub unsafe fn sweep<S: Tuned<D>, const D: usize, const MARCHES: bool, const MAP: bool>(
    scheme: S,
    pass: Pass,
) {
    // SAFETY: the conditions are the caller's.
    unsafe { Pipeline::<S, D, MARCHES, MAP>::run(scheme, &pass) }
}
