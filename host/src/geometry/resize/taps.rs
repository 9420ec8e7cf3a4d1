//! The weights along one axis.
//!
//! Positions are formed in integers, so that long axes do not drift.

use super::ResizeFilter;
use kernels_gpu::geometry::filter::{Cubic, Kernel, Lanczos, Linear};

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
        let taps = match filter {
            ResizeFilter::Nearest => 1,
            ResizeFilter::Area => {
                input.div_ceil(output) + usize::from(!input.is_multiple_of(output))
            }
            _ => (2 * support(filter) * lobe).div_ceil(output),
        };
        Self { input, output, filter, lobe, taps: taps.min(input), group: 1 }
    }

    /// The same weights, with enough taps for `group` outputs to share their first.
    pub fn grouped(self, group: usize) -> Self {
        let taps = self.taps + ((group - 1) * self.input).div_ceil(self.output);
        Self { taps: taps.min(self.input), group, ..self }
    }

    /// Builds the table.
    pub fn table(&self) -> Taps {
        let first = |output: usize| {
            self.first(output - output % self.group).clamp(0, (self.input - self.taps) as i64)
        };
        let first: Vec<_> = (0..self.output).map(|output| first(output) as u32).collect();
        let mut weights = vec![0.0; self.output * self.taps];
        for (i, (weights, &first)) in (0..).zip(weights.chunks_mut(self.taps).zip(&first)) {
            (i64::from(first)..)
                .zip(&mut *weights)
                .for_each(|(j, weight)| *weight = self.weight(i, j));
            let total: f64 = weights.iter().copied().map(f64::from).sum();
            weights.iter_mut().for_each(|weight| *weight = (f64::from(*weight) / total) as f32);
        }
        Taps { first, weights, count: self.taps }
    }

    /// The first input that the filter of `output` reaches, which may lie before the axis.
    fn first(&self, output: usize) -> i64 {
        let [i, n, m, reach] = [output, self.input, self.output, support(self.filter) * self.lobe]
            .map(|value| value as i64);
        match self.filter {
            ResizeFilter::Nearest => (2 * i + 1) * n / (2 * m),
            ResizeFilter::Area => i * n / m,
            _ => ((2 * i + 1) * n - 2 * reach + m).div_euclid(2 * m),
        }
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
