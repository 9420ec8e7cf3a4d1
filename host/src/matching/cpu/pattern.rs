//! A standardised template on the host.

use crate::{
    Result,
    device::Cpu,
    matching::{job::Job, mask::Mask},
};
use kernels_gpu::matching::{search::volume, standard::Standard};

/// The pixels that are summed on their own, which keeps rounding small.
const RUN: usize = 256;

/// One channel of a template.
pub struct Pattern {
    /// What the windows are correlated with.
    pub taps: Vec<f64>,
    /// See [`Standard::deviation`].
    pub deviation: f64,
}

/// Each pixel's share of all weight.
pub fn shares(job: &Job, mask: Option<&Mask>) -> Vec<f64> {
    let count = volume(job.search.template);
    mask.map_or_else(|| vec![1.0 / count as f64; count], |mask| mask.weights.clone())
}

/// The patterns of all channels of the template.
pub fn standardise(
    cpu: &Cpu,
    job: &Job,
    mask: Option<&Mask>,
    shares: &[f64],
) -> Result<Vec<Pattern>> {
    let (samples, channels) = (job.template.on_cpu::<f32>(cpu)?, job.search.channels);
    let flatness = job.weighing(job.template.dtype(), mask).flatness;
    let pattern = |channel: usize| {
        let mut taps: Vec<f64> =
            samples[channel..].iter().step_by(channels).map(|&value| value.into()).collect();
        let first = taps[mask.map_or(0, |mask| mask.heaviest)];
        let pivot = Standard::pivot(first, means(&taps, shares, first)[0]);
        let standard = Standard::new(pivot, means(&taps, shares, pivot), flatness);
        taps.iter_mut().zip(shares).for_each(|(tap, &share)| *tap = standard.tap(*tap, share));
        Pattern { taps, deviation: standard.deviation }
    };
    Ok((0..channels).map(pattern).collect())
}

/// The weighted means of the values' distance from `pivot`, and of its square.
fn means(values: &[f64], shares: &[f64], pivot: f64) -> [f64; 2] {
    let add = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a + c, b + d];
    let powers = |(value, share): (&f64, &f64)| {
        [share * (value - pivot), share * (value - pivot) * (value - pivot)]
    };
    let runs = values.chunks(RUN).zip(shares.chunks(RUN));
    runs.map(|(values, shares)| values.iter().zip(shares).map(powers).fold([0.0; 2], add))
        .fold([0.0; 2], add)
}
