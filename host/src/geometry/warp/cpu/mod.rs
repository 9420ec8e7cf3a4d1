//! Warps a stretch of a row at a time. Only gathering the taps is not done by vector instructions.

mod gather;
mod staged;
mod weigh;
mod window;

use super::{Run, with_sampler};
use crate::{Result, device::Cpu, geometry::engine::Sample, vectorised};
use gather::Gathered;
use kernels_gpu::geometry::{
    alpha::{premultiply, unpremultiply},
    sample::{EMPTY_SUM, add_tap},
    warp::{Frame, Map},
};
use staged::{Room, Staged};
use weigh::Stretch;

/// The pixels in a stretch.
const LANES: usize = 64;
/// The rows of a task. It takes them a stretch across at a time, so that their taps stay in cache.
const BAND_ROWS: usize = 64;
/// The fewest rows for which a window is copied.
const LEAST_STAGED_ROWS: usize = 8;

/// One value for each pixel of a stretch.
type Lanes<T> = [T; LANES];

/// Some rows of a stretch, in one slice of the output.
#[derive(Clone, Copy)]
struct Tile<'a, T> {
    map: &'a Map,
    /// The input, from the plane that the tile shows on.
    plane: &'a [T],
    /// The fill value of each interleaved channel.
    fill: &'a [f32],
    /// What a pixel that meets only the fill shows.
    shown_fill: &'a [f32],
    /// The first pixel's z, y and x.
    corner: [u32; 3],
    /// The rows and columns.
    sides: [usize; 2],
}

pub fn warp<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [T], run: &Run) -> Result<()> {
    let (frame, [depth, height, width]) = (&run.frame, run.frame.output.sides);
    let (image, out) =
        (&image[run.skipped[0]..], &mut out[run.skipped[1]..][..frame.output.samples()]);
    let (row_len, channels) = (frame.output.row_len(), frame.output.interleaved);
    let (staged, weigh) = (
        staged::choose::<T>(run),
        with_sampler!(run.filter, S => Stretch::weigh::<S> as fn(&mut Stretch)),
    );
    let slices = out.chunks_mut(height * row_len).enumerate();
    let bands = slices.flat_map(|(slice, out)| {
        out.chunks_mut(BAND_ROWS * row_len).enumerate().map(move |band| (slice, band))
    });
    let scratch = || {
        (
            Stretch::new(run.axes, run.taps),
            Gathered::new::<T>(frame, run.axes, run.taps),
            Box::new([0; _]),
        )
    };
    cpu.for_each_with(
        bands.collect::<Vec<_>>().into_iter(),
        scratch,
        |(stretch, gathered, room), (slice, (band, out))| {
            let (index, channel) =
                (slice / depth / frame.output.planar, slice / depth % frame.output.planar);
            let source = frame.source_of(index, channel);
            for left in (0..width).step_by(LANES) {
                let tile = Tile {
                    map: &run.maps[index % run.maps.len()],
                    plane: &image[source * frame.input.plane_len()..],
                    fill: &run.fill[channel..][..channels],
                    shown_fill: &run.shown_fill[channel..][..channels],
                    corner: [slice % depth, band * BAND_ROWS, left].map(|place| place as u32),
                    sides: [out.len() / row_len, LANES.min(width - left)],
                };
                if !staged.is_some_and(|staged| warp_staged(staged, room, frame, &tile, out)) {
                    warp_tile(frame, &tile, stretch, gathered, weigh, out);
                }
            }
        },
    )
}

/// Warps `tile` by the short cut, in parts if its window is too large. Says whether it could.
fn warp_staged<T: Sample>(
    staged: Staged<T>,
    room: &mut Room,
    frame: &Frame,
    tile: &Tile<T>,
    out: &mut [T],
) -> bool {
    let (&Tile { corner: [z, top, left], sides: [rows, len], .. }, half) =
        (tile, tile.sides[0] / 2);
    if staged(room, frame, tile, out) {
        return true;
    }
    let (above, below) = out.split_at_mut(half * frame.output.row_len());
    let upper = Tile { sides: [half, len], ..*tile };
    let lower = Tile { corner: [z, top + half as u32, left], sides: [rows - half, len], ..*tile };
    half >= LEAST_STAGED_ROWS
        && warp_staged(staged, room, frame, &upper, above)
        && warp_staged(staged, room, frame, &lower, below)
}

/// Warps any `tile` of the band `out`.
fn warp_tile<T: Sample>(
    frame: &Frame,
    tile: &Tile<T>,
    stretch: &mut Stretch,
    gathered: &mut Gathered,
    weigh: fn(&mut Stretch),
    out: &mut [T],
) {
    let (&Tile { corner: [z, top, left], sides: [_, len], .. }, channels) = (tile, tile.fill.len());
    for (y, out) in (top..).zip(out.chunks_mut(frame.output.row_len())) {
        let out = &mut out[left as usize * channels..][..len * channels];
        stretch.locate(frame, tile.map, [z, y, left]);
        let unseen = gathered.gather(frame, stretch, len, tile.plane, tile.fill);
        if unseen.count_ones() < len as u32 {
            weigh(stretch);
            blend(stretch, gathered, channels, frame.alpha, out);
        }
        for lane in gather::set_bits(unseen) {
            out[lane * channels..]
                .iter_mut()
                .zip(tile.shown_fill)
                .for_each(|(out, &fill)| *out = T::from_f32(fill));
        }
    }
}

/// The sample at `index` in `word`. Many CPUs are slow with the subnormal numbers that a GPU uses.
#[inline(always)]
fn value<T: Sample>(word: u32, index: usize) -> f32 {
    let raw = T::unpack(word, index);
    if T::IS_INTEGER { raw.to_bits() as i32 as f32 } else { raw }
}

/// The sample at `index` in each lane's `words`.
#[inline(always)]
fn channel_of<T: Sample>(words: &[Lanes<u32>], index: usize) -> Lanes<f32> {
    let (words, mut values) = (&words[index / T::PER_WORD], [0.0; LANES]);
    for lane in 0..LANES {
        values[lane] = value::<T>(words[lane], index % T::PER_WORD);
    }
    values
}

fn blend<T: Sample>(
    stretch: &Stretch,
    gathered: &Gathered,
    channels: usize,
    alpha: bool,
    out: &mut [T],
) {
    vectorised!(|_| {
        // Alpha goes first, for the colours to be divided by.
        let mut alphas = None;
        for channel in (0..channels).rev() {
            let mut sums = [EMPTY_SUM; LANES];
            for (weights, words) in stretch.weights.chunks_exact(stretch.taps).zip(gathered.rows())
            {
                for (x, weights) in weights.iter().enumerate() {
                    let mut values = channel_of::<T>(words, x * channels + channel);
                    if alphas.is_some() {
                        let factors = channel_of::<T>(words, (x + 1) * channels - 1);
                        for lane in 0..LANES {
                            values[lane] = premultiply(values[lane], Some(factors[lane]));
                        }
                    }
                    for lane in 0..LANES {
                        sums[lane] = add_tap::<T>(sums[lane], weights[lane], values[lane]);
                    }
                }
            }
            let mut samples = [T::default(); LANES];
            for lane in 0..LANES {
                samples[lane] = unpremultiply(
                    sums[lane],
                    alphas.as_ref().map(|alphas: &Lanes<f32>| alphas[lane]),
                );
            }
            if alpha && alphas.is_none() {
                alphas = Some(sums);
            }
            if channels == 1 {
                out.copy_from_slice(&samples[..out.len()]);
            } else {
                out.chunks_exact_mut(channels)
                    .zip(samples)
                    .for_each(|(pixel, sample)| pixel[channel] = sample);
            }
        }
    });
}
