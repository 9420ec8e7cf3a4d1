//! Non-local means for any patch and any number of channels: weights go through memory.
//!
//! The passes treat a padded brick as one tall image, in which an offset is a fixed step. A pair's
//! weight is kept at the first corner of its first patch. What they compute where a window wraps
//! round the end of a row or a plane is never read.

use super::{
    brick::{Brick, PIXEL_THREADS, own_pixel},
    formula::{Weighting, add_pulls, add_square},
};
use cuda_std::{
    bits::opaque,
    kernel,
    math::{approx_exp2, fma},
    shared::dynamic_shared_mem,
    thread,
};

/// The windows that a thread sums along one axis. A band of the tall image has this many rows.
pub const RUN: usize = 16;

/// The greatest radius of a patch.
pub const MAX_RADIUS: usize = 20;

/// The columns whose terms a block holds. All but a patch's width of them start a window.
pub const COLUMNS: usize = RUN * RUN;

/// Odd, so that the rows of a column lie in different banks.
const PITCH: usize = COLUMNS + 2 * MAX_RADIUS + 1;

/// The offsets that one round of passes takes, and the patch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Round {
    /// The number of offsets.
    pub offsets: usize,
    /// The patch's radius, at most [`MAX_RADIUS`].
    pub radius: usize,
    /// The bands that each offset has in a buffer of distances or weights.
    pub bands: usize,
}

impl Round {
    /// The floats that each offset has in such a buffer.
    #[inline(always)]
    pub fn layer_len(&self, brick: &Brick) -> usize {
        self.bands * RUN * brick.padded[2]
    }

    /// The weighted sums of [`RUN`] windows. `terms` adds the terms from a given one to an array.
    ///
    /// # Safety
    /// `taps` has the patch's weights along one axis.
    #[inline(always)]
    unsafe fn window_sums(
        &self,
        taps: *const f32,
        terms: impl Fn(usize, &mut [f32]),
    ) -> [f32; RUN] {
        let (mut live, mut sums) = ([0.0; RUN + 4], [0.0; RUN]);
        // In halves, which need fewer registers for addresses.
        terms(0, &mut live[..RUN / 2]);
        terms(RUN / 2, &mut live[RUN / 2..RUN]);
        // SAFETY: there are 2 `radius` + 1 taps, taken as one and then four or two at a time.
        let tap = |index: usize| unsafe { *taps.add(index) };
        for window in 0..RUN {
            sums[window] = tap(0) * live[window];
        }
        macro_rules! slide {
            ($done:expr, $count:literal) => {
                live[RUN..].fill(0.0);
                terms(RUN + $done, &mut live[RUN..RUN + $count]);
                for next in 1..$count + 1 {
                    for window in 0..RUN {
                        sums[window] = fma(tap($done + next), live[window + next], sums[window]);
                    }
                }
                for window in 0..RUN {
                    live[window] = live[window + $count];
                }
            };
        }
        if self.radius % 2 == 1 {
            slide!(0, 2);
        }
        for four in 0..opaque(self.radius as u32 / 2) as usize {
            slide!(self.radius % 2 * 2 + four * 4, 4);
        }
        sums
    }
}

#[inline(always)]
fn weight(distance: f32, weighting: &Weighting) -> f32 {
    approx_exp2(weighting.log_weight(distance - weighting.allowance, 0.0))
}

/// Writes each pair's squared differences, summed over channels and over the patch in its plane.
/// If `weighs`, that is the whole patch, and it writes the weights instead.
///
/// # Safety
/// Along x, the grid's blocks start a window in each column of each band, and along y there is one
/// for each offset. `padded` can be read a patch's rows and a step past the last band, in each
/// channel, and `layers` and `steps` have an entry for each offset.
#[kernel(threads = COLUMNS as u32, blocks = 3, shared = RUN * PITCH * size_of::<f32>())]
#[allow(clippy::too_many_arguments)]
pub unsafe fn nlm_compare(
    padded: *const f32,
    layers: *mut f32,
    steps: *const usize,
    taps: *const f32,
    brick: Brick,
    round: Round,
    weighting: Weighting,
    weighs: bool,
) {
    // SAFETY: the caller vouches for the buffers, the rows of the tile hold a window past its last
    // column, and no thread leaves before the barriers.
    unsafe {
        let tile = dynamic_shared_mem::<f32>();
        let (own, offset) = (thread::thread_idx_x() as usize, thread::block_idx_y() as usize);
        let (width, started) = (brick.padded[2].max(1), COLUMNS - 2 * round.radius);
        let (column, columns) =
            (thread::block_idx_x() as usize * started + own, round.bands * width);
        let held = column.min(columns - 1) as u32;
        let top = (held / (width as u32).max(1)) as usize * (RUN - 1) * width + held as usize;
        let step = *steps.add(offset);

        let sums = round.window_sums(
            taps,
            #[inline(always)]
            |first, terms| {
                let mut near = padded.add(top + first * width);
                for _ in 0..opaque(brick.image.channels as u32) {
                    let far = near.add(step);
                    for row in 0..terms.len() {
                        let down = (row as u32 * width as u32) as usize;
                        terms[row] = add_square(terms[row], *far.add(down) - *near.add(down));
                    }
                    near = near.wrapping_add(brick.padded_len());
                }
            },
        );
        for row in 0..RUN {
            *tile.add(row * PITCH + own) = sums[row];
        }
        thread::sync_threads();

        let run = tile.add(own % RUN * PITCH + own / RUN * RUN);
        let sums = round.window_sums(
            taps,
            #[inline(always)]
            |first, terms| {
                for index in 0..terms.len() {
                    terms[index] = *run.add(first + index);
                }
            },
        );
        thread::sync_threads();
        for index in 0..RUN {
            *run.add(index) = if weighs { weight(sums[index], &weighting) } else { sums[index] };
        }
        thread::sync_threads();

        if own < started && column < columns {
            let layer = layers.add(offset * round.layer_len(&brick) + top);
            for row in 0..RUN {
                *layer.add(row * width) = *tile.add(row * PITCH + own);
            }
        }
    }
}

/// Sums what [`nlm_compare`] wrote for a volume over the patch's planes, and writes the weights.
///
/// # Safety
/// The grid has a thread for each pixel of a padded plane, a block along y for each [`RUN`] planes
/// of weights, and one along z for each offset. Both buffers have a layer for each offset.
#[kernel(threads = PIXEL_THREADS)]
pub unsafe fn nlm_deepen(
    distances: *const f32,
    weights: *mut f32,
    taps: *const f32,
    brick: Brick,
    round: Round,
    weighting: Weighting,
) {
    // SAFETY: the caller vouches for the taps and the layers, and each index is held within a layer.
    unsafe {
        let (plane, len) = (brick.padded[1] * brick.padded[2], round.layer_len(&brick));
        if thread::index_x() >= plane {
            return;
        }
        let (top, layer) = (
            thread::block_idx_y() as usize * RUN * plane + thread::index_x(),
            thread::block_idx_z() as usize * len,
        );
        let sums = round.window_sums(
            taps,
            #[inline(always)]
            |first, terms| {
                for z in 0..terms.len() {
                    let index = (top + (first + z) * plane) as u32;
                    terms[z] = *distances.add(layer).add(index.min(len as u32 - 1) as usize);
                }
            },
        );
        for z in 0..RUN {
            if top + z * plane < len {
                *weights.add(layer + top + z * plane) = weight(sums[z], &weighting);
            }
        }
    }
}

/// Adds to each pixel's totals the pulls of the pixels each step after it and before it.
///
/// # Safety
/// The grid covers the brick as [`own_pixel`] says, and `totals` covers it too. `weights` has a layer
/// for each offset, and `steps` an entry. The patch reaches `depth` planes each way.
#[kernel(threads = PIXEL_THREADS)]
pub unsafe fn nlm_pull(
    padded: *const f32,
    weights: *const f32,
    totals: *mut f32,
    steps: *const usize,
    brick: Brick,
    round: Round,
    depth: usize,
) {
    let corner = brick.step([depth, round.radius, round.radius].map(|side| side as isize)) as usize;
    // SAFETY: the caller vouches for both pairs, and the margin holds both neighbours.
    unsafe {
        let Some([z, y, x]) = own_pixel(brick.size) else { return };
        let index = brick.padded_index([z as isize, y as isize, x as isize]);
        let totals = totals.add(brick.totals_index([z, y, x]));
        for channel in 0..brick.image.channels {
            let own = padded.add(channel * brick.padded_len() + index);
            let (sample, mut weight_sum, mut moment) = (*own, *totals, *totals.add(1 + channel));
            for offset in 0..round.offsets {
                let step = *steps.add(offset);
                let pair = weights.add(offset * round.layer_len(&brick) + index - corner);
                let (ahead, behind) = (*pair, *pair.sub(step));
                weight_sum += ahead + behind;
                moment =
                    add_pulls(moment, sample, (ahead, *own.add(step)), (behind, *own.sub(step)));
            }
            *totals.add(1 + channel) = moment;
            if channel == 0 {
                *totals = weight_sum;
            }
        }
    }
}

/// Turns a brick's totals into its part of the result.
///
/// # Safety
/// The grid and `totals` are as for [`nlm_pull`]. `image` and `result` have the brick's layout.
#[kernel(threads = PIXEL_THREADS)]
pub unsafe fn nlm_finish(
    image: *const f32,
    totals: *const f32,
    result: *mut f32,
    brick: Brick,
    weighting: Weighting,
) {
    let Some(pixel) = own_pixel(brick.size) else { return };
    for channel in 0..brick.image.channels {
        let at = brick.image_index(pixel, channel);
        // SAFETY: the pixel is in the brick, and so in the image.
        unsafe {
            let totals = totals.add(brick.totals_index(pixel));
            *result.add(at) = weighting.denoised(*image.add(at), *totals, *totals.add(1 + channel));
        }
    }
}
