//! Adds up the records that the tiled kernel leaves.

use super::{
    sums::Sums,
    tiling::{Sweep, Tiling},
};
use crate::nlm::{
    brick::{Brick, PIXEL_THREADS, own_pixel},
    formula::Weighting,
};
use cuda_std::kernel;

/// Adds each pixel's share of a sweep's records to its totals.
///
/// # Safety
/// The grid covers the brick as [`own_pixel`] says. `records` and `totals` are what `nlm_weigh`
/// left, and `image` and `result` have the brick's layout.
#[kernel(threads = PIXEL_THREADS, each(D = [2], C = [1], P = [1, 2, 3, 4, 5]), each(D = [2], C = [3], P = [2, 3]), each(D = [3], C = [1], P = [1, 2, 3]))]
pub unsafe fn nlm_gather<const D: usize, const C: usize, const P: usize>(
    image: *const f32,
    records: *const f32,
    totals: *mut f32,
    result: *mut f32,
    brick: Brick,
    sweep: Sweep,
    weighting: Weighting,
) {
    let tiling = const { Tiling::of(D, C, P, false) };
    let Some(pixel) = own_pixel(brick.size) else { return };
    let [planes, rows, columns] = tiling.tile().map(|side| side as u32);
    let far = [0, 1, 2]
        .map(|axis| (pixel[axis] as i32 - sweep.origin[axis] - sweep.first_offset[axis]) as u32);
    let tiles_over = |axis: usize, side: u32| {
        (far[axis] + 1).saturating_sub(sweep.offsets[axis]) / side
            ..(far[axis] / side + 1).min(sweep.tiles[axis])
    };
    // SAFETY: the sweep's tiles cover the brick and its neighbours, and the pixel is in the brick.
    unsafe {
        let totals = totals.add(brick.totals_index(pixel));
        let mut sums = Sums::<C>::load(totals, 0);
        for y in tiles_over(1, rows) {
            let row =
                (far[0] % planes) as usize * tiling.record()[1] + (far[1] - y * rows) as usize;
            for x in tiles_over(2, columns) {
                let index = row * tiling.record()[2] + (far[2] - x * columns) as usize;
                let record = sweep.record([far[0] / planes, y, x]) * tiling.record_len();
                sums.merge(Sums::load(records.add(record), index));
            }
        }
        if !sweep.is_last {
            return sums.store(totals, 0);
        }
        for channel in 0..C {
            let at = brick.image_index(pixel, channel);
            *result.add(at) =
                weighting.denoised(*image.add(at), sums.weight, sums.moments[channel]);
        }
    }
}
