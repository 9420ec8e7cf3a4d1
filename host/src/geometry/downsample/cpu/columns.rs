//! Means of blocks, by adding up their rows and then their columns.
//!
//! The sums of several short rows are laid end to end, so that the later steps have long loops.

use super::stacks;
use crate::{
    geometry::{
        engine::Sample,
        pieces::{cut, rows_of},
    },
    vectorised,
};
use kernels_gpu::geometry::{Sum, alpha::RGBA, downsample::Blocks};
use ndarray::{ArrayViewMut2, Axis};

/// The most columns whose sums are kept at once.
pub const MAX_COLUMNS: usize = 1 << 12;
/// The columns that are added up together. Each buffer has as many to spare.
const LANES: usize = 32;
/// The most rows that are read side by side. More would be too many for the CPU to fetch ahead.
const STREAMS: usize = 4;

#[derive(Default)]
pub struct Sums<T: Sample> {
    columns: Vec<T::ShortSum>,
    totals: Vec<T::ShortSum>,
    means: Vec<T>,
    /// The input rows behind each output row.
    heights: Vec<usize>,
    /// The sides of the last stack, and where each of its rows starts.
    sides: [usize; 2],
    rows: Vec<usize>,
}

impl<T: Sample> Sums<T> {
    /// Fills `out`, whose first pixel is at `[top, x]` and whose blocks have at most [`MAX_COLUMNS`].
    pub fn average(
        &mut self,
        image: &[T],
        out: ArrayViewMut2<T>,
        blocks: &Blocks,
        [top, x]: [usize; 2],
    ) {
        let (channels, width, samples) = (blocks.input.interleaved, blocks.factor[2], out.ncols());
        let (start, pitch) = (x * width * channels, samples * width);
        let len = pitch.min(blocks.input.row_len() - start);
        let (last, last_width) = (samples - channels, (len / channels - 1) % width + 1);
        let together = out.nrows().min(MAX_COLUMNS / pitch);
        self.columns.resize(together * pitch + LANES, Default::default());
        self.totals.resize(together * samples + LANES, Default::default());
        self.means.resize(together * samples, T::default());

        let mut stacks = stacks(blocks, top);
        for (_, mut out) in cut(out, Axis(0), together) {
            self.heights.clear();
            vectorised!(|_| for (row, stack) in (0..out.nrows()).zip(&mut stacks) {
                let columns = &mut self.columns[row * pitch..];
                if std::mem::replace(&mut self.sides, stack.sides) != stack.sides {
                    list_rows(&mut self.rows, stack.sides, blocks);
                }
                add_down(&image[stack.start + start..], &self.rows, blocks, len, columns);
                // Zeros make the last block whole.
                for start in (len..pitch).step_by(LANES) {
                    columns[start..][..LANES].fill(Default::default());
                }
                self.heights.push(self.rows.len());
            });
            let (count, usual) = (out.len(), blocks.factor[0] * blocks.factor[1]);
            add_across(&self.columns, &mut self.totals, count / channels, channels, width);
            let means = |totals: &[T::ShortSum], out: &mut [T], area: usize| {
                write_means(totals, out, area, channels, blocks.alpha)
            };
            means(&self.totals[..count], &mut self.means[..count], usual * width);
            for (row, (out, &height)) in rows_of(&mut out).zip(&self.heights).enumerate() {
                let totals = &self.totals[row * samples..][..samples];
                match height == usual {
                    true => out.copy_from_slice(&self.means[row * samples..][..samples]),
                    false => means(totals, out, height * width),
                }
                if last_width < width {
                    means(&totals[last..], &mut out[last..], height * last_width);
                }
            }
        }
    }
}

/// Lists where the `rows` of a stack with these `sides` start.
#[inline(never)]
fn list_rows(rows: &mut Vec<usize>, sides: [usize; 2], blocks: &Blocks) {
    let [slice_len, row_len, _] = blocks.input.strides();
    rows.clear();
    rows.extend(
        (0..sides[0]).flat_map(|z| (0..sides[1]).map(move |y| z * slice_len + y * row_len)),
    );
}

/// Writes the sums of `len` columns of the `rows` of `image`, and may spoil up to [`LANES`] more.
/// Colours count times their alpha if they have one.
#[inline(always)]
fn add_down<T: Sample>(
    image: &[T],
    rows: &[usize],
    blocks: &Blocks,
    len: usize,
    columns: &mut [T::ShortSum],
) {
    let (channels, padded) = (blocks.input.interleaved, len.next_multiple_of(LANES));
    if blocks.alpha {
        columns[..len].fill(Default::default());
        for &row in rows {
            match channels {
                RGBA => add_weighted(&image[row..][..len], columns, RGBA),
                _ => add_weighted(&image[row..][..len], columns, channels),
            }
        }
        return;
    } else if rows[rows.len() - 1] + padded > image.len() {
        return add_singly(image, rows, &mut columns[..len]);
    }
    let (columns, mut is_first) = (columns[..padded].as_chunks_mut::<LANES>().0, true);
    let (fours, rest) = rows.as_chunks::<STREAMS>();
    for &rows in fours {
        add_rows(image, rows, std::mem::take(&mut is_first), columns);
    }
    match *rest {
        [a] => add_rows(image, [a], is_first, columns),
        [a, b] => add_rows(image, [a, b], is_first, columns),
        [a, b, c] => add_rows(image, [a, b, c], is_first, columns),
        _ => {}
    }
}

/// Adds `N` rows to `columns`, which for the first rows hold nothing yet.
#[inline(always)]
fn add_rows<T: Sample, const N: usize>(
    image: &[T],
    rows: [usize; N],
    is_first: bool,
    columns: &mut [[T::ShortSum; LANES]],
) {
    let len = columns.len();
    let rows = rows.map(
        #[inline(always)]
        |row| &image[row..].as_chunks::<LANES>().0[..len],
    );
    for index in 0..len {
        let mut sums = if is_first { [T::ShortSum::default(); LANES] } else { columns[index] };
        for row in rows {
            let samples = row[index];
            for lane in 0..LANES {
                sums[lane] = sums[lane] + T::ShortSum::term(samples[lane].raw());
            }
        }
        columns[index] = sums;
    }
}

/// The same for rows at the very end of the array, after which nothing can be read.
#[cold]
fn add_singly<T: Sample>(image: &[T], rows: &[usize], columns: &mut [T::ShortSum]) {
    columns.fill(Default::default());
    for &row in rows {
        for (sum, sample) in columns.iter_mut().zip(&image[row..]) {
            *sum = *sum + T::ShortSum::term(sample.raw());
        }
    }
}

/// Adds a `row` to `columns`, with colours times their alpha.
#[inline(always)]
fn add_weighted<T: Sample>(row: &[T], columns: &mut [T::ShortSum], channels: usize) {
    for (sums, pixel) in columns.chunks_exact_mut(channels).zip(row.chunks_exact(channels)) {
        let alpha = T::ShortSum::term(pixel[channels - 1].raw());
        for channel in 0..channels - 1 {
            sums[channel] = sums[channel] + T::ShortSum::term(pixel[channel].raw()) * alpha;
        }
        sums[channels - 1] = sums[channels - 1] + alpha;
    }
}

/// Adds up each `width` pixels of `columns` into one of so many `pixels` of `totals`.
fn add_across<S: Sum>(
    columns: &[S],
    totals: &mut [S],
    pixels: usize,
    channels: usize,
    width: usize,
) {
    #[inline(always)]
    fn grey<S: Sum>(columns: &[S], totals: &mut [S], width: usize) {
        for (total, block) in totals.iter_mut().zip(columns.chunks_exact(width)) {
            *total = block.iter().fold(S::default(), |sum, &column| sum + column);
        }
    }
    /// Takes `N` channels at a time. What it spills past a pixel, the next one overwrites.
    #[inline(always)]
    fn colour<S: Sum, const N: usize>(
        columns: &[S],
        totals: &mut [S],
        [pixels, channels, width]: [usize; 3],
    ) {
        for pixel in 0..pixels {
            let mut channel = 0;
            while channel < channels {
                let mut sums = [S::default(); N];
                for x in 0..width {
                    let terms = &columns[(pixel * width + x) * channels + channel..][..N];
                    for lane in 0..N {
                        sums[lane] = sums[lane] + terms[lane];
                    }
                }
                totals[pixel * channels + channel..][..N].copy_from_slice(&sums);
                channel += N;
            }
        }
    }
    // Short loops are fast only if their lengths are constants.
    vectorised!(|_| match (channels, width) {
        (1, 2) => grey(columns, &mut totals[..pixels], 2),
        (1, 3) => grey(columns, &mut totals[..pixels], 3),
        (1, 4) => grey(columns, &mut totals[..pixels], 4),
        (1, 8) => grey(columns, &mut totals[..pixels], 8),
        (1, _) => grey(columns, &mut totals[..pixels], width),
        (3, 3) => colour::<S, 4>(columns, totals, [pixels, 3, 3]),
        (3, 4) => colour::<S, 4>(columns, totals, [pixels, 3, 4]),
        (RGBA, 2) => colour::<S, 4>(columns, totals, [pixels, RGBA, 2]),
        (_, 2) => colour::<S, 8>(columns, totals, [pixels, channels, 2]),
        _ => colour::<S, 8>(columns, totals, [pixels, channels, width]),
    });
}

/// Writes the means of blocks of `count` pixels, given their `totals`.
fn write_means<T: Sample>(
    totals: &[T::ShortSum],
    out: &mut [T],
    count: usize,
    channels: usize,
    alpha: bool,
) {
    #[inline(always)]
    fn write<T: Sample>(totals: &[T::ShortSum], out: &mut [T], count: usize, channels: usize) {
        for (pixel, totals) in out.chunks_exact_mut(channels).zip(totals.chunks_exact(channels)) {
            for channel in 0..channels - 1 {
                pixel[channel] = totals[channel].mean(totals[channels - 1]);
            }
            pixel[channels - 1] = totals[channels - 1].mean(Sum::count(count));
        }
    }
    vectorised!(|_| match channels {
        _ if !alpha => write(totals, out, count, 1),
        RGBA => write(totals, out, count, RGBA),
        _ => write(totals, out, count, channels),
    });
}
