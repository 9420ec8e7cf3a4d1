//! Each thread takes a brick that fits its cache, and makes a few vector passes for each offset.
//!
//! The passes treat a plane of the padded brick as one long row, in which an offset is a fixed
//! step. What they compute in the margins is never read.

use super::job::Job;
use crate::{Result, device::Cpu, vectorised};
use cuda_std::math::fma;
use kernels_gpu::nlm::{
    brick::Brick,
    formula::{Weighting, add_pulls, add_square},
};
use std::sync::{Mutex, PoisonError};

/// The padded samples in a brick of an image, and of a volume.
const BRICK_SAMPLES: [usize; 2] = [24_000, 160_000];

/// The window sums that stay in vector registers while a window's terms go by.
const RUN: usize = 64;

pub fn denoise(
    cpu: &Cpu,
    image: &[f32],
    out: &mut [f32],
    job: &Job,
    weighting: Weighting,
) -> Result<()> {
    let budget = BRICK_SAMPLES[job.dimensions - 2] * job.image.channels.min(3);
    let (bricks, out) = (job.bricks(job.reach(), job.reach(), budget), Mutex::new(out));
    cpu.for_each_with(0..job.frames * bricks.len(), Scratch::default, |scratch, task| {
        let (first, brick) = (task / bricks.len() * job.frame_len(), &bricks[task % bricks.len()]);
        let image = &image[first..];
        scratch.start(image, brick, weighting);
        for offset in job.offsets() {
            vectorised!(|_| scratch.add_pairs(job, brick, offset, weighting));
        }
        scratch.finish(image, brick, weighting);
        scratch.copy_out(&mut out.lock().unwrap_or_else(PoisonError::into_inner)[first..], brick);
    })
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
}

/// The distance from a plane's first pixel to just past its last, in rows as long as padded ones.
fn span(brick: &Brick) -> usize {
    (brick.size[1] - 1) * brick.padded[2] + brick.size[2]
}

/// Each row of each channel: where it starts among one channel's totals, and in the image.
fn rows(brick: &Brick) -> impl Iterator<Item = (usize, usize, usize)> {
    let [planes, rows, _] = brick.size;
    ndarray::indices((brick.image.channels, planes, rows)).into_iter().map(|(channel, z, y)| {
        (channel, z * span(brick) + y * brick.padded[2], brick.image_index([z, y, 0], channel))
    })
}

impl Scratch {
    fn start(&mut self, image: &[f32], brick: &Brick, weighting: Weighting) {
        let ([planes, rows, columns], channels) = (brick.padded, brick.image.channels);
        let columns: Vec<_> = (0..columns).map(|x| brick.source_offset(2, x)).collect();
        self.padded.clear();
        for (channel, z, y) in ndarray::indices((channels, planes, rows)) {
            let row = channel * brick.image.channel_stride
                + brick.source_offset(0, z)
                + brick.source_offset(1, y);
            self.padded.extend(columns.iter().map(|x| weighting.scaled(image[row + x])));
        }
        self.totals.clear();
        self.totals.resize((channels + 1) * brick.size[0] * span(brick), 0.0);
        for (buffer, len) in [
            (&mut self.squares, rows * columns.len()),
            (&mut self.along_x, rows * columns.len()),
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
            smooth(squares, 1, &job.taps, along_x);
            let along_y = if job.dimensions == 3 { &mut self.along_y[..] } else { &mut *weights };
            smooth(along_x, pitch, &job.taps, &mut along_y[plane * len..][..len]);
        }
        if job.dimensions == 3 {
            smooth(&self.along_y, len, &job.taps, weights);
        }
        for entry in &mut *weights {
            *entry = exp2(weighting.log_weight(*entry - weighting.allowance, 0.0));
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
                    moments[i] =
                        add_pulls(moments[i], own[i], (ahead[i], after[i]), (behind[i], before[i]));
                }
            }
        }
    }

    /// Replaces the moments with the result.
    fn finish(&mut self, image: &[f32], brick: &Brick, weighting: Weighting) {
        let (weight_sums, moments) = self.totals.split_at_mut(brick.size[0] * span(brick));
        for (channel, at, in_image) in rows(brick) {
            let moments = &mut moments[channel * weight_sums.len() + at..][..brick.size[2]];
            for ((moment, &weight), &sample) in
                moments.iter_mut().zip(&weight_sums[at..]).zip(&image[in_image..])
            {
                *moment = weighting.denoised(sample, weight, *moment);
            }
        }
    }

    fn copy_out(&self, out: &mut [f32], brick: &Brick) {
        let (channel_len, columns) = (brick.size[0] * span(brick), brick.size[2]);
        for (channel, at, in_image) in rows(brick) {
            out[in_image..][..columns]
                .copy_from_slice(&self.totals[(channel + 1) * channel_len + at..][..columns]);
        }
    }
}

/// Writes the weighted sum of the window that starts at each term and has one every `stride`.
#[inline(always)]
fn smooth(terms: &[f32], stride: usize, taps: &[f32], out: &mut [f32]) {
    let Some(last) = out.len().checked_sub(RUN) else {
        for (first, out) in out.iter_mut().enumerate() {
            [*out] = window_sums(&terms[first..], stride, taps);
        }
        return;
    };
    // The last run overlaps the one before it.
    for first in (0..out.len()).step_by(RUN).map(|first| first.min(last)) {
        out[first..][..RUN].copy_from_slice(&window_sums::<RUN>(&terms[first..], stride, taps));
    }
}

#[inline(always)]
fn window_sums<const N: usize>(terms: &[f32], stride: usize, taps: &[f32]) -> [f32; N] {
    let mut sums = [0.0; N];
    for (index, &tap) in taps.iter().enumerate() {
        for (sum, &term) in sums.iter_mut().zip(&terms[index * stride..][..N]) {
            *sum = fma(tap, term, *sum);
        }
    }
    sums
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
