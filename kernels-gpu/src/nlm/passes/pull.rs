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

/// The rows of a volume's runs in a block. Several let the L1 cache serve both ends of a pair.
const BLOCK_ROWS: u32 = 8;

/// The grid of [`nlm_pull`]. Runs go down an image's columns, or through a volume's planes.
///
/// Channels and a volume's runs count along x, so that blocks which read the same distances follow
/// one another and find them in the L2 cache.
pub fn pull_grid(brick: &Brick, dimensions: usize) -> [usize; 2] {
    let [planes, rows, columns] = brick.size;
    let (depth, rows) = match dimensions {
        3 => (planes.div_ceil(RUN), rows.next_multiple_of(BLOCK_ROWS as usize)),
        _ => (1, planes * rows.div_ceil(RUN)),
    };
    [depth * brick.image.channels, (rows * columns).div_ceil(PIXEL_THREADS as usize)]
}

/// The channel and the first pixel of this thread's run in that grid, if it has one.
#[inline(always)]
fn own_run<const D: usize>(brick: &Brick) -> Option<(usize, [usize; 3])> {
    let (block, channels) = (thread::block_idx_x(), (brick.image.channels as u32).max(1));
    let [planes, rows, columns] = brick.size.map(|side| (side as u32).max(1));
    let across = if D == 3 { PIXEL_THREADS / BLOCK_ROWS } else { PIXEL_THREADS };
    let own = thread::block_idx_y() * across + thread::thread_idx_x() % across;
    let (row, run) = (own / columns, RUN as u32);
    let [z, y] = if D == 3 {
        [block / channels * run, row * BLOCK_ROWS + thread::thread_idx_x() / across]
    } else {
        [row / rows.div_ceil(run), row % rows.div_ceil(run) * run]
    };
    let pixel = [z, y, own % columns].map(|at| at as usize);
    (z < planes && y < rows).then_some(((block % channels) as usize, pixel))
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
    let Some((channel, pixel)) = own_run::<D>(&brick) else { return };
    let (sheet, radius, [z, y, x]) =
        (Sheet::of(&brick), taps.radius as i32, pixel.map(|at| at as i32));
    let (depth, stride) = if D == 3 { (radius, sheet.plane_stride()) } else { (0, ROW) };
    let (place, corner) =
        (sheet.place([z, y, x]), sheet.place([z - depth, y - radius, x - radius]));
    let block = (thread::block_idx_y() * thread::grid_dim_x() + thread::block_idx_x()) as usize;
    let threads = PIXEL_THREADS as usize;
    let totals = totals.wrapping_add(block * RUN * threads + thread::thread_idx_x() as usize);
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
            let axis = 3 - D;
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
