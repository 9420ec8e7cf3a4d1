//! How the blocks of a launch cover the images.

use super::super::plan::{Problem, Schedule, Shuttle};
use super::{Sweeps, state::State};
use crate::{Error, Result, device::Properties};
use cuda_std::warp::WARP_SIZE;
use kernels_gpu::regularise::{
    cut::Cut,
    sweep::{Deal, QUAD, Tiling},
};
use std::ops::Range;

/// What a patch costs beside as many samples on the march, which overlaps its loads with its work.
const PATCH_COST: f64 = 1.3;
/// What a block of another shape than the tuned one is taken to cost beside it.
const RESHAPED_COST: f64 = 1.1;
/// A block may have from all of its kernel's threads down to an eighth.
const THREAD_DIVISORS: [usize; 4] = [1, 2, 4, 8];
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
    /// The halo along a row, in whole quads.
    pub column_halo: usize,
    /// The planes that the busiest place on a multiprocessor takes in a launch.
    steps: usize,
    halo: usize,
    rows: Cut,
    columns: Cut,
}

impl Geometry {
    /// The cheapest of the scheme's tilings, in the shape of block that wastes the fewest threads.
    pub fn best(
        scheme: &dyn Sweeps,
        problem: &Problem,
        has_map: bool,
        card: &Properties,
    ) -> Result<Self> {
        let outline = &scheme.outline();
        let mut candidates = Vec::new();
        for marches in [true, false].into_iter().take(if problem.axes.len() == 2 { 2 } else { 1 }) {
            let tuned = scheme.tiling(marches, has_map);
            let schedule = Schedule { problem, outline, fused: tuned.fused as u32 };
            let most_blocks = card.shared_per_block / scheme.shared_bytes(marches, has_map);
            for tiling in reshaped(tuned, &schedule, most_blocks) {
                let geometry = Self::new(tiling, &schedule, card.multiprocessors)?;
                let resident = if marches {
                    tiling.blocks
                } else {
                    tiling.blocks.min(geometry.blocks.div_ceil(card.multiprocessors))
                };
                // With fewer than half its threads, a multiprocessor mostly waits.
                let threads = (resident * tiling.threads()).max(tuned.blocks * tuned.threads() / 2);
                let cost = (geometry.shuttle.slab_count() * geometry.steps * threads) as f64
                    * if marches { 1.0 } else { PATCH_COST }
                    * if tiling.block() == tuned.block() { 1.0 } else { RESHAPED_COST };
                candidates.push((cost, geometry));
            }
        }
        let cheapest = candidates.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        let Self { tiling, shape, halo, .. } =
            cheapest.expect("a tuned tiling is larger than its halo").1;
        let schedule = Schedule { problem, outline, fused: tiling.fused as u32 };
        Self::new(trimmed(tiling, shape[1], halo), &schedule, card.multiprocessors)
    }

    pub fn new(tiling: Tiling, schedule: &Schedule, multiprocessors: usize) -> Result<Self> {
        let Schedule { problem, outline, .. } = schedule;
        let ([depth, _, width], shape) = (problem.shape(), seen_shape(problem, tiling));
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
        let (deal, blocks, steps) = deal([tiles, problem.images], wave, planes, lead_in)?;
        Ok(Self { tiling, shape, shuttle, deal, blocks, column_halo, steps, halo, rows, columns })
    }

    /// The cuts of a launch over `slab`.
    pub fn cuts(&self, slab: Range<usize>) -> [Cut; 3] {
        let planes = if self.tiling.marches { slab } else { 0..1 };
        [Cut::chunks(planes, self.deal.chunks as usize, self.halo), self.rows, self.columns]
    }
}

fn seen_shape(problem: &Problem, tiling: Tiling) -> [usize; 3] {
    let [depth, height, width] = problem.shape();
    if tiling.marches { [depth, height, width] } else { [1, depth, width] }
}

/// `tuned`, and the other shapes of its kernel's block that may suit narrow or flat images. Smaller
/// blocks share a multiprocessor, up to `most_blocks`.
fn reshaped(tuned: Tiling, schedule: &Schedule, most_blocks: usize) -> Vec<Tiling> {
    if tuned.rows == 1 {
        return vec![tuned];
    }
    let ([_, height, width], warp) = (seen_shape(schedule.problem, tuned), WARP_SIZE as usize);
    let halo = tuned.fused * schedule.outline.reach;
    let mut all_lanes = vec![tuned.lanes, width.div_ceil(QUAD).next_power_of_two().min(warp)];
    all_lanes.dedup();
    let shapes = all_lanes.into_iter().flat_map(|lanes| {
        THREAD_DIVISORS.into_iter().filter_map(move |divisor| {
            let rows = tuned.threads() / divisor / lanes;
            let blocks = (tuned.blocks * divisor).min(most_blocks);
            let fits = tuned.threads().is_multiple_of(divisor * warp)
                && (rows >= height || rows > 2 * halo);
            fits.then_some(Tiling { lanes, rows, blocks, ..tuned })
        })
    });
    shapes.collect()
}

/// `tiling` with the fewest warps that cover so many `rows` in as few tiles. Otherwise the last tile
/// would have all the spare rows, and every other one would take longer than it must.
fn trimmed(tiling: Tiling, rows: usize, halo: usize) -> Tiling {
    let a_warp = WARP_SIZE as usize / tiling.lanes;
    let tiles = Cut::tiles(rows, tiling.rows, halo).count as usize;
    let least = (rows + 2 * halo * (tiles - 1)).div_ceil(tiles).next_multiple_of(a_warp);
    // A patch has 2^n threads.
    if tiling.marches { Tiling { rows: least, ..tiling } } else { tiling }
}

/// Deals the tiles of some images to blocks, of which a `wave` run at once. Also gives the number of
/// blocks, and the planes that the busiest place takes.
pub fn deal(
    [tiles, images]: [usize; 2],
    wave: usize,
    planes: usize,
    lead_in: usize,
) -> Result<(Deal, usize, usize)> {
    let all_tiles = tiles * images;
    let spare_tiles = all_tiles % wave;
    let spare_steps =
        |chunks: usize| (spare_tiles * chunks).div_ceil(wave) * (planes.div_ceil(chunks) + lead_in);
    let most_chunks = planes.min(MOST_WAVES_OF_CHUNKS * wave / spare_tiles.max(1));
    let chunks = (1..=most_chunks).min_by_key(|&chunks| spare_steps(chunks)).unwrap_or(1);
    let steps = all_tiles / wave * (planes + lead_in) + spare_steps(chunks);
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
    Ok((deal, blocks, steps))
}
