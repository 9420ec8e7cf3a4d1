//! Combining the channels of a lane's windows in registers.

use super::{Layout, Summary, outlet::Outlet, summary::RowMoments};
use crate::matching::{
    combine::{Blend, Rule},
    term::{Term, clamp},
};
use cuda_std::math::{approx_rsqrt, settle};

/// The channels so far of a lane's windows in two rows.
#[derive(Clone, Copy)]
pub struct Blends {
    rule: Rule,
    windows: [[Blend<f32>; 4]; 2],
    /// The sum of the template's [`spread`](Summary::spread)s.
    template: f32,
}

impl Blends {
    #[inline(always)]
    pub fn new(rule: Rule) -> Self {
        Self { rule, windows: [[Blend::new(rule); 4]; 2], template: 0.0 }
    }

    /// Adds a channel of bytes.
    #[inline(always)]
    pub fn add(&mut self, layout: &Layout, summary: &Summary, moments: [RowMoments; 2]) {
        self.template += summary.spread;
        match self.rule {
            Rule::Joint => self.update(moments, Blend::with_moments),
            rule => self.update(moments, |blend, moments| {
                blend.with_score(rule, summary.exact_term(layout, moments).score)
            }),
        }
    }

    #[inline(always)]
    fn update(
        &mut self,
        moments: [RowMoments; 2],
        with: impl Fn(Blend<f32>, [f32; 2]) -> Blend<f32>,
    ) {
        for row in 0..2 {
            for k in 0..4 {
                let blend = with(self.windows[row][k], moments[row][k]);
                settle(blend.value);
                self.windows[row][k] = blend;
            }
        }
    }

    /// Writes the scores of all `channels`.
    ///
    /// # Safety
    /// As for [`Outlet::write`].
    #[inline(always)]
    pub unsafe fn write(&self, channels: usize, outlet: &mut Outlet) {
        let share = 1.0 / channels as f32;
        for row in 0..2 {
            let found = core::array::from_fn(|k| {
                let score =
                    self.windows[row][k].score(self.rule, share, self.template, approx_rsqrt);
                Term { score: clamp(score), deviation: 0.0 }
            });
            // SAFETY: the caller's conditions.
            unsafe { outlet.write(found) };
        }
    }
}
