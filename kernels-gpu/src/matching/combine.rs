//! One score from those of several channels.

use super::{
    THREADS,
    term::{Term, Terms, clamp},
};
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

/// Combines each channel's term and, for [`Rule::Joint`], its template's standard deviation.
#[inline(always)]
pub fn combine(
    rule: Rule,
    channels: usize,
    term: impl Fn(usize) -> Term,
    template: impl Fn(usize) -> f64,
) -> f32 {
    let scores = (0..channels).map(|channel| term(channel).score);
    clamp(match rule {
        Rule::Mean => (scores.map(f64::from).sum::<f64>() / channels as f64) as f32,
        Rule::Product => scores.product(),
        Rule::Joint => {
            let (mut covariance, mut window_variance, mut template_variance) = (0.0, 0.0, 0.0);
            for channel in 0..channels {
                let (term, template) = (term(channel), template(channel));
                let window = f64::from(term.deviation);
                covariance += f64::from(term.score) * window * template;
                window_variance += window * window;
                template_variance += template * template;
            }
            let scale = window_variance * template_variance;
            if scale > 0.0 { (covariance / sqrt_f64(scale)) as f32 } else { 0.0 }
        }
    })
}

/// Combines the terms of each window.
///
/// # Safety
/// `terms` holds `channels * windows` terms and `out` `windows` scores. For [`Rule::Joint`], `terms`
/// has deviations and `template_deviations` one value a channel.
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
    let window = thread::index_x();
    if window >= windows {
        return;
    }
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        let terms = terms.after(window);
        let term = |channel| terms.read(channel * windows);
        *out.add(window) =
            combine(rule, channels, term, |channel| *template_deviations.add(channel));
    }
}
