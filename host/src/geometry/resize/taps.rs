//! The weights along one axis.
//!
//! Positions are formed in integers, so that long axes do not drift.

use super::ResizeFilter;
use crate::{Result, device::zeroed};
use kernels_gpu::geometry::filter::{Cubic, Kernel, Lanczos, Linear};

/// The inputs that kernels load beyond the taps, since they only estimate where those start.
pub const MARGIN: usize = 2;

/// The resizing of one axis.
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    pub input: usize,
    pub output: usize,
    pub filter: ResizeFilter,
    /// The pitch of the kernel's lobes, where input pixels are `output` apart.
    pub lobe: usize,
    /// The taps of each output. Some may have weight 0, but none is outside the input.
    pub taps: usize,
    /// The neighbouring outputs that share their first tap.
    pub group: usize,
}

/// For each output, its first input and then the weights of its taps.
pub struct Taps {
    pub first: Vec<u32>,
    pub weights: Vec<f32>,
    pub count: usize,
}

impl Taps {
    /// The first input of `output`, and its weights.
    #[inline(always)]
    pub fn of(&self, output: usize) -> (usize, &[f32]) {
        (self.first[output] as usize, &self.weights[output * self.count..][..self.count])
    }
}

impl Scaling {
    pub fn new(input: usize, output: usize, filter: ResizeFilter, antialias: bool) -> Self {
        let filter = if input == output { ResizeFilter::Nearest } else { filter };
        let lobe = if antialias { input.max(output) } else { output };
        Self { input, output, filter, lobe, taps: 0, group: 0 }.grouped(1)
    }

    /// An axis of `side` pixels that stays as it is.
    pub fn identity(side: usize) -> Self {
        Self::new(side, side, ResizeFilter::Nearest, false)
    }

    /// The same weights, with just enough taps for `group` outputs to share their first.
    pub fn grouped(self, group: usize) -> Self {
        let Self { input, output, filter, lobe, .. } = self;
        let taps = match filter {
            ResizeFilter::Nearest => ((group - 1) * input).div_ceil(output) + 1,
            ResizeFilter::Area => {
                (group * input).div_ceil(output) + usize::from(!input.is_multiple_of(output))
            }
            _ => ((group - 1) * input + 2 * support(filter) * lobe).div_ceil(output),
        };
        Self { taps: taps.min(input), group, ..self }
    }

    /// Builds the table.
    pub fn table(&self) -> Result<Taps> {
        let first = |output: usize| {
            self.first(output - output % self.group).clamp(0, (self.input - self.taps) as i64)
        };
        let (mut firsts, mut weights) =
            (zeroed::<u32>(self.output)?, zeroed::<f32>(self.output * self.taps)?);
        (0..).zip(&mut firsts).for_each(|(output, place)| *place = first(output) as u32);

        for (i, (weights, &first)) in (0..).zip(weights.chunks_mut(self.taps).zip(&firsts)) {
            (i64::from(first)..)
                .zip(&mut *weights)
                .for_each(|(j, weight)| *weight = self.weight(i, j));
            let total: f64 = weights.iter().copied().map(f64::from).sum();
            weights.iter_mut().for_each(|weight| *weight = (f64::from(*weight) / total) as f32);
        }
        Ok(Taps { first: firsts, weights, count: self.taps })
    }

    /// `[a, b, c]` such that the filter of output `i` starts at input `floor((a i + b) / c)`, which
    /// may lie before the axis.
    pub fn line(&self) -> [i64; 3] {
        let [n, m, reach] =
            [self.input, self.output, support(self.filter) * self.lobe].map(|value| value as i64);
        match self.filter {
            ResizeFilter::Nearest => [2 * n, n, 2 * m],
            ResizeFilter::Area => [n, 0, m],
            _ => [2 * n, n + m - 2 * reach, 2 * m],
        }
    }

    fn first(&self, output: usize) -> i64 {
        let [a, b, c] = self.line();
        (a * output as i64 + b).div_euclid(c)
    }

    /// The most inputs that a kernel loads for `outputs` outputs in a row.
    pub fn reach(&self, outputs: usize) -> usize {
        self.input.min(((outputs - 1) * self.input).div_ceil(self.output) + self.taps + MARGIN)
    }

    /// The most outputs in a row whose [`reach`](Self::reach) is within `inputs`, but at least 1.
    pub fn outputs_within(&self, inputs: usize) -> usize {
        inputs.saturating_sub(self.taps + MARGIN) * self.output / self.input + 1
    }

    /// The weight of input `j` in output `i`, before dividing by their total.
    fn weight(&self, i: i64, j: i64) -> f32 {
        let (n, m) = (self.input as i64, self.output as i64);
        let distance = ((2 * j + 1) * m - (2 * i + 1) * n).unsigned_abs() as usize;
        match self.filter {
            ResizeFilter::Nearest => f32::from(j == self.first(i as usize)),
            ResizeFilter::Area => {
                (((i + 1) * n).min((j + 1) * m) - (i * n).max(j * m)).max(0) as f32
            }
            ResizeFilter::Linear => kernel_at::<Linear>(distance, 2 * self.lobe),
            ResizeFilter::Cubic => kernel_at::<Cubic>(distance, 2 * self.lobe),
            ResizeFilter::Lanczos => kernel_at::<Lanczos>(distance, 2 * self.lobe),
        }
    }
}

fn support(filter: ResizeFilter) -> usize {
    match filter {
        ResizeFilter::Nearest | ResizeFilter::Area => 0,
        ResizeFilter::Linear => Linear::SUPPORT,
        ResizeFilter::Cubic => Cubic::SUPPORT,
        ResizeFilter::Lanczos => Lanczos::SUPPORT,
    }
}

fn kernel_at<K: Kernel>(numerator: usize, denominator: usize) -> f32 {
    let (whole, past) = (numerator / denominator, numerator % denominator);
    let [fraction, rest] = [past, denominator - past].map(|part| part as f32 / denominator as f32);
    if whole < K::SUPPORT { K::at(whole, fraction, rest) } else { 0.0 }
}
