//! Sums over a patch along one axis.

use crate::nlm::job::Job;
use cuda_std::math::fma;

/// The sums that stay in vector registers while a window's terms go by.
const RUN: usize = 64;

/// A long, even window is summed from groups of this many terms, which its neighbours share.
const GROUP: usize = 4;

/// The fewest groups that repay the pass which makes them.
const LEAST_GROUPS: usize = 4;

/// The windows of one job.
#[derive(Default)]
pub struct Windows {
    taps: Vec<f32>,
    /// The groups that a window starts with, if any.
    group_count: usize,
    groups: Vec<f32>,
}

/// Terms that are `stride` apart, each with its tap.
#[derive(Clone, Copy)]
struct Terms<'a> {
    values: &'a [f32],
    stride: usize,
    taps: &'a [f32],
}

impl Windows {
    pub fn new(job: &Job) -> Self {
        let groups = job.taps.len() / GROUP;
        let group_count = if job.is_even() && groups >= LEAST_GROUPS { groups } else { 0 };
        Self { taps: job.taps.clone(), group_count, groups: Vec::new() }
    }

    /// The terms and groups that are read for each sum.
    pub fn terms_read(&self) -> usize {
        self.taps.len() - (GROUP - 1) * self.group_count + GROUP * self.group_count.min(1)
    }

    /// Writes the sum of the window that starts at each of `values` and has one every `stride`.
    #[inline(always)]
    pub fn sum(&mut self, values: &[f32], stride: usize, out: &mut [f32]) {
        let (grouped, taps) = (GROUP * self.group_count, &self.taps[..]);
        let rest = Terms { values: &values[grouped * stride..], stride, taps: &taps[grouped..] };
        if grouped == 0 {
            return add_up([rest], out);
        }
        let len = out.len() + (grouped - GROUP) * stride;
        self.groups.resize(len.max(self.groups.len()), 0.0);
        add_up([Terms { values, stride, taps: &taps[..GROUP] }], &mut self.groups[..len]);
        let groups =
            Terms { values: &self.groups, stride: GROUP * stride, taps: &taps[..self.group_count] };
        add_up([groups, rest], out);
    }
}

/// Writes the sum of all `parts`, from each of their values on.
#[inline(always)]
fn add_up<const PARTS: usize>(parts: [Terms; PARTS], out: &mut [f32]) {
    let Some(last) = out.len().checked_sub(RUN) else {
        for (first, out) in out.iter_mut().enumerate() {
            [*out] = run_of_sums(&parts, first);
        }
        return;
    };
    for run in 0..out.len().div_ceil(RUN) {
        // The last run overlaps the one before it.
        let first = last.min(run * RUN);
        out[first..][..RUN].copy_from_slice(&run_of_sums::<RUN, PARTS>(&parts, first));
    }
}

#[inline(always)]
fn run_of_sums<const N: usize, const PARTS: usize>(
    parts: &[Terms; PARTS],
    first: usize,
) -> [f32; N] {
    let mut sums = [0.0; N];
    for &Terms { values, stride, taps } in parts {
        for tap in 0..taps.len() {
            let terms = &values[first + tap * stride..][..N];
            for index in 0..N {
                sums[index] = fma(taps[tap], terms[index], sums[index]);
            }
        }
    }
    sums
}
