//! A template's values and statistics, on the host.

use super::{job::Job, mask::Mask};
use crate::{Result, device::Cpu};
use kernels_gpu::matching::{resolve::Standard, term::Moments};
use std::borrow::Cow;

/// The pixels that are summed on their own. That keeps rounding small, and shares a large template
/// between threads.
const RUN: usize = 256;
const PIXELS_A_TASK: usize = RUN * RUN;

pub struct Pattern<'a> {
    /// The samples, channels last.
    values: Cow<'a, [f32]>,
    mask: Option<&'a Mask>,
    /// What standardises each channel.
    pub standards: Vec<Standard>,
    /// The standard deviation of each channel, or 0 where it is flat.
    pub deviations: Vec<f64>,
}

/// A template of floats, rounded to integers.
pub struct Rounded {
    /// The levels, channels last.
    pub levels: Vec<u32>,
    /// The most that the rounding moves a score.
    pub error: f64,
}

impl<'a> Pattern<'a> {
    /// Reads the template, and fails unless it is finite.
    pub fn new(cpu: &Cpu, job: &Job<'a>, mask: Option<&'a Mask>) -> Result<Self> {
        let (cpu, channels) = (cpu.unwatched(), job.search.channels);
        let flatness = job.weighing(job.template.dtype(), mask).flatness;
        let mut pattern = Self {
            values: job.template.on_cpu(&cpu)?,
            mask,
            standards: vec![],
            deviations: vec![],
        };
        for channel in 0..channels {
            let first = f64::from(
                pattern.values[mask.map_or(0, |mask| mask.heaviest) * channels + channel],
            );
            let pivot =
                f64::from((first + pattern.means(&cpu, channels, channel, first)?[0]) as f32);
            let [offset, square] = pattern.means(&cpu, channels, channel, pivot)?;
            if !square.is_finite() {
                job.parameters.template.require_finite("template")?;
            }
            let moments = Moments::around(pivot, offset, square);
            let deviation = if moments.is_flat(flatness) { 0.0 } else { moments.variance.sqrt() };
            let scale = if deviation > 0.0 { deviation.recip() } else { 0.0 };
            pattern.standards.push(Standard { pivot, offset, scale });
            pattern.deviations.push(deviation);
        }
        Ok(pattern)
    }

    /// The weighted means of a channel's distance from `pivot`, and of its square.
    fn means(&self, cpu: &Cpu, channels: usize, channel: usize, pivot: f64) -> Result<[f64; 2]> {
        let pixels = self.values.len() / channels;
        let add = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a + c, b + d];
        let powers = |pixel: usize| {
            let distance = f64::from(self.values[pixel * channels + channel]) - pivot;
            let weighted = self.mask.map_or(distance, |mask| mask.weights[pixel] * distance);
            [weighted, weighted * distance]
        };
        let mut sums = vec![[0.0; 2]; pixels.div_ceil(PIXELS_A_TASK)];
        cpu.for_each(sums.iter_mut().zip((0..pixels).step_by(PIXELS_A_TASK)), |(sum, first)| {
            let runs = (first..pixels.min(first + PIXELS_A_TASK)).step_by(RUN);
            *sum = runs
                .map(|run| (run..pixels.min(run + RUN)).map(powers).fold([0.0; 2], add))
                .fold([0.0; 2], add);
        })?;
        let total = if self.mask.is_some() { 1.0 } else { pixels as f64 };
        Ok(sums.into_iter().fold([0.0; 2], add).map(|sum| sum / total))
    }

    /// The samples of one channel.
    fn channel(&self, channel: usize) -> impl Iterator<Item = f64> {
        self.values[channel..].iter().step_by(self.standards.len()).map(|&value| value.into())
    }

    /// Each pixel's share of all weight.
    pub fn weight(&self, pixel: usize) -> f64 {
        self.mask.map_or(self.standards.len() as f64 / self.values.len() as f64, |mask| {
            mask.weights[pixel]
        })
    }

    /// What the windows of one channel are correlated with.
    pub fn taps(&self, channel: usize) -> Vec<f64> {
        let tap = |(pixel, value)| self.standards[channel].tap(value, self.weight(pixel));
        self.channel(channel).enumerate().map(tap).collect()
    }

    /// Spreads each channel over levels of `digits` bytes. A flat one becomes all zeros.
    pub fn rounded(&self, digits: u32) -> Rounded {
        let channels = self.standards.len();
        let mut rounded = Rounded { levels: vec![0; self.values.len()], error: 0.0 };
        for (channel, &deviation) in
            self.deviations.iter().enumerate().filter(|(_, deviation)| **deviation > 0.0)
        {
            let low = self.channel(channel).fold(f64::INFINITY, f64::min);
            let gain = f64::from((1_u32 << (8 * digits)) - 1)
                / (self.channel(channel).fold(low, f64::max) - low);
            let mut squared_error = 0.0;
            for (value, level) in
                self.channel(channel).zip(rounded.levels[channel..].iter_mut().step_by(channels))
            {
                let exact = (value - low) * gain;
                *level = (exact + 0.5) as u32;
                squared_error += (f64::from(*level) - exact).powi(2) * self.weight(0);
            }
            // A score is a cosine, and this bounds the angle that the template has turned by.
            rounded.error = rounded.error.max(squared_error.sqrt() / (deviation * gain));
        }
        rounded
    }
}
