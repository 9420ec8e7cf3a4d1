//! How a pass is cut into tiles for the threads.

use super::stage::{CAPACITY, MARGIN, VECTOR};
use crate::{array::region, regularise::plan::Problem};
use kernels_gpu::regularise::cut::{Cut, Piece};
use std::ops::Range;

/// How a pass is tiled: the halo that its fused iterations need, and the most columns and samples
/// in a plane of a tile.
pub struct Tiling {
    pub halo: usize,
    pub columns: usize,
    samples: usize,
}

// Tuned on an AMD EPYC. Long rows matter more than a small footprint: they stream from memory.
const IMAGE_TILING: Tiling = Tiling { halo: 12, columns: 1088, samples: CAPACITY };
const VOLUME_TILING: Tiling = Tiling { halo: 8, columns: MARGIN, samples: CAPACITY };
/// A short row does not repay the call of a stage, so narrow images go in patches of many rows.
pub const PATCH_TILING: Tiling = Tiling { halo: 12, columns: 128, samples: CAPACITY / 2 };
/// Deeper tiles would make a run slow to cancel.
const MOST_PLANES: usize = 2048;

impl Tiling {
    pub fn of(problem: &Problem) -> &'static Self {
        if problem.axes.len() == 2 { &IMAGE_TILING } else { &VOLUME_TILING }
    }

    /// The pieces of each axis of `region`, in so many `images` of `shape`.
    pub fn pieces(
        &self,
        region: &[Range<usize>; 3],
        shape: [usize; 3],
        images: usize,
        threads: usize,
    ) -> [Vec<Piece>; 3] {
        let &Self { halo, columns, samples } = self;
        let [depth, height, width] = region.each_ref().map(Range::len);
        let read = |axis: usize| region::grown(&region[axis], [halo; 2], shape[axis]).len();
        let across = if read(2) <= columns { 1 } else { width.div_ceil(columns - 2 * halo) };
        let pitch = read(2).min(width.div_ceil(across) + 2 * halo).next_multiple_of(VECTOR);
        let rows = samples / pitch;
        let down = if read(1) <= rows { 1 } else { height.div_ceil(rows - 2 * halo) };
        // Each cut repeats about a halo of planes, so it must pay by filling idle threads or by
        // shortening the wait for the slowest, which is about a quarter of a tile.
        let time = |&deep: &usize| {
            let turns = (images * down * across * deep).div_ceil(threads);
            (4 * turns + 1) * (depth.div_ceil(deep) + halo)
        };
        let least = depth.div_ceil(MOST_PLANES);
        let cuts = (least..).take((4 * threads).min(depth / (2 * halo)));
        let deep = cuts.min_by_key(time).unwrap_or(least);
        std::array::from_fn(|axis| {
            let cut = Cut::chunks(region[axis].clone(), [deep, down, across][axis], halo);
            (0..cut.count)
                .map(|index| cut.piece(index))
                .filter(|piece| piece.start < piece.end)
                .collect()
        })
    }
}
