//! Each thread takes a brick that fits its cache, and makes a few vector passes for each offset.
//!
//! The passes treat a plane of the padded brick as one long row, in which an offset is a fixed
//! step. What they compute in the margins is never read.

mod windows;

use super::job::Job;
use crate::{Result, array::parts::boxes, device::Cpu, vectorised};
use cuda_std::math::fma;
use kernels_gpu::nlm::{
    brick::{Brick, Image},
    formula::{Weighting, add_pull, add_square},
};
use ndarray::{ArrayViewMut4, ShapeBuilder};
use windows::Windows;

/// The padded samples in a brick of an image, and of a volume.
const BRICK_SAMPLES: [usize; 2] = [24_000, 160_000];

/// About how long the job takes on one core.
pub fn seconds(job: &Job) -> f64 {
    // A volume's bricks are mostly margin, and channels share their weights.
    let (terms, channels) = (Windows::new(job).terms_read() as f64, job.image.channels as f64);
    let margins = 1.0 + job.patch[2] as f64 / 40.0;
    let a_pair =
        margins * if job.dimensions == 3 { 1.9 + 0.15 * terms } else { 1.3 + 0.07 * terms };
    job.samples() as f64
        * (8.0 + job.offset_count() as f64 * a_pair * (0.55 + 0.45 / channels))
        * 1e-9
}

pub fn denoise(
    cpu: &Cpu,
    image: &[f32],
    out: &mut [f32],
    job: &Job,
    weighting: Weighting,
) -> Result<()> {
    let most = BRICK_SAMPLES[job.dimensions - 2] * job.image.channels.min(3);
    // A small image is cut finer, so that every thread has a brick. No cut changes the result.
    let budget = (2 * image.len() / cpu.threads()).clamp(most / 4, most);
    let bricks = job.bricks(job.reach(), job.reach(), (budget, 1));
    let frames = image.chunks(job.frame_len()).zip(out.chunks_mut(job.frame_len()));
    let tasks: Vec<_> = frames
        .flat_map(|(image, out)| {
            bricks.iter().zip(cut(out, &bricks[0])).map(move |task| (image, task))
        })
        .collect();
    let new_scratch = || Scratch { windows: Windows::new(job), ..Scratch::default() };
    cpu.for_each_with(tasks.into_iter(), new_scratch, |scratch, (image, (brick, out))| {
        vectorised!(|_| scratch.start(image, brick, weighting));
        for offset in job.offsets() {
            vectorised!(|_| scratch.add_pairs(job, brick, offset, weighting));
        }
        vectorised!(|_| scratch.finish(image, brick, weighting, out));
    })
}

/// A frame of the result as bricks like `first`, in their order, each by channel, z, y and x.
fn cut<'a>(
    frame: &'a mut [f32],
    first: &Brick,
) -> impl Iterator<Item = ArrayViewMut4<'a, f32>> + use<'a> {
    let Image { extent: [z, y, x], strides: [dz, dy, dx], channels, channel_stride } = first.image;
    let shape = (channels, z, y, x).strides((channel_stride, dz, dy, dx));
    let whole = ArrayViewMut4::from_shape(shape, frame).expect("a frame has its image's layout");
    let [depth, height, width] = first.size;
    boxes(whole, [channels, depth, height, width]).map(|(_, brick)| brick)
}

#[derive(Default)]
struct Scratch {
    padded: Vec<f32>,
    /// The sums of weights, and then each channel's moments. Rows are as long as padded ones.
    totals: Vec<f32>,
    /// One plane's squared differences, and those summed along x.
    squares: Vec<f32>,
    along_x: Vec<f32>,
    /// For each plane, those summed along y too.
    along_y: Vec<f32>,
    weights: Vec<f32>,
    windows: Windows,
}

/// The distance from a plane's first pixel to just past its last, in rows as long as padded ones.
fn span(brick: &Brick) -> usize {
    (brick.size[1] - 1) * brick.padded[2] + brick.size[2]
}

impl Scratch {
    #[inline(always)]
    fn start(&mut self, image: &[f32], brick: &Brick, weighting: Weighting) {
        let ([planes, rows, columns], channels) = (brick.padded, brick.image.channels);
        // Only the columns outside the image need mirroring.
        let left = brick.margin[2].saturating_sub(brick.start[2]);
        let right = columns.min(brick.margin[2] + brick.image.extent[2] - brick.start[2]);
        self.padded.resize(channels * brick.padded_len(), 0.0);
        let places = ndarray::indices((channels, planes, rows));
        for ((channel, z, y), row) in places.into_iter().zip(self.padded.chunks_mut(columns)) {
            let samples = &image[channel * brick.image.channel_stride
                + brick.source_offset(0, z)
                + brick.source_offset(1, y)..];
            let (inside, from) =
                (&mut row[left..right], &samples[brick.source_offset(2, left)..][..right - left]);
            for x in 0..inside.len() {
                inside[x] = weighting.scaled(from[x]);
            }
            for x in (0..left).chain(right..columns) {
                row[x] = weighting.scaled(samples[brick.source_offset(2, x)]);
            }
        }
        self.totals.clear();
        self.totals.resize((channels + 1) * brick.size[0] * span(brick), 0.0);
        for (buffer, len) in [
            (&mut self.squares, rows * columns),
            (&mut self.along_x, rows * columns),
            (&mut self.along_y, brick.padded_len()),
            (&mut self.weights, brick.padded_len()),
        ] {
            buffer.resize(len, 0.0);
        }
    }

    /// Weighs once each pair that is `offset` apart and touches the brick, and credits both pixels.
    #[inline(always)]
    fn add_pairs(&mut self, job: &Job, brick: &Brick, offset: [isize; 3], weighting: Weighting) {
        let ([dz, dy, dx], pitch, span) = (offset, brick.padded[2], span(brick));
        let (step, step_in_plane) = (brick.step(offset) as usize, brick.step([0, dy, dx]));
        // A pair is kept under its first pixel, which may be outside the brick on either side.
        let (lead, len) = (step_in_plane.max(0) as usize, span + step_in_plane.unsigned_abs());
        let [depth, radius, _] = job.patch;
        let planes = brick.size[0] + dz as usize;
        let weights = &mut self.weights[..planes * len];

        for plane in 0..planes + 2 * depth {
            let corner =
                [plane as isize - dz - depth as isize, -(radius as isize), -(radius as isize)];
            let squares = &mut self.squares[..len + 2 * radius * (pitch + 1)];
            for (channel, samples) in self.padded.chunks(brick.padded_len()).enumerate() {
                let samples = &samples[brick.padded_index(corner) - lead..];
                for ((square, own), other) in squares.iter_mut().zip(samples).zip(&samples[step..])
                {
                    *square = add_square(if channel == 0 { 0.0 } else { *square }, other - own);
                }
            }
            let along_x = &mut self.along_x[..len + 2 * radius * pitch];
            self.windows.sum(squares, 1, along_x);
            let along_y = if job.dimensions == 3 { &mut self.along_y[..] } else { &mut *weights };
            self.windows.sum(along_x, pitch, &mut along_y[plane * len..][..len]);
        }
        if job.dimensions == 3 {
            self.windows.sum(&self.along_y, len, weights);
        }
        for entry in &mut *weights {
            *entry = exp2(weighting.log_weight_at(*entry));
        }

        let (weight_sums, moments) = self.totals.split_at_mut(brick.size[0] * span);
        for (z, weight_sums) in weight_sums.chunks_mut(span).enumerate() {
            let ahead = &weights[(z + dz as usize) * len + lead..][..span];
            let behind = &weights[z * len + lead.wrapping_add_signed(-step_in_plane)..][..span];
            for ((sum, ahead), behind) in weight_sums.iter_mut().zip(ahead).zip(behind) {
                *sum += ahead + behind;
            }
            for (channel, samples) in self.padded.chunks(brick.padded_len()).enumerate() {
                let moments = &mut moments[(channel * brick.size[0] + z) * span..][..span];
                let at = brick.padded_index([z as isize, 0, 0]);
                let [before, own, after] =
                    [at - step, at, at + step].map(|at| &samples[at..][..span]);
                for i in 0..span {
                    let moment = add_pull(moments[i], own[i], ahead[i], after[i]);
                    moments[i] = add_pull(moment, own[i], behind[i], before[i]);
                }
            }
        }
    }

    #[inline(always)]
    fn finish(
        &self,
        image: &[f32],
        brick: &Brick,
        weighting: Weighting,
        mut out: ArrayViewMut4<f32>,
    ) {
        let (weight_sums, moments) = self.totals.split_at(brick.size[0] * span(brick));
        let rows = ndarray::indices((brick.image.channels, brick.size[0], brick.size[1]));
        for ((channel, z, y), row) in rows.into_iter().zip(out.rows_mut()) {
            let at = z * span(brick) + y * brick.padded[2];
            let totals = weight_sums[at..].iter().zip(&moments[channel * weight_sums.len() + at..]);
            let samples = &image[brick.image_index([z, y, 0], channel)..];
            let row = row.into_slice().expect("rows are dense");
            for ((out, &sample), (&weight, &moment)) in row.iter_mut().zip(samples).zip(totals) {
                *out = weighting.denoised(sample, weight, moment);
            }
        }
    }
}

/// 2 to the power `x <= 0`, to 3 parts in 10^7, or 0 below 2^-126. Unlike `f32::exp2`, it vectorises.
#[inline(always)]
fn exp2(x: f32) -> f32 {
    /// Adding this rounds to a whole number, and leaves a float's biased exponent in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    /// Highest power first, for a fraction from -0.5 to 0.5.
    const POLYNOMIAL: [f32; 5] =
        [1.326_474_6e-3, 9.671_52e-3, 5.550_734e-2, 2.402_224_2e-1, std::f32::consts::LN_2];
    let x = if x > -127.0 { x } else { -127.0 };
    let rounded = x + ROUNDER;
    let fraction = x - (rounded - ROUNDER);
    let mut power = POLYNOMIAL[0];
    for coefficient in &POLYNOMIAL[1..] {
        power = fma(power, fraction, *coefficient);
    }
    fma(power, fraction, 1.0) * f32::from_bits(rounded.to_bits() << 23)
}
