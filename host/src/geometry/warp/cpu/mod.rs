//! Warps a stretch of a row at a time. Only gathering the taps is not done by vector instructions.

mod gather;
mod weigh;

use super::{Run, with_sampler};
use crate::{Result, device::Cpu, geometry::engine::Sample, vectorised};
use gather::Gathered;
use kernels_gpu::geometry::{
    sample::{EMPTY_SUM, add_tap},
    warp::sampler::Sampler,
};
use weigh::Stretch;

/// The pixels in a stretch.
const LANES: usize = 64;
/// The rows of a task. It takes them a stretch across at a time, so that their taps stay in cache.
const BAND_ROWS: usize = 32;

/// One value for each pixel of a stretch.
type Lanes<T> = [T; LANES];

pub fn warp<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [T], run: &Run) -> Result<()> {
    let (frame, [depth, height, width]) = (&run.frame, run.frame.output.sides);
    let (image, out) =
        (&image[run.skipped[0]..], &mut out[run.skipped[1]..][..frame.output.samples()]);
    let (row_len, channels) = (frame.output.row_len(), frame.output.interleaved);
    let (taps, weigh) =
        with_sampler!(run.filter, S => (S::TAPS, Stretch::weigh::<S> as fn(&mut Stretch)));
    let scratch = || (Stretch::new(run.axes, taps), Gathered::new::<T>(frame, run.axes, taps));
    cpu.for_each_with(
        out.chunks_mut(BAND_ROWS * row_len).enumerate(),
        scratch,
        |(stretch, gathered), (band, out)| {
            let rows = (band * BAND_ROWS..).take(out.len() / row_len).map(|row| {
                let [image_index, source, channel] =
                    frame.source_of((row / height / depth) as u32).map(|index| index as usize);
                let plane = &image[source * frame.input.plane_len()..];
                let place = [row / height % depth, row % height].map(|place| place as u32);
                (
                    &run.maps[image_index % run.maps.len()],
                    plane,
                    &run.fill[channel..][..channels],
                    place,
                )
            });
            let rows: Vec<_> = rows.collect();
            for left in (0..width).step_by(LANES) {
                let len = LANES.min(width - left);
                for (&(map, plane, fill, [z, y]), out) in rows.iter().zip(out.chunks_mut(row_len)) {
                    let out = &mut out[left * channels..][..len * channels];
                    stretch.locate(frame, map, [z, y, left as u32]);
                    let unseen = gathered.gather(frame, stretch, len, plane, fill);
                    if unseen.count_ones() < len as u32 {
                        weigh(stretch);
                        blend(stretch, gathered, channels, out);
                    }
                    for lane in gather::set_bits(unseen) {
                        out[lane * channels..]
                            .iter_mut()
                            .zip(fill)
                            .for_each(|(out, &fill)| *out = T::from_f32(fill));
                    }
                }
            }
        },
    )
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
                            T::unpack(words[lane], index % T::PER_WORD),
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
