//! One score from those of several channels.

use super::{
    THREADS,
    term::{Term, Terms, clamp},
};
use core::ops::{Add, Mul};
use cuda_std::{kernel, math::sqrt_f64, memory::assume_global, thread};

/// How the channels make one score.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Rule {
    /// Covariances and variances are summed before dividing.
    Joint,
    /// The mean of the scores.
    Mean,
    /// The product of the scores.
    Product,
}

/// The channels of a window so far, in floats `F` that hold the squares of their deviations.
#[derive(Clone, Copy)]
pub(super) struct Blend<F> {
    /// The covariance for [`Rule::Joint`], and else the sum or product of the scores.
    pub value: F,
    pub variance: F,
}

impl<F: Copy + From<f32> + PartialOrd + Add<Output = F> + Mul<Output = F>> Blend<F> {
    #[inline(always)]
    pub fn new(rule: Rule) -> Self {
        Self { value: F::from(if rule == Rule::Product { 1.0 } else { 0.0 }), variance: 0.0.into() }
    }

    /// These channels and one more, for [`Rule::Joint`].
    #[inline(always)]
    pub fn with_moments(self, [variance, covariance]: [F; 2]) -> Self {
        Self { value: self.value + covariance, variance: self.variance + variance }
    }

    /// These channels and one more, for the other rules.
    #[inline(always)]
    pub fn with_score(self, rule: Rule, score: F) -> Self {
        let value = if rule == Rule::Product { self.value * score } else { self.value + score };
        Self { value, ..self }
    }

    /// The score of `1 / share` channels, over which the template's variances add up to `template`.
    #[inline(always)]
    pub fn score(self, rule: Rule, share: F, template: F, inverse_root: impl Fn(F) -> F) -> F {
        let scale = self.variance * template;
        let joint = if scale > 0.0.into() { inverse_root(scale) } else { 0.0.into() };
        let plain = if rule == Rule::Mean { share } else { 1.0.into() };
        self.value * if rule == Rule::Joint { joint } else { plain }
    }
}

/// Combines each channel's term and, for [`Rule::Joint`], its template's standard deviation.
#[inline(always)]
pub fn combine(
    rule: Rule,
    channels: usize,
    term: impl Fn(usize) -> Term,
    template: impl Fn(usize) -> f64,
) -> f32 {
    let (mut blend, mut template_variance) = (Blend::<f64>::new(rule), 0.0);
    for channel in 0..channels {
        let (term, template) = (term(channel), template(channel));
        let (score, window) = (f64::from(term.score), f64::from(term.deviation));
        blend = match rule {
            Rule::Joint => blend.with_moments([window * window, score * (window * template)]),
            Rule::Mean | Rule::Product => blend.with_score(rule, score),
        };
        template_variance += template * template;
    }
    let inverse_root = |scale| 1.0 / sqrt_f64(scale);
    clamp(blend.score(rule, 1.0 / channels as f64, template_variance, inverse_root) as f32)
}

/// Combines the terms of each window.
///
/// # Safety
/// `terms` holds `channels * windows` terms and `out` `windows` scores. `template_deviations` has one
/// value a channel, and for [`Rule::Joint`] `terms` has deviations.
#[kernel(threads = THREADS)]
pub unsafe fn combine_channels(
    terms: Terms,
    template_deviations: *const f64,
    rule: Rule,
    channels: usize,
    windows: usize,
    out: *mut f32,
) {
    // SAFETY: the terms are in global memory.
    unsafe { assume_global(terms.scores) };
    // Going backwards starts with the terms that are still in the L2 cache.
    let Some(window) = (windows - 1).checked_sub(thread::index_x()) else { return };
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        let terms = terms.after(window);
        let term = |channel| terms.read(channel * windows);
        *out.add(window) =
            combine(rule, channels, term, |channel| *template_deviations.add(channel));
    }
}
