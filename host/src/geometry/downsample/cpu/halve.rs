//! The short cut for 2x2 blocks and pairs.

use super::{
    super::are_fours,
    down::{MAX_COLUMNS, term},
    stacks,
};
use crate::{
    array::parts::{cut, rows_of},
    geometry::engine::Sample,
    vectorised,
};
use kernels_gpu::geometry::{
    Sum,
    alpha::RGBA,
    downsample::{Blocks, halve::mean_of_four},
};
use ndarray::{ArrayViewMut2, Axis};

/// The samples that are copied for a pixel of up to so many, since a constant length spares a call.
const SPILLED: usize = 16;
/// The output pixels that are made together at the end of a row.
const RUN: usize = 16;

/// Whether [`halve`] has a loop for these `blocks`.
pub fn takes<T: Sample>(blocks: &Blocks) -> bool {
    let (channels, width) = (blocks.input.interleaved, blocks.input.sides[2]);
    are_fours::<T>(blocks)
        && width >= 2 * RUN
        && (!blocks.alpha || blocks.factor[2] == 2 && [2, RGBA].contains(&channels))
}

/// Fills `out`, whose first pixel is at `corner` among the output's rows.
pub fn halve<T: Sample>(image: &[T], out: ArrayViewMut2<T>, blocks: &Blocks, corner: [usize; 2]) {
    match (blocks.input.interleaved, blocks.alpha) {
        _ if blocks.factor[2] == 1 => halve_columns(image, out, blocks, corner),
        (1, _) => halve_rows::<T, 1, false>(image, out, blocks, corner),
        (2, false) => halve_rows::<T, 2, false>(image, out, blocks, corner),
        (2, true) => halve_rows::<T, 2, true>(image, out, blocks, corner),
        // Vectors of integers part badly into threes.
        (3, _) if !T::IS_INTEGER => halve_rows::<T, 3, false>(image, out, blocks, corner),
        (RGBA, false) => halve_rows::<T, RGBA, false>(image, out, blocks, corner),
        (RGBA, true) => halve_rows::<T, RGBA, true>(image, out, blocks, corner),
        _ => halve_long_pixels(image, out, blocks, corner),
    }
}

fn halve_columns<T: Sample>(
    image: &[T],
    mut out: ArrayViewMut2<T>,
    blocks: &Blocks,
    [top, left]: [usize; 2],
) {
    let (row_len, start) = (blocks.input.row_len(), left * blocks.input.interleaved);
    vectorised!(|_| for (stack, out) in stacks(blocks, top).zip(rows_of(&mut out)) {
        let row = |y: usize| &image[stack.start + y * row_len + start..];
        let (upper, lower) = (row(0), row(stack.sides[1] - 1));
        average([upper, upper, lower, lower], out);
    });
}

/// Averages each pixel with the next, which keeps the vectors whole, and then drops every second.
fn halve_long_pixels<T: Sample>(
    image: &[T],
    out: ArrayViewMut2<T>,
    blocks: &Blocks,
    [top, left]: [usize; 2],
) {
    let (row_len, channels) = (blocks.input.row_len(), blocks.input.interleaved);
    let span = (MAX_COLUMNS / channels).max(1) * channels;
    let mut means = vec![T::default(); 2 * span.min(out.ncols())];
    for (start, mut out) in cut(out, Axis(1), span) {
        let start = 2 * (left * channels + start);
        let len = (row_len - start).min(2 * out.ncols());
        vectorised!(|_| for (stack, out) in stacks(blocks, top).zip(rows_of(&mut out)) {
            let row = |y: usize| &image[stack.start + y * row_len + start..][..len];
            let (upper, lower) = (row(0), row(stack.sides[1] - 1));
            let (paired, last) = means[..len].split_at_mut(len - channels);
            average([upper, &upper[channels..], lower, &lower[channels..]], paired);
            let [upper, lower] = [upper, lower].map(|row| &row[len - channels..]);
            average([upper, upper, lower, lower], last);
            keep_even(&means, out, channels);
        });
    }
}

#[inline(always)]
fn average<T: Sample>(rows: [&[T]; 4], out: &mut [T]) {
    let [a, b, c, d] = rows.map(
        #[inline(always)]
        |row| &row[..out.len()],
    );
    for index in 0..out.len() {
        out[index] = mean([a[index], b[index], c[index], d[index]]);
    }
}

/// Fills `out` with every second pixel. What it spills past one, the next overwrites.
#[inline(always)]
fn keep_even<T: Copy>(pixels: &[T], out: &mut [T], channels: usize) {
    let mut done = 0;
    while channels <= SPILLED && done + SPILLED <= out.len() {
        out[done..done + SPILLED].copy_from_slice(&pixels[2 * done..2 * done + SPILLED]);
        done += channels;
    }
    for (out, pair) in out[done..].chunks_mut(channels).zip(pixels[2 * done..].chunks(2 * channels))
    {
        out.copy_from_slice(&pair[..channels]);
    }
}

fn halve_rows<T: Sample, const C: usize, const ALPHA: bool>(
    image: &[T],
    mut out: ArrayViewMut2<T>,
    blocks: &Blocks,
    [top, left]: [usize; 2],
) {
    let row_len = blocks.input.row_len();
    let len = (row_len - 2 * left * C).min(2 * out.ncols());
    vectorised!(|_| for (stack, out) in stacks(blocks, top).zip(rows_of(&mut out)) {
        let row =
            |y: usize| image[stack.start + y * row_len + 2 * left * C..][..len].as_chunks::<C>().0;
        let ((upper, odd_upper), (lower, odd_lower)) =
            (row(0).as_chunks(), row(stack.sides[1] - 1).as_chunks());
        let (out, whole) = (out.as_chunks_mut::<C>().0, upper.len());
        // The last run overlaps those before, rather than being short.
        let done = if whole < RUN {
            whole
        } else if whole < 2 * RUN {
            0
        } else {
            whole - whole % RUN
        };
        halve_pixels::<T, C, ALPHA>(&upper[..done], lower, out);
        let mut start = done;
        while start < whole {
            let first = start.min(whole - RUN);
            let mut run = [[T::default(); C]; RUN];
            halve_pixels::<T, C, ALPHA>(&upper[first..][..RUN], &lower[first..][..RUN], &mut run);
            out[first..][..RUN].copy_from_slice(&run);
            start += RUN;
        }
        if let ([a], [b]) = (odd_upper, odd_lower) {
            halve_pixels::<T, C, ALPHA>(&[[*a; 2]], &[[*b; 2]], &mut out[whole..=whole]);
        }
    });
}

#[inline(always)]
fn halve_pixels<T: Sample, const C: usize, const ALPHA: bool>(
    upper: &[[[T; C]; 2]],
    lower: &[[[T; C]; 2]],
    out: &mut [[T; C]],
) {
    for ((out, [a, b]), [c, d]) in out.iter_mut().zip(upper).zip(lower) {
        let (a, b, c, d, mut means) = (read(a), read(b), read(c), read(d), [T::default(); C]);
        for channel in 0..C {
            means[channel] = if ALPHA && channel + 1 < C {
                let alpha = |pixel: [T; C]| term(pixel[C - 1]);
                let colour = |pixel: [T; C]| term(pixel[channel]) * alpha(pixel);
                let total = (colour(a) + colour(c)) + (colour(b) + colour(d));
                total.mean((alpha(a) + alpha(c)) + (alpha(b) + alpha(d)))
            } else {
                mean([a[channel], b[channel], c[channel], d[channel]])
            };
        }
        write(means, out);
    }
}

/// [`mean_of_four`], but integers stay integers, of which a vector holds more.
#[inline(always)]
fn mean<T: Sample>(samples: [T; 4]) -> T {
    if !T::IS_INTEGER {
        return mean_of_four(samples);
    }
    let sum = (0..4).fold(2, |sum, index| sum + samples[index].raw().to_bits());
    T::from_raw(f32::from_bits(sum / 4))
}

/// A pixel that fills a word is read as one. AVX2 would otherwise collect its samples one by one.
#[inline(always)]
fn read<T: Sample, const C: usize>(pixel: &[T; C]) -> [T; C] {
    let mut samples = *pixel;
    if C == T::PER_WORD {
        let word = u32::from_le(bytemuck::pod_read_unaligned(bytemuck::cast_slice(pixel)));
        for channel in 0..C {
            samples[channel] = T::from_raw(T::unpack(word, channel));
        }
    }
    samples
}

/// The reverse of [`read`].
#[inline(always)]
fn write<T: Sample, const C: usize>(samples: [T; C], pixel: &mut [T; C]) {
    if C == T::PER_WORD {
        let shifted = |channel: usize| samples[channel].raw().to_bits() << (32 / C * channel);
        let word = (0..C).fold(0, |word, channel| word | shifted(channel));
        bytemuck::cast_slice_mut(pixel).copy_from_slice(&word.to_le_bytes());
    } else {
        *pixel = samples;
    }
}
