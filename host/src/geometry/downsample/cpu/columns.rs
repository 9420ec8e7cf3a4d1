//! Means of blocks, by adding up their rows and then their columns.
//!
//! The sums of several short rows are laid end to end, so that the later steps have long loops.

use super::{
    Stack,
    down::{LANES, MAX_COLUMNS, add_down},
    means::write_means,
    stacks,
};
use crate::{
    array::parts::{cut, rows_of},
    geometry::engine::Sample,
    vectorised,
};
use kernels_gpu::geometry::{Sum, alpha::RGBA, downsample::Blocks};
use ndarray::{ArrayViewMut2, Axis};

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
                    list_rows(&mut self.rows, stack, blocks);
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
                write_means(totals, out, area, blocks)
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

#[inline(never)]
fn list_rows(rows: &mut Vec<usize>, stack: Stack, blocks: &Blocks) {
    rows.clear();
    rows.extend(stack.rows(blocks));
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
