//! Warps a stretch of a row at a time. Only gathering the taps is not done by vector instructions.

mod gather;
mod staged;
mod weigh;

use super::{Run, with_sampler};
use crate::{Result, device::Cpu, geometry::engine::Sample, vectorised};
use gather::Gathered;
use kernels_gpu::geometry::{
    sample::{EMPTY_SUM, add_tap},
    warp::{Frame, Map},
};
use weigh::Stretch;

/// The pixels in a stretch.
const LANES: usize = 64;
/// The rows of a task. It takes them a stretch across at a time, so that their taps stay in cache.
const BAND_ROWS: usize = 32;

/// One value for each pixel of a stretch.
type Lanes<T> = [T; LANES];

/// Some rows of a stretch, in one slice of the output.
struct Tile<'a, T> {
    map: &'a Map,
    /// The input, from the plane that the tile shows on.
    plane: &'a [T],
    /// The fill value of each interleaved channel.
    fill: &'a [f32],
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
            let [index, source, channel] =
                frame.source_of((slice / depth) as u32).map(|index| index as usize);
            for left in (0..width).step_by(LANES) {
                let tile = Tile {
                    map: &run.maps[index % run.maps.len()],
                    plane: &image[source * frame.input.plane_len()..],
                    fill: &run.fill[channel..][..channels],
                    corner: [slice % depth, band * BAND_ROWS, left].map(|place| place as u32),
                    sides: [out.len() / row_len, LANES.min(width - left)],
                };
                if !staged.is_some_and(|staged| staged(room, frame, &tile, out)) {
                    warp_tile(frame, &tile, stretch, gathered, weigh, out);
                }
            }
        },
    )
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
            blend(stretch, gathered, channels, out);
        }
        for lane in gather::set_bits(unseen) {
            out[lane * channels..]
                .iter_mut()
                .zip(tile.fill)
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

fn blend<T: Sample>(stretch: &Stretch, gathered: &Gathered, channels: usize, out: &mut [T]) {
    vectorised!(|_| {
        for channel in 0..channels {
            let mut sums = [EMPTY_SUM; LANES];
            for (weights, words) in stretch.weights.chunks_exact(stretch.taps).zip(gathered.rows())
            {
                for (x, weights) in weights.iter().enumerate() {
                    let index = x * channels + channel;
                    let words = &words[index / T::PER_WORD];
                    for lane in 0..LANES {
                        sums[lane] = add_tap::<T>(
                            sums[lane],
                            weights[lane],
                            value::<T>(words[lane], index % T::PER_WORD),
                        );
                    }
                }
            }
            let mut samples = [T::default(); LANES];
            for lane in 0..LANES {
                samples[lane] = T::from_f32(sums[lane]);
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
