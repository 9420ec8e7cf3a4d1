//! Adds up the records that the tiled kernel leaves.

use super::{
    sums::Sums,
    tiling::{Sweep, Tiling},
};
use crate::{
    geometry::Divisor,
    nlm::{
        brick::{Brick, PIXEL_THREADS, own_pixel},
        formula::Weighting,
    },
};
use cuda_std::{bits::keep_rolled, kernel};

/// What a [`Tiling`] makes of tiles and their records.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Layout {
    tile: [Divisor; 3],
    record: [u32; 3],
    record_len: u32,
}

impl Layout {
    /// That of `tiling`.
    pub fn of(tiling: &Tiling) -> Self {
        Self {
            tile: tiling.tile().map(Divisor::new),
            record: tiling.record().map(|side| side as u32),
            record_len: tiling.record_len() as u32,
        }
    }
}

/// Adds each pixel's share of a sweep's records to its totals.
///
/// # Safety
/// The grid covers the brick as [`own_pixel`] says. `records` and `totals` are what `nlm_weigh`
/// left in this `layout`, and `image` and `result` have the brick's.
#[kernel(threads = PIXEL_THREADS, blocks = 8, each(C = [1, 3]))]
#[allow(clippy::too_many_arguments)]
pub unsafe fn nlm_gather<const C: usize>(
    image: *const f32,
    records: *const f32,
    totals: *mut f32,
    result: *mut f32,
    brick: Brick,
    sweep: Sweep,
    layout: Layout,
    weighting: Weighting,
) {
    let Some(pixel) = own_pixel(brick.size) else { return };
    let Layout { tile, record: [_, rows, columns], record_len } = layout;
    let far = [0, 1, 2]
        .map(|axis| (pixel[axis] as i32 - sweep.origin[axis] - sweep.first_offset[axis]) as u32);
    let tiles_over = |axis: usize| {
        tile[axis].divide((far[axis] + 1).saturating_sub(sweep.offsets[axis]))[0]
            ..(tile[axis].divide(far[axis])[0] + 1).min(sweep.tiles[axis])
    };
    let [z, plane] = tile[0].divide(far[0]);
    // SAFETY: the sweep's tiles cover the brick and its neighbours, and the pixel is in the brick.
    unsafe {
        let totals = totals.add(brick.totals_index(pixel));
        let mut sums = Sums::<C>::load(totals, 0);
        for y in tiles_over(1) {
            let row = plane * rows + far[1] - y * tile[1].value;
            for x in tiles_over(2) {
                keep_rolled();
                let index = row * columns + far[2] - x * tile[2].value;
                let record = sweep.record([z, y, x]) * record_len as usize;
                sums.merge(Sums::load(records.add(record), index as usize));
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
