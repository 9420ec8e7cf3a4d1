//! Stopping rules: stop when the last step is small beside the iterate's distance from an origin.

use cuda_std::math::{fma, sqrt_f64};

/// When a run is tested, and what it takes to stop it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    /// The iterations before the first test.
    pub first: u32,
    /// The iterations from one test to the next.
    pub interval: u32,
    /// How many tests must meet the tolerance, in a row or not.
    pub hits: u32,
    /// The origin, as a share of the input.
    pub input_share: f32,
    /// Whether the last iteration is measured even if no test falls on it.
    pub measures_end: bool,
}

impl Rule {
    /// Compares with the distance from the input, so an offset in the data does not matter.
    pub const DISTANCE: Self =
        Self { first: 12, interval: 12, hits: 1, input_share: 1.0, measures_end: true };

    /// The CCPi Regularisation Toolkit's, which compares with the size of the iterate.
    pub const CCPI: Self =
        Self { first: 1, interval: 5, hits: 4, input_share: 0.0, measures_end: false };

    /// The iterations before the first test that comes after `done` of them.
    pub fn next_test(&self, done: u32) -> u32 {
        match done.checked_sub(self.first) {
            None => self.first,
            Some(since) => (done - since % self.interval).saturating_add(self.interval),
        }
    }

    /// Whether a test follows that many `iterations`.
    pub fn is_due(&self, iterations: u32) -> bool {
        iterations.checked_sub(self.first).is_some_and(|since| since % self.interval == 0)
    }
}

/// One test of a [`Rule`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Test {
    /// The iterations before it.
    pub iterations: u32,
    /// The greatest change that is a hit. With 0 it only measures.
    pub tolerance: f32,
    /// The rule's.
    pub hits: u32,
    /// The rule's.
    pub input_share: f32,
    /// Whether there is no earlier iterate, so that the step counts from the origin.
    pub is_first_iterate: bool,
}

/// The two squared norms that a test compares, over some of the samples.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(8))]
pub struct Squares {
    /// Of the last iteration's step.
    pub step: f32,
    /// Of the iterate's distance from the origin.
    pub distance: f32,
}

impl Squares {
    /// Counts one more sample, whose values all lack `level`. `share` is the rule's of the input.
    #[inline(always)]
    pub fn add(&mut self, [input, previous, iterate]: [f32; 3], share: f32, level: f32) {
        let origin = fma(share, input, (share - 1.0) * level);
        let (step, distance) = (iterate - previous, iterate - origin);
        self.step = fma(step, step, self.step);
        self.distance = fma(distance, distance, self.distance);
    }

    /// Adds this part to the sums over a whole image.
    #[inline(always)]
    pub fn add_to(self, [step, distance]: [f64; 2]) -> [f64; 2] {
        [step + f64::from(self.step), distance + f64::from(self.distance)]
    }
}

/// The outcome of the tests so far on one image. All zeros means that none has been made.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Verdict {
    /// The number of iterations before the latest test.
    pub iterations: u32,
    /// Its norm of the step over its norm of the distance.
    pub change: f32,
    /// How many tests met the tolerance.
    pub hits: u32,
    /// 0, or the iterations after which the rule was met. Passes then leave the image alone.
    pub stopped: u32,
}

impl Verdict {
    /// The verdict after one more `test`, from the squared norms of a whole image.
    #[inline(always)]
    #[must_use]
    pub fn after(self, test: &Test, [step, distance]: [f64; 2]) -> Self {
        let step = if test.is_first_iterate { distance } else { step };
        let change = if step == 0.0 { 0.0 } else { sqrt_f64(step / distance) as f32 };
        let hits = self.hits + u32::from(test.tolerance > 0.0 && change <= test.tolerance);
        let stopped = if hits < test.hits { 0 } else { test.iterations };
        Self { iterations: test.iterations, change, hits, stopped }
    }
}
