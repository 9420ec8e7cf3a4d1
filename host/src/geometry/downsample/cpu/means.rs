//! From the sums of blocks to their means.

use super::down::{are_last, weighed_together, weights};
use crate::{geometry::engine::Sample, vectorised};
use kernels_gpu::geometry::{Sum, alpha::RGBA, downsample::Blocks};

/// The means that are worked out together.
const LANES: usize = 16;

/// Writes the means of blocks of `area` pixels, given their `totals`.
pub fn write_means<T: Sample, S: Sum>(totals: &[S], out: &mut [T], area: usize, blocks: &Blocks) {
    let (totals, area) = (&totals[..out.len()], S::count(area));
    vectorised!(|_| match weighed_together(blocks) {
        1 => by_pixels(totals, out, area, 1),
        2 => by_vectors::<T, S, 2>(totals, out, area),
        RGBA => by_vectors::<T, S, RGBA>(totals, out, area),
        pixel => by_pixels(totals, out, area, pixel),
    });
}

#[inline(always)]
fn by_pixels<T: Sample, S: Sum>(totals: &[S], out: &mut [T], area: S, pixel: usize) {
    for (out, totals) in out.chunks_exact_mut(pixel).zip(totals.chunks_exact(pixel)) {
        for (channel, out) in out.iter_mut().enumerate() {
            *out = totals[channel].mean(if channel + 1 < pixel { totals[pixel - 1] } else { area });
        }
    }
}

#[inline(always)]
fn by_vectors<T: Sample, S: Sum, const PIXEL: usize>(totals: &[S], out: &mut [T], area: S) {
    let ((totals, last_totals), (out, last)) =
        (totals.as_chunks::<LANES>(), out.as_chunks_mut::<LANES>());
    let are_last = are_last::<LANES, PIXEL>();
    for (out, totals) in out.iter_mut().zip(totals) {
        let weights = weights::<S, LANES, PIXEL>(*totals, area, are_last);
        for lane in 0..LANES {
            out[lane] = totals[lane].mean(weights[lane]);
        }
    }
    by_pixels(last_totals, last, area, PIXEL);
}
