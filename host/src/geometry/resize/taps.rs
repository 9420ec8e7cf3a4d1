//! The weights along one axis.
//!
//! Positions are formed in integers, so that long axes do not drift.

use super::ResizeFilter;
use crate::{
    Result,
    device::{Cpu, zeroed},
    vectorised,
};
use kernels_gpu::geometry::filter::{Cubic, Kernel, Lanczos, Linear};

/// The inputs that kernels load beyond the taps, since they only estimate where those start.
pub const MARGIN: usize = 2;

/// The outputs whose weights are worked out together.
const LANES: usize = 16;
/// About the weights that are worth a task.
const WEIGHTS_A_TASK: usize = 1 << 13;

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

    /// The first input of each output.
    pub fn firsts(&self) -> Result<Vec<u32>> {
        let mut firsts = zeroed(self.output)?;
        self.find_firsts(0, &mut firsts);
        Ok(firsts)
    }

    /// Builds the table. A thin image has nearly as many weights as samples, so this is shared out too.
    pub fn table(&self, cpu: &Cpu) -> Result<Taps> {
        let (mut first, mut weights) = (zeroed(self.output)?, zeroed(self.output * self.taps)?);
        let len = WEIGHTS_A_TASK.div_ceil(self.taps).next_multiple_of(LANES);
        let tasks = first.chunks_mut(len).zip(weights.chunks_mut(len * self.taps)).enumerate();
        cpu.unwatched().for_each(tasks, |(task, (firsts, weights))| {
            self.find_firsts(task * len, firsts);
            self.weigh(task * len, firsts, weights);
        })?;
        Ok(Taps { first, weights, count: self.taps })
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

    /// Fills in the `firsts` of the outputs from `start` on, which begins a group.
    fn find_firsts(&self, start: usize, firsts: &mut [u32]) {
        let ([a, b, c], last) = (self.line(), (self.input - self.taps) as i64);
        let parts = |numerator: i64| (numerator.div_euclid(c), numerator.rem_euclid(c));
        let ((mut whole, mut rest), step) =
            (parts(a * start as i64 + b), parts(a * self.group as i64));
        let mut shared = (0..self.group).cycle();
        for first in firsts {
            *first = whole.clamp(0, last) as u32;
            if shared.next() == Some(self.group - 1) {
                let carry = i64::from(rest + step.1 >= c);
                (whole, rest) = (whole + step.0 + carry, rest + step.1 - carry * c);
            }
        }
    }

    /// The most inputs that a kernel loads for `outputs` outputs in a row.
    pub fn reach(&self, outputs: usize) -> usize {
        self.input.min(((outputs - 1) * self.input).div_ceil(self.output) + self.taps + MARGIN)
    }

    /// The most outputs in a row whose [`reach`](Self::reach) is within `inputs`, but at least 1.
    pub fn outputs_within(&self, inputs: usize) -> usize {
        inputs.saturating_sub(self.taps + MARGIN) * self.output / self.input + 1
    }

    /// Fills in the `weights` of the outputs from `start` on, given their `firsts`.
    fn weigh(&self, start: usize, firsts: &[u32], weights: &mut [f32]) {
        let [n, m, lobe] = [self.input, self.output, self.lobe].map(|value| value as f64);
        macro_rules! by {
            (|$offset:ident| $weight:expr) => {
                self.weigh_by(
                    start,
                    firsts,
                    weights,
                    #[inline(always)]
                    |$offset| $weight,
                )
            };
        }
        let between_centres = |offset: f64| (offset + (m - n) / 2.0).abs();
        vectorised!(|_| match self.filter {
            ResizeFilter::Nearest =>
                by!(|offset| f32::from((offset <= n / 2.0) & (n / 2.0 < offset + m))),
            ResizeFilter::Area =>
                by!(|offset| (n.min(offset + m) - offset.max(0.0)).max(0.0) as f32),
            ResizeFilter::Linear =>
                by!(|offset| kernel_at::<Linear>(between_centres(offset), lobe)),
            ResizeFilter::Cubic => by!(|offset| kernel_at::<Cubic>(between_centres(offset), lobe)),
            ResizeFilter::Lanczos =>
                by!(|offset| kernel_at::<Lanczos>(between_centres(offset), lobe)),
        });
    }

    /// `weight` is given how far an input starts after the output, where inputs are `output` long
    /// and outputs `input`. That is a whole number, and exact.
    #[inline(always)]
    fn weigh_by(
        &self,
        start: usize,
        firsts: &[u32],
        weights: &mut [f32],
        weight: impl Fn(f64) -> f32,
    ) {
        let (n, m) = (self.input as i64, self.output as i64);
        let runs = firsts.chunks(LANES).zip(weights.chunks_mut(LANES * self.taps));
        for (start, (firsts, weights)) in (start as i64..).step_by(LANES).zip(runs) {
            let (mut offsets, mut totals) = ([0.0; LANES], [0.0; LANES]);
            for (lane, &first) in firsts.iter().enumerate() {
                offsets[lane] = (i64::from(first) * m - (start + lane as i64) * n) as f64;
            }
            for tap in 0..self.taps {
                let mut column = [0.0; LANES];
                for lane in 0..LANES {
                    column[lane] = weight(offsets[lane]);
                    totals[lane] += f64::from(column[lane]);
                    offsets[lane] += m as f64;
                }
                (0..firsts.len()).for_each(|lane| weights[lane * self.taps + tap] = column[lane]);
            }
            let scales = totals.map(f64::recip);
            for (weights, scale) in weights.chunks_mut(self.taps).zip(scales) {
                weights.iter_mut().for_each(|weight| *weight = (f64::from(*weight) * scale) as f32);
            }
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

/// k(`distance` / `lobe`). Both parts of the lobe are exact, so a root is exactly 0.
#[inline(always)]
fn kernel_at<K: Kernel>(distance: f64, lobe: f64) -> f32 {
    let whole =
        (1..K::SUPPORT).map(|lobes| u32::from(distance >= lobes as f64 * lobe)).sum::<u32>();
    let past = distance - f64::from(whole) * lobe;
    let (fraction, rest) = (past as f32 / lobe as f32, (lobe - past) as f32 / lobe as f32);
    let value = K::at(whole as usize, fraction, rest);
    if past < lobe { value } else { 0.0 }
}
