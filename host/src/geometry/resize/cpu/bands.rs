//! Resizes y and x together, a cache-sized tile at a time.
//!
//! A tile's rows are loaded as `f32`, filtered across and stored. Filtering down happens in the
//! loading or in the storing, whichever the plan says.

use super::lines::{Alpha, LANES, Lanes, blend_rows, filter_across};
use crate::{
    Result,
    device::Cpu,
    geometry::{
        engine::Sample,
        resize::{
            Pass,
            taps::{Scaling, Taps},
        },
    },
};
use std::ops::Range;

/// About the samples across a tile, in the input or the output, whichever is wider.
const TILE_SAMPLES: usize = 1024;
/// The most input samples across a tile, unless one pixel needs more.
const MAX_TILE_SAMPLES: usize = 1 << 16;
/// About the rows that a band filters across before it filters down.
const BAND_ROWS: usize = 4 * LANES;
const COPY: &[f32] = &[1.0];

struct Slices {
    down: Taps,
    across: Taps,
    channels: usize,
    row_lens: [usize; 2],
    across_first: bool,
    /// What loading and storing do about alpha.
    alpha: [Alpha; 2],
}

#[derive(Default)]
struct Scratch {
    loaded: Vec<f32>,
    columns: Vec<f32>,
    filtered: Vec<f32>,
}

/// The rows that go into loading or storing one: the first, and the weights from there on.
type Blend<'a> = (usize, &'a [f32]);

pub fn resize<T: Sample>(
    cpu: &Cpu,
    image: &[T],
    out: &mut [T],
    pass: &Pass,
    [down, across]: [Scaling; 2],
    across_first: bool,
) -> Result<()> {
    let (channels, row_lens) =
        (pass.input.interleaved, [pass.input.row_len(), pass.output.row_len()]);
    let alpha = if pass.alpha { [Alpha::Multiplied, Alpha::Divided] } else { [Alpha::Ignored; 2] };
    let job = Slices {
        down: down.table()?,
        across: across.table()?,
        channels,
        row_lens,
        across_first,
        alpha,
    };
    let band = if across_first {
        ((BAND_ROWS - down.taps) * down.output / down.input).clamp(LANES, 2 * BAND_ROWS)
    } else {
        LANES
    };
    let tile = (TILE_SAMPLES * across.output / across.input.max(across.output))
        .div_ceil(channels)
        .max(LANES.min(across.outputs_within(MAX_TILE_SAMPLES / channels)));
    let slices =
        image.chunks(down.input * row_lens[0]).zip(out.chunks_mut(down.output * row_lens[1]));
    let bands = slices.flat_map(|(image, out)| {
        out.chunks_mut(band * row_lens[1]).enumerate().map(move |band| (image, band))
    });
    cpu.for_each_with(
        bands.collect::<Vec<_>>().into_iter(),
        Scratch::default,
        |scratch, (image, (index, out))| {
            let (loads, stores) = job.blends(index * band..index * band + out.len() / row_lens[1]);
            for left in (0..across.output).step_by(tile) {
                job.tile(
                    scratch,
                    image,
                    out,
                    [&loads, &stores],
                    left..across.output.min(left + tile),
                );
            }
        },
    )
}

impl Slices {
    /// How the output `rows` are made: input rows to load, and loaded rows to store.
    fn blends(&self, rows: Range<usize>) -> (Vec<Blend<'_>>, Vec<Blend<'_>>) {
        let (mut loads, mut stores) = (Vec::<Blend>::new(), Vec::new());
        for (first, weights) in rows.map(|y| self.down.of(y)) {
            if self.across_first {
                let unseen = loads.last().map_or(first, |&(last, _)| first.max(last + 1));
                loads.extend((unseen..first + weights.len()).map(|row| (row, COPY)));
                stores.push((loads.len() - weights.len(), weights));
            } else {
                stores.push((loads.len(), COPY));
                loads.push((first, weights));
            }
        }
        (loads, stores)
    }

    fn tile<T: Sample>(
        &self,
        scratch: &mut Scratch,
        image: &[T],
        out: &mut [T],
        [loads, stores]: [&[Blend]; 2],
        pixels: Range<usize>,
    ) {
        let start = self.across.of(pixels.start).0 * self.channels;
        let span = (self.across.of(pixels.end - 1).0 + self.across.count) * self.channels - start;
        let out_span = pixels.len() * self.channels;
        // An odd number of cache lines keeps the rows out of each other's sets.
        let [pitch, out_pitch] = [span, out_span].map(|samples| samples.div_ceil(LANES) | 1);
        let loaded = aligned(&mut scratch.loaded, LANES * pitch);
        let columns = aligned(&mut scratch.columns, LANES * (pitch + out_pitch));
        let filtered =
            aligned(&mut scratch.filtered, loads.len().next_multiple_of(LANES) * out_pitch);

        for (loads, filtered) in loads.chunks(LANES).zip(filtered.chunks_mut(LANES * out_pitch)) {
            for (&(row, weights), loaded) in loads.iter().zip(loaded.chunks_mut(pitch)) {
                let rows = &image[row * self.row_lens[0] + start..];
                blend_rows::<T, f32>(
                    rows,
                    self.row_lens[0],
                    weights,
                    self.alpha[0],
                    &mut loaded.as_flattened_mut()[..span],
                );
            }
            filter_across(loaded, filtered, columns, &self.across, pixels.clone(), self.channels);
        }
        for (&(row, weights), out) in stores.iter().zip(out.chunks_mut(self.row_lens[1])) {
            let out = &mut out[pixels.start * self.channels..][..out_span];
            blend_rows::<f32, T>(
                filtered[row * out_pitch..].as_flattened(),
                out_pitch * LANES,
                weights,
                self.alpha[1],
                out,
            );
        }
    }
}

/// `len` vectors of `buffer`, each on a cache line of its own. The buffer grows if it must.
fn aligned(buffer: &mut Vec<f32>, len: usize) -> &mut [Lanes] {
    buffer.resize(buffer.len().max((len + 1) * LANES), 0.0);
    let skipped = buffer.as_ptr().align_offset(size_of::<Lanes>());
    &mut buffer[skipped..].as_chunks_mut().0[..len]
}
