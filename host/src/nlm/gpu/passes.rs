//! The path for any patch and any number of channels.

use super::Work;
use crate::{Result, device::Pacer, nlm::job::Job};
use kernels_gpu::nlm::{
    brick::{Brick, PIXEL_THREADS},
    passes::{
        RUN, Taps,
        compare::{Round, nlm_compare, widths},
        fused::{self, Strips, nlm_fused},
        pull::{nlm_pull, pull_grid},
    },
    sheet::{ROW, Sheet},
};

/// The padded pixels in a brick, each of which has a distance for every offset of a round.
const BRICK_PIXELS: usize = 1 << 24;

/// Each round reads and writes the totals, which this many offsets make a small share.
const OFFSETS_A_ROUND: usize = 24;

/// Blocks share out a round's offsets until each multiprocessor has this many.
const BLOCKS_A_MULTIPROCESSOR: usize = 12;

/// The bricks of a frame. Past two channels, their samples and totals are what takes the memory.
pub fn bricks(job: &Job) -> Vec<Brick> {
    job.bricks(job.reach(), job.reach(), (BRICK_PIXELS * job.image.channels.min(2), ROW))
}

/// The floats that the last runs read past the padded copy, and past the last layer of distances.
pub fn overrun(brick: &Brick, dimensions: usize) -> usize {
    let planes = if dimensions == 3 { RUN } else { 0 };
    (planes * brick.padded[1] + fused::OVERRUN_ROWS) * ROW
}

/// About how long a sample takes on an H100.
pub fn seconds_a_sample(job: &Job) -> f64 {
    // Even windows share their middles, so only very wide ones cost more.
    let taps = if job.is_even() { job.patch[2].saturating_sub(6) } else { 2 * job.patch[2] };
    let a_pair = if job.dimensions == 3 { 4.8e-12 } else { 2.9e-12 };
    job.offset_count() as f64 * a_pair * (1.0 + taps as f64 / 24.0)
}

pub fn denoise(work: &Work, pacer: &mut Pacer) -> Result<()> {
    let Work { gpu, job, weighting, brick, .. } = *work;
    let (key, own): (Vec<_>, _) =
        (job.taps.iter().map(|tap| tap.to_bits() as usize).collect(), job.taps.clone());
    let weights = gpu.cached(&key, move || own)?;
    let [search, radius] = [job.search[2], job.patch[2]];
    let taps = Taps { weights: weights.as_ptr(), radius: radius as u32, is_even: job.is_even() };
    if job.dimensions == 3 || job.image.channels > 1 || search > fused::MAX_SEARCH {
        return denoise_in_rounds(work, taps, pacer);
    }
    let strips = Strips::new(&brick, search, radius);
    let arguments = (work.image, work.padded.as_ptr(), work.out, brick, strips, taps, weighting);
    // SAFETY: the strips are the brick's, which has its margins and overrun and lies in both frames.
    unsafe { gpu.launch(nlm_fused(), strips.blocks(), arguments)? };
    work.pace(pacer, [0, 1])
}

/// Passes the distances of a few offsets at a time through memory.
fn denoise_in_rounds(work: &Work, taps: Taps, pacer: &mut Pacer) -> Result<()> {
    let Work { gpu, job, weighting, brick, .. } = *work;
    let ([depth, radius, _], rows) = (job.patch, brick.padded[1]);
    let (offsets, sheet) = (job.offsets(), Sheet::of(&brick));
    let steps = gpu.cached(&[job.search[0], job.search[2], rows], move || {
        offsets.map(|offset| sheet.step(offset.map(|along| along as i32))).collect()
    })?;
    let last_plane = brick.margin[0] + brick.size[0] - 1 + depth;
    let bands = (last_plane * rows + brick.margin[1] + brick.size[1] - radius).div_ceil(RUN);
    let rounds = steps.len().div_ceil(OFFSETS_A_ROUND);
    let most = steps.len().div_ceil(rounds);
    let whole = Round { offsets: most as u32, bands: bands as u32, is_first: true, is_last: true };
    let mut layers = gpu.allocate(most * sheet.floats() + overrun(&brick, job.dimensions))?;

    let [width, started] = widths(&brick, radius);
    let tiles = (bands * width).div_ceil(started);
    let shares = (BLOCKS_A_MULTIPROCESSOR * gpu.properties().multiprocessors).div_ceil(tiles);
    let pulls = pull_grid(&brick, job.dimensions);
    let threads = pulls[0] * pulls[1] * PIXEL_THREADS as usize;
    let mut totals = gpu.allocate(if rounds > 1 { threads * RUN } else { 0 })?;
    let pull = if job.dimensions == 3 { nlm_pull::<3>() } else { nlm_pull::<2>() };
    for index in 0..rounds {
        let [first, end] = [index, index + 1].map(|index| index * steps.len() / rounds);
        let (is_first, is_last) = (index == 0, index + 1 == rounds);
        let round = Round { offsets: (end - first) as u32, is_first, is_last, ..whole };
        let (padded, steps) = (work.padded.as_ptr(), steps.as_ptr().wrapping_add(first));
        // SAFETY: the bands end with the last patch's first row, and the margin and the overrun
        // hold the rest of it and a step. The grids are as each kernel asks.
        unsafe {
            let arguments = (padded, layers.as_mut_ptr(), steps, brick, round, taps);
            gpu.launch(nlm_compare(), [tiles, shares.min(end - first)], arguments)?;
            let (layers, totals) = (layers.as_ptr(), totals.as_mut_ptr());
            let arguments = (
                work.image, padded, layers, steps, totals, work.out, brick, round, taps, weighting,
            );
            gpu.launch(pull, pulls, arguments)?;
        }
        work.pace(pacer, [index, rounds])?;
    }
    Ok(())
}
