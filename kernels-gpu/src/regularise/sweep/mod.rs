//! The GPU engine: several iterations of any scheme in one pass over memory.
//!
//! A block holds a tile of one plane in registers and marches along the first axis. Each plane
//! that it loads flows through every stage of every fused iteration, and a stage that looks ahead
//! holds its input back by one plane. The tile's rim goes stale by the scheme's reach with each
//! iteration, so tiles overlap by that much and write only their middles.

mod exchange;
mod inbox;
mod oversight;
mod pass;
mod pipeline;
mod site;
mod stencil;
mod tiling;
mod tuning;

pub use oversight::{Oversight, Parts, Trial, judge};
pub use pass::{Deal, MAX_FUSED, Pass, QUAD, Strides};
#[doc(hidden)]
pub use pipeline::Pipeline;
pub use tiling::Tiling;

use super::scheme::Scheme;
use super::schemes::{
    diffusion4::Diffusion4,
    dtv::FgpDtv,
    fgp::Fgp,
    llt::LltRof,
    nonlinear::{Clipped, Damped, Nonlinear},
    pd::Pd,
    rof::Rof,
    sb::Sb,
    tgv::Tgv,
};
use cuda_std::{kernel, launch::Kernel};

/// A scheme that runs on the GPU. The default tilings suit any scheme, and are rarely the fastest.
///
/// A scheme of this crate is also listed among the instances of [`march`] and [`patch`]. One of
/// another crate calls [`sweep_kernels`](crate::sweep_kernels).
pub trait Tuned<const D: usize>: Scheme<D> {
    /// The tiling of volumes and large images.
    const MARCHING: Tiling = Tiling::marching_for::<Self, D>();
    /// The same, where each sample has a weight of its own.
    const WITH_MAP: Tiling = Self::MARCHING;
    /// The tiling of small images.
    const PATCH: Tiling = Tiling::patch_for::<Self, D>();

    /// The kernel for one of the tilings.
    fn kernel(marches: bool, has_map: bool) -> Kernel<(Self, Pass)> {
        match (marches, has_map) {
            (false, false) => patch::<Self, D, false>(),
            (false, true) => patch::<Self, D, true>(),
            (true, false) => march::<Self, D, false>(),
            (true, true) => march::<Self, D, true>(),
        }
    }
}

impl Tiling {
    /// One of the tilings of a scheme.
    pub const fn of<S: Tuned<D>, const D: usize>(marches: bool, has_map: bool) -> Self {
        match (marches, has_map) {
            (false, _) => S::PATCH,
            (true, false) => S::MARCHING,
            (true, true) => S::WITH_MAP,
        }
    }
}

/// Runs a [`Pass`] of `scheme` with a tiling that marches, and a weight for each sample if `MAP`.
///
/// # Safety
/// The blocks are those of the pass's deal, and its cuts fit the tiling, with halos of at least
/// the scheme's reach times the iterations. The pointers cover every image as the strides
/// say, and nothing that the launch writes is also read by it.
#[kernel(
    threads = Tiling::of::<S, D>(true, MAP).threads(),
    blocks = Tiling::of::<S, D>(true, MAP).blocks,
    shared = Pipeline::<S, D, true, MAP>::SHARED_BYTES,
    arch = [80],
    each(S = [Rof, Pd<true>, Pd<false>, Fgp<true>, Fgp<false>], D = [2, 3], MAP = [false, true]),
    each(S = [Diffusion4, Sb, Tgv, Nonlinear<Clipped>, Nonlinear<Damped>, LltRof, FgpDtv], D = [2, 3], MAP = [false]),
)]
pub unsafe fn march<S: Tuned<D>, const D: usize, const MAP: bool>(scheme: S, pass: Pass) {
    // SAFETY: the conditions are the caller's.
    unsafe { Pipeline::<S, D, true, MAP>::run(scheme, &pass) }
}

/// Runs a [`Pass`] of `scheme` over patches of images.
///
/// # Safety
/// As for [`march`]. If the pass holds a trial, there is one more block for each image.
#[kernel(
    threads = S::PATCH.threads(),
    blocks = S::PATCH.blocks,
    shared = Pipeline::<S, D, false, MAP>::SHARED_BYTES,
    each(S = [Rof, Pd<true>, Pd<false>, Fgp<true>, Fgp<false>], D = [2], MAP = [false, true]),
    each(S = [Diffusion4, Sb, Tgv, Nonlinear<Clipped>, Nonlinear<Damped>, LltRof, FgpDtv], D = [2], MAP = [false]),
)]
pub unsafe fn patch<S: Tuned<D>, const D: usize, const MAP: bool>(scheme: S, pass: Pass) {
    // SAFETY: the conditions are the caller's.
    unsafe { Pipeline::<S, D, false, MAP>::run(scheme, &pass) }
}

/// Makes the kernels of a scheme in another crate, and implements [`Tuned`] for it with the default
/// tilings. The weight is uniform.
#[macro_export]
#[rustfmt::skip]
macro_rules! sweep_kernels {
    ($scheme:ident) => {
        const _: () = {
            use $crate::regularise::sweep::{Pass, Pipeline, Tiling, Tuned};

            #[::cuda_std::kernel(
                threads = Tiling::of::<S, D>(MARCHES, false).threads(),
                blocks = Tiling::of::<S, D>(MARCHES, false).blocks,
                shared = Pipeline::<S, D, MARCHES, false>::SHARED_BYTES,
                arch = [80],
                each(S = [$scheme], D = [2, 3], MARCHES = [true]),
                each(S = [$scheme], D = [2], MARCHES = [false]),
            )]
            unsafe fn sweep<S: Tuned<D>, const D: usize, const MARCHES: bool>(
                scheme: S,
                pass: Pass,
            ) {
                // SAFETY: the conditions are those of `march` and `patch`, and the caller's.
                unsafe { Pipeline::<S, D, MARCHES, false>::run(scheme, &pass) }
            }

            impl<const D: usize> Tuned<D> for $scheme {
                fn kernel(marches: bool, _: bool) -> ::cuda_std::launch::Kernel<(Self, Pass)> {
                    if marches { sweep::<Self, D, true>() } else { sweep::<Self, D, false>() }
                }
            }
        };
    };
}
