//! How the blocks of a launch cover the images.

use super::super::plan::{Schedule, Shuttle};
use super::state::State;
use crate::{Error, Result};
use kernels_gpu::regularise::{
    cut::Cut,
    sweep::{Deal, QUAD, Tiling},
};
use std::ops::Range;

/// What a patch costs beside as many samples on the march, which overlaps its loads with its work.
const PATCH_COST: f64 = 1.3;
/// Finer chunks than fill this many waves only add halos.
const MOST_WAVES_OF_CHUNKS: usize = 4;

/// One tiling, fitted to a problem and a GPU.
pub struct Geometry {
    pub tiling: Tiling,
    /// Planes, rows and columns, as the tiling sees them.
    pub shape: [usize; 3],
    pub shuttle: Shuttle,
    pub deal: Deal,
    pub blocks: usize,
    /// The samples that pass through the busiest multiprocessor in a launch.
    pub cost: f64,
    /// The halo along a row, in whole quads.
    pub column_halo: usize,
    halo: usize,
    rows: Cut,
    columns: Cut,
}

impl Geometry {
    pub fn new(tiling: Tiling, schedule: &Schedule, multiprocessors: usize) -> Result<Self> {
        let Schedule { problem, outline, .. } = schedule;
        let [depth, height, width] = problem.shape();
        let shape = if tiling.marches { [depth, height, width] } else { [1, depth, width] };
        let halo = tiling.fused * outline.reach;
        let rows = Cut::tiles(shape[1], tiling.rows, halo);
        let column_halo = halo.next_multiple_of(QUAD);
        let columns = Cut::tiles(width, tiling.lanes * QUAD, column_halo);
        let tiles = rows.count as usize * columns.count as usize;
        let (all_tiles, wave) = (tiles * problem.images, multiprocessors * tiling.blocks);

        // A slab is a launch, so it must have the tiles to fill the GPU.
        let has_slabs = problem.axes.len() == 3 && all_tiles >= wave;
        let shuttle = if has_slabs && State::result_parity(schedule).is_none() {
            Shuttle::thrifty(depth, outline.state.count(), halo)
        } else {
            Shuttle::whole(depth)
        };
        let (planes, lead_in) =
            if tiling.marches { (shuttle.slab_planes(), 2 * halo) } else { (1, 0) };
        let spare_tiles = all_tiles % wave;
        let spare_steps = |chunks: usize| {
            (spare_tiles * chunks).div_ceil(wave) * (planes.div_ceil(chunks) + lead_in)
        };
        let most_chunks = planes.min(MOST_WAVES_OF_CHUNKS * wave / spare_tiles.max(1));
        let chunks = (1..=most_chunks).min_by_key(|&chunks| spare_steps(chunks)).unwrap_or(1);
        let steps = all_tiles / wave * (planes + lead_in) + spare_steps(chunks);
        let cost = (steps * tiling.blocks * tiling.threads() * QUAD) as f64
            * if tiling.marches { 1.0 } else { PATCH_COST };

        let blocks = all_tiles + spare_tiles * (chunks - 1);
        if blocks > i32::MAX as usize {
            return Err(Error::argument(
                "image",
                format!("{blocks} tiles"),
                format!("at most {} on a GPU", i32::MAX),
            ));
        }
        let deal = Deal {
            tiles: tiles as u32,
            uncut: (all_tiles - spare_tiles) as u32,
            chunks: chunks as u32,
        };
        Ok(Self { tiling, shape, shuttle, deal, blocks, cost, column_halo, halo, rows, columns })
    }

    /// The cuts of a launch over `slab`.
    pub fn cuts(&self, slab: Range<usize>) -> [Cut; 3] {
        let planes = if self.tiling.marches { slab } else { 0..1 };
        [Cut::chunks(planes, self.deal.chunks as usize, self.halo), self.rows, self.columns]
    }
}
