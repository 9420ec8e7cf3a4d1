//! The shape of a block's work, for each scheme.

use super::pass::QUAD;
use crate::regularise::scheme::{Scheme, Stage};
use crate::regularise::schemes::{diffusion4::Diffusion4, fgp::Fgp, pd::Pd, rof::Rof};

/// The tile of a plane that a block holds in registers, halo included.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// The most iterations in a pass. It divides the interval of the stopping rule.
    pub fused: usize,
    /// Threads along a row, each with one quad. It divides the warp.
    pub lanes: usize,
    /// Rows of threads.
    pub rows: usize,
    /// Blocks that share a multiprocessor, which sets each thread's registers.
    pub blocks: usize,
    /// How many planes ahead the cache is filled, or 0. It pays where a step is so short that a
    /// load from memory would not arrive within it.
    pub lookahead: i32,
    /// Planes in one turn of the loop. More make the code longer, and copy fewer registers.
    pub unrolled: usize,
    /// Whether the tile marches along the first axis. If not, it is a patch of a 2D image.
    pub marches: bool,
}

/// A scheme with a tiling for the GPU. Registers limit it: each fused iteration keeps one plane of
/// the state and the input alive.
pub trait Tuned<const D: usize>: Scheme<D> {
    /// The tilings that march: for a uniform weight, and for a map.
    const MARCHING: [Tiling; 2];
}

// Tuned on an H100.

impl Tuned<2> for Rof {
    const MARCHING: [Tiling; 2] =
        [Tiling { lookahead: 2, ..Tiling::strip(4, 12) }, Tiling::strip(4, 12)];
}

impl Tuned<3> for Rof {
    const MARCHING: [Tiling; 2] = [Tiling::column(2, 16, 32); 2];
}

impl<const ISOTROPIC: bool> Tuned<2> for Pd<ISOTROPIC> {
    const MARCHING: [Tiling; 2] = [Tiling::strip(6, 12), Tiling::strip(6, 8)];
}

impl<const ISOTROPIC: bool> Tuned<3> for Pd<ISOTROPIC> {
    const MARCHING: [Tiling; 2] = [Tiling::column(4, 16, 24), Tiling::column(3, 16, 24)];
}

impl<const ISOTROPIC: bool> Tuned<2> for Fgp<ISOTROPIC> {
    const MARCHING: [Tiling; 2] = [Tiling::strip(6, 8), Tiling::strip(4, 8)];
}

impl<const ISOTROPIC: bool> Tuned<3> for Fgp<ISOTROPIC> {
    const MARCHING: [Tiling; 2] = [Tiling::column(4, 8, 32), Tiling::column(3, 16, 16)];
}

impl Tuned<2> for Diffusion4 {
    const MARCHING: [Tiling; 2] = [Tiling { lookahead: 4, unrolled: 3, ..Tiling::strip(2, 12) }; 2];
}

impl Tuned<3> for Diffusion4 {
    const MARCHING: [Tiling; 2] = [Tiling::column(1, 16, 40); 2];
}

impl Tiling {
    /// One warp that marches down an image, and needs no barrier.
    const fn strip(fused: usize, blocks: usize) -> Self {
        Self { fused, lanes: 32, rows: 1, blocks, lookahead: 0, unrolled: 1, marches: true }
    }

    /// A tile that marches through a volume. It takes a whole multiprocessor, to keep its halo small.
    const fn column(fused: usize, lanes: usize, rows: usize) -> Self {
        Self { fused, lanes, rows, blocks: 1, lookahead: 0, unrolled: 1, marches: true }
    }

    /// The tiling of a scheme. Small images have too few rows to repay the halo of a march, so
    /// there each block keeps a square patch.
    pub const fn of<S: Tuned<D>, const D: usize>(marches: bool, has_map: bool) -> Self {
        let fused = if S::REACH == 1 { 6 } else { 2 * QUAD / S::REACH };
        let patch = Self {
            fused,
            lanes: 16,
            rows: 64,
            blocks: 1,
            lookahead: 0,
            unrolled: 1,
            marches: false,
        };
        if marches { S::MARCHING[has_map as usize] } else { patch }
    }

    /// The threads in a block.
    pub const fn threads(&self) -> usize {
        self.lanes * self.rows
    }

    /// The axis along which threads are neighbours through shared memory, if there is one.
    #[inline(always)]
    pub const fn row_axis<const D: usize>(&self) -> Option<usize> {
        if self.rows > 1 { Some(D - 2) } else { None }
    }

    /// The quads of shared memory through which a field passes between rows: one for each thread,
    /// and a spare row on each side for the rim to read.
    #[inline(always)]
    pub const fn padded_threads(&self) -> usize {
        self.threads() + 2 * self.lanes
    }

    /// The quads of shared memory for all that `stages` pass between rows.
    pub const fn exchange_quads<const D: usize>(&self, stages: &[Stage<D>]) -> usize {
        match (stages, self.row_axis::<D>()) {
            ([first, rest @ ..], Some(axis)) => {
                first.reads_along(axis).count() * self.padded_threads() + self.exchange_quads(rest)
            }
            _ => 0,
        }
    }
}
