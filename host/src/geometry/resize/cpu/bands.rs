//! Resizes z, y and x together, a cache-sized tile at a time.
//!
//! A tile's rows are loaded as `f32`, filtered across and stored. Filtering along z happens in the
//! loading, and filtering down before or after filtering across, whichever leaves that fewer rows.
//! The rows of all slices form one list, so small slices share a tile.

use super::{
    across::filter_across,
    blend::{Alpha, Blend, LANES, Lanes, Rows, blend_rows},
};
use crate::{
    Result,
    array::parts::{as_rows, cut},
    device::Cpu,
    geometry::{
        engine::Sample,
        pieces::pieces,
        resize::{
            Pass,
            taps::{Scaling, Taps},
        },
    },
};
use ndarray::{ArrayViewMut2, Axis};
use std::ops::Range;

/// About the samples across a tile, in the input or the output, whichever is wider.
const TILE_SAMPLES: usize = 1024;
/// The most input samples across a tile, unless one pixel needs more.
const MAX_TILE_SAMPLES: usize = 1 << 16;
/// About the rows that a band filters across before it filters down.
const BAND_ROWS: usize = 4 * LANES;
/// The fewest output samples in a task.
const TASK_SAMPLES: usize = 1 << 13;
const COPY: &[f32] = &[1.0];

struct Job<'a, T> {
    image: &'a [T],
    /// The scalings along z, y and x.
    scalings: [Scaling; 3],
    /// Their tables.
    taps: [Taps; 3],
    channels: usize,
    row_len: usize,
    across_first: bool,
    /// What loading and storing do about alpha.
    alpha: [Alpha; 2],
}

/// How the rows of a band are made.
#[derive(Default)]
struct Band<'a> {
    /// The input rows that it reads, each with its weights along z. Where nothing is to be done to
    /// them first, `outputs` names them itself.
    sources: Vec<Blend<'a>>,
    /// For each output row, the first of those and its weights along y.
    outputs: Vec<Blend<'a>>,
}

#[derive(Default)]
struct Scratch {
    sources: Vec<f32>,
    loaded: Vec<f32>,
    columns: Vec<f32>,
    filtered: Vec<f32>,
}

pub fn resize<T: Sample>(
    cpu: &Cpu,
    image: &[T],
    out: &mut [T],
    pass: &Pass,
    scalings @ [through, down, across]: [Scaling; 3],
) -> Result<()> {
    let across_first = pass.work.starts_across();
    let (channels, output_row) = (pass.input.interleaved, pass.output.row_len());
    let job = Job {
        image,
        scalings,
        taps: [through.table(cpu)?, down.table(cpu)?, across.table(cpu)?],
        channels,
        row_len: pass.input.row_len(),
        across_first,
        alpha: if pass.alpha { [Alpha::Multiplied, Alpha::Divided] } else { [Alpha::Ignored; 2] },
    };
    let rows = match across_first {
        true => ((BAND_ROWS - down.taps) * down.output / down.input).clamp(LANES, 2 * BAND_ROWS),
        false => LANES * (TILE_SAMPLES / job.row_len.max(output_row)).clamp(1, BAND_ROWS / LANES),
    };
    let pixels = (TILE_SAMPLES * across.output / across.input.max(across.output))
        .div_ceil(channels)
        .max(LANES.min(across.outputs_within(MAX_TILE_SAMPLES / channels)));
    let task_rows = TASK_SAMPLES.div_ceil(output_row).next_multiple_of(rows);
    let tasks = pieces(cpu, as_rows(out, output_row), [task_rows, pixels * channels]);
    let state = <(Band, Scratch)>::default;
    cpu.for_each_with(tasks, state, |(band, scratch), ([top, left], samples)| {
        for (row, samples) in cut(samples, Axis(0), rows) {
            job.plan(band, top + row, samples.nrows());
            for (sample, out) in cut(samples, Axis(1), pixels * channels) {
                let x = (left + sample) / channels;
                job.tile(scratch, band, x..x + out.ncols() / channels, out);
            }
        }
    })
}

impl<T: Sample> Job<'_, T> {
    /// Whether rows are filtered down straight from the input.
    fn is_direct(&self) -> bool {
        !self.across_first && self.scalings[0].input == self.scalings[0].output
    }

    /// Makes `band` that of `count` output rows from `top` on.
    fn plan<'a>(&'a self, Band { sources, outputs }: &mut Band<'a>, top: usize, count: usize) {
        let [through, down, _] = self.scalings;
        sources.clear();
        outputs.clear();
        for slice in top / down.output..(top + count).div_ceil(down.output) {
            let (z, through_weights) = self.taps[0].of(slice % through.output);
            let (first_row, mut unseen) =
                ((slice / through.output * through.input + z) * down.input, 0);
            let [start, end] =
                [top, top + count].map(|row| row.saturating_sub(slice * down.output));
            for (first, weights) in (start..end.min(down.output)).map(|y| self.taps[1].of(y)) {
                if self.is_direct() {
                    outputs.push((first_row + first, weights));
                    continue;
                }
                for row in first.max(unseen)..first + weights.len() {
                    sources.push((first_row + row, through_weights));
                }
                unseen = first + weights.len();
                outputs.push((sources.len() - weights.len(), weights));
            }
        }
    }

    fn tile(
        &self,
        scratch: &mut Scratch,
        band: &Band,
        pixels: Range<usize>,
        out: ArrayViewMut2<T>,
    ) {
        let (across, channels) = (&self.taps[2], self.channels);
        let start = across.of(pixels.start).0 * channels;
        let span = (across.of(pixels.end - 1).0 + across.count) * channels - start;
        let vectors = [span, out.ncols()].map(|samples| samples.div_ceil(LANES));
        // An odd number of cache lines keeps the rows out of each other's sets.
        let [pitch, out_pitch] = vectors.map(|vectors| vectors | 1);
        let stride = self.row_len * if self.is_direct() { 1 } else { self.scalings[1].input };
        let input = Rows { samples: &self.image[start..], pitch: self.row_len, stride };

        let is_staged = !self.across_first && !self.is_direct();
        let sources =
            aligned(&mut scratch.sources, if is_staged { band.sources.len() * pitch } else { 0 });
        if is_staged {
            blend_rows(input, &band.sources, Alpha::Ignored, columns_of(sources, pitch, span));
        }
        let loads = if self.across_first { &band.sources } else { &band.outputs };
        let loaded = aligned(&mut scratch.loaded, LANES * pitch);
        let columns = aligned(&mut scratch.columns, LANES * (vectors[0] + vectors[1]));
        let filtered =
            aligned(&mut scratch.filtered, loads.len().next_multiple_of(LANES) * out_pitch);
        for (loads, filtered) in loads.chunks(LANES).zip(filtered.chunks_mut(LANES * out_pitch)) {
            let to = columns_of(loaded, pitch, span);
            match is_staged {
                true => blend_rows(rows_in(sources, pitch), loads, Alpha::Ignored, to),
                false => blend_rows(input, loads, self.alpha[0], to),
            }
            filter_across(loaded, filtered, columns, vectors, across, pixels.clone(), channels);
        }
        let copies: [Blend; BAND_ROWS] = std::array::from_fn(|row| (row, COPY));
        let stores = if self.across_first { &band.outputs[..] } else { &copies };
        blend_rows(rows_in(filtered, out_pitch), stores, self.alpha[1], out);
    }
}

/// The rows in `buffer`, which are `pitch` vectors apart.
fn rows_in(buffer: &[Lanes], pitch: usize) -> Rows<'_, f32> {
    Rows { samples: buffer.as_flattened(), pitch: pitch * LANES, stride: pitch * LANES }
}

/// The first `span` samples of those rows.
fn columns_of(buffer: &mut [Lanes], pitch: usize, span: usize) -> ArrayViewMut2<'_, f32> {
    as_rows(buffer.as_flattened_mut(), pitch * LANES).split_at(Axis(1), span).0
}

/// `len` vectors of `buffer`, each on a cache line of its own. The buffer grows if it must.
fn aligned(buffer: &mut Vec<f32>, len: usize) -> &mut [Lanes] {
    buffer.resize(buffer.len().max((len + 1) * LANES), 0.0);
    let skipped = buffer.as_ptr().align_offset(size_of::<Lanes>());
    &mut buffer[skipped..].as_chunks_mut().0[..len]
}
