//! Turns a round's distances into weights, and adds their pulls to one channel.

use super::{
    compare::Round,
    run::{RUN, Totals, read_run},
    taps::Taps,
};
use crate::nlm::{
    brick::{Brick, PIXEL_THREADS},
    formula::Weighting,
    sheet::{ROW, Sheet},
};
use cuda_std::{
    bits::opaque,
    kernel,
    math::approx_exp2,
    memory::{load_wide, prefetch, store_wide},
    thread,
    warp::lane_id,
};

/// The rows of runs in a block. Runs go down an image's columns, or through a volume's planes, where
/// several rows let the L1 cache serve both ends of a pair.
#[inline(always)]
fn block_rows(dimensions: usize) -> u32 {
    if dimensions == 3 { 8 } else { 1 }
}

/// The grid of [`nlm_pull`]. Along x it has each channel of each plane of runs, so that blocks which
/// read the same distances follow one another and find them in the L2 cache.
pub fn pull_grid(brick: &Brick, dimensions: usize) -> [usize; 2] {
    let (mut runs, rows) = (brick.size, block_rows(dimensions) as usize);
    runs[3 - dimensions] = runs[3 - dimensions].div_ceil(RUN);
    let threads = runs[1].next_multiple_of(rows) * runs[2];
    [runs[0] * brick.image.channels, threads.div_ceil(PIXEL_THREADS as usize)]
}

/// Adds to each pixel's totals the pulls of the pixels each step after it and before it, in `D`
/// dimensions.
///
/// # Safety
/// The grid is [`pull_grid`]. `layers` is what `nlm_compare` wrote for the round and `steps`. It and
/// `padded` can be read a whole run past their ends. Unless the round is first and last, `totals` has
/// a run's entries for each thread. `image` and `result` have the brick's layout.
#[kernel(threads = PIXEL_THREADS, blocks = 2, each(D = [2, 3]))]
#[allow(clippy::too_many_arguments)]
pub unsafe fn nlm_pull<const D: usize>(
    image: *const f32,
    padded: *const f32,
    layers: *const f32,
    steps: *const [i32; 2],
    totals: *mut [f32; 2],
    result: *mut f32,
    brick: Brick,
    round: Round,
    taps: Taps,
    weighting: Weighting,
) {
    let (block, channels) = (thread::block_idx_x(), (brick.image.channels as u32).max(1));
    let (across, columns) = (PIXEL_THREADS / block_rows(D), (brick.size[2] as u32).max(1));
    let own = thread::block_idx_y() * across + thread::thread_idx_x() % across;
    let row = own / columns * block_rows(D) + thread::thread_idx_x() / across;
    let (axis, channel) = (3 - D, (block % channels) as usize);
    let mut pixel = [block / channels, row, own % columns].map(|at| at as usize);
    pixel[axis] *= RUN;
    if pixel[1] >= brick.size[1] {
        return;
    }
    let (sheet, radius) = (Sheet::of(&brick), taps.radius as i32);
    let (place, depth) = (pixel.map(|at| at as i32), if D == 3 { radius } else { 0 });
    let corner = sheet.place([place[0] - depth, place[1] - radius, place[2] - radius]);
    let (place, stride) = (sheet.place(place), if D == 3 { sheet.plane_stride() } else { ROW });
    let (threads, block) =
        (PIXEL_THREADS as usize, thread::block_idx_y() * thread::grid_dim_x() + block);
    let totals =
        totals.wrapping_add(block as usize * RUN * threads + thread::thread_idx_x() as usize);
    // SAFETY: the caller vouches for the buffers, the margin holds both neighbours, and only the
    // pixels that lie in the brick are written.
    unsafe {
        let samples = padded.add(channel * sheet.floats());
        let mut sums = Totals::new(read_run(samples.add(sheet.index(place, [0, 0])), stride));
        if !round.is_first {
            for index in 0..RUN {
                [sums.weights[index], sums.moments[index]] = load_wide(totals.add(index * threads));
            }
        }
        for offset in 0..round.offsets {
            let (step, layer) =
                (*steps.add(offset as usize), layers.add(offset as usize * sheet.floats()));
            // Each lane sends for one row of the warp's next distances.
            if offset + 1 < round.offsets && lane_id() < RUN as u32 + 2 * depth as u32 {
                let next = layer.add(sheet.floats() + sheet.index(corner, [0, 0]));
                prefetch(next.add(lane_id() as usize * stride));
            }
            let back = step.map(|along| -along);
            for side in 0..opaque(2) {
                let (to_pair, to_neighbour) = if side == 0 { ([0, 0], step) } else { (back, back) };
                let pair = layer.add(sheet.index(corner, to_pair));
                let neighbours = read_run(samples.add(sheet.index(place, to_neighbour)), stride);
                let distances = if D == 3 {
                    through_planes(pair, stride, &taps)
                } else {
                    read_run(pair, stride)
                };
                sums.pull(
                    |index| approx_exp2(weighting.log_weight_at(distances[index])),
                    neighbours,
                );
            }
        }
        if round.is_last {
            let run = (brick.image_index(pixel, channel), axis, brick.size[axis] - pixel[axis]);
            return sums.finish((image, result), (&brick, &weighting), run);
        }
        for index in 0..RUN {
            store_wide(totals.add(index * threads), [sums.weights[index], sums.moments[index]]);
        }
    }
}

/// The distances of a run of pairs in a volume, from those within each plane.
///
/// # Safety
/// The run can be read, with 2 `radius` planes more.
#[inline(always)]
unsafe fn through_planes(first: *const f32, stride: usize, taps: &Taps) -> [f32; RUN] {
    // SAFETY: the caller vouches for the planes.
    unsafe {
        taps.window_sums(
            #[inline(always)]
            |from, terms| {
                let planes = first.add(from * stride);
                for index in 0..terms.len() {
                    terms[index] = *planes.add(index * stride);
                }
            },
        )
    }
}
