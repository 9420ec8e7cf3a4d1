//! The scores that beat all others near them.

use super::{
    THREADS,
    search::{flatten, unflatten, volume},
};
use crate::block::warp::{ballot, reduce, shuffle};
use cuda_std::{atomic::atomic_fetch_add_relaxed_u64_device, kernel, thread, warp};

/// What makes a peak in a score map.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Contest {
    /// The sides of one map.
    pub sides: [usize; 3],
    /// How far along each axis a peak must be the best. It is less than the side.
    pub reach: [usize; 3],
    /// The least score of a peak.
    pub threshold: f32,
}

/// A peak.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
pub struct Peak {
    /// Its index among the scores of all frames.
    pub index: usize,
    /// Its score.
    pub score: f64,
    /// From its place to the top of the parabola through it and its neighbours, on each axis.
    pub shift: [f64; 3],
}

/// One of several equal parts of a box: every `step`-th row and column from `start`.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    start: [usize; 2],
    step: [usize; 2],
}

impl Share {
    /// The whole box.
    pub const ALL: Self = Self { start: [0, 0], step: [1, 1] };
}

impl Contest {
    /// The radii to try in turn. Doubling finds a better score at a cost that depends on its
    /// distance, and few scores hold out to a large one, so the work stays in step with the map.
    #[inline(always)]
    pub fn radii(&self) -> impl Iterator<Item = usize> {
        let reach = self.reach[0].max(self.reach[1]).max(self.reach[2]);
        (0..(2 * reach).next_power_of_two().ilog2()).map(|power| 1 << power)
    }

    /// Whether score `index` loses to one in `share` of the box within `radius` of it.
    #[inline(always)]
    pub fn is_beaten(
        &self,
        score: impl Fn(usize) -> f32,
        index: usize,
        radius: usize,
        share: Share,
    ) -> bool {
        let (own, within) = (score(index), index % volume(self.sides));
        let at = unflatten(self.sides, within);
        let start = |axis: usize| at[axis].saturating_sub(radius.min(self.reach[axis]));
        let end = |axis: usize| (at[axis] + radius.min(self.reach[axis]) + 1).min(self.sides[axis]);
        let mut beaten = false;
        for z in start(0)..end(0) {
            let mut y = start(1) + share.start[0];
            while y < end(1) {
                let row = index - within + flatten(self.sides, [z, y, 0]);
                let mut other = row + start(2) + share.start[1];
                while other < row + end(2) {
                    let rival = score(other);
                    beaten |= (rival > own) | ((rival == own) & (other < index));
                    other += share.step[1];
                }
                y += share.step[0];
            }
        }
        beaten
    }

    /// Describes the peak at `index`.
    #[inline(always)]
    pub fn peak(&self, score: impl Fn(usize) -> f32, index: usize) -> Peak {
        let at = unflatten(self.sides, index % volume(self.sides));
        let strides = [self.sides[1] * self.sides[2], self.sides[2], 1];
        let shift = core::array::from_fn(|axis| {
            if at[axis] == 0 || at[axis] + 1 == self.sides[axis] {
                return 0.0;
            }
            let [before, own, after] = [index - strides[axis], index, index + strides[axis]]
                .map(|at| f64::from(score(at)));
            let curvature = before - 2.0 * own + after;
            if curvature < 0.0 {
                ((before - after) / (2.0 * curvature)).clamp(-0.5, 0.5)
            } else {
                0.0
            }
        });
        Peak { index, score: score(index).into(), shift }
    }
}

/// The scores that a thread of [`find_peaks`] looks at.
pub const PEAK_ITEMS: usize = 8;

/// Counts the peaks of `count` scores in `found`, and lists up to `capacity` of them in any order.
///
/// Each thread tries its own scores against their neighbours. The warp then takes the survivors in turn.
///
/// # Safety
/// `scores` holds `count` scores, in whole maps. `peaks` has room for `capacity`, and `found` is 0.
#[kernel(threads = THREADS, blocks = 3)]
pub unsafe fn find_peaks(
    scores: *const f32,
    count: usize,
    contest: Contest,
    peaks: *mut Peak,
    capacity: usize,
    found: *mut u64,
) {
    let lane = warp::lane_id() as usize;
    let index = |item: usize| {
        (thread::block_idx_x() as usize * PEAK_ITEMS + item) * THREADS
            + thread::thread_idx_x() as usize
    };
    // SAFETY: boxes are cut to their map, and the loops round the votes depend only on votes.
    unsafe {
        let score = |index| *scores.add(index);
        let mut high = 0;
        for item in 0..PEAK_ITEMS {
            high |= u32::from(
                (score(index(item).min(count - 1)) >= contest.threshold) & (index(item) < count),
            ) << item;
        }
        let mut items = reduce(high, |a, b| a | b);
        while items != 0 {
            let item = items.trailing_zeros() as usize;
            items &= items - 1;
            let index = index(item);
            let alive = high >> item & 1 == 1 && !contest.is_beaten(score, index, 1, Share::ALL);
            let mut winners = ballot(alive);
            let share = Share { start: [lane / 8, lane % 8], step: [4, 8] };
            for radius in contest.radii().skip(1) {
                let mut waiting = winners;
                while waiting != 0 {
                    let owner = waiting.trailing_zeros();
                    waiting &= waiting - 1;
                    let beaten =
                        contest.is_beaten(score, index - lane + owner as usize, radius, share);
                    winners ^= u32::from(ballot(beaten) != 0) << owner;
                }
            }
            if winners == 0 {
                continue;
            }
            let first = if lane == 0 {
                atomic_fetch_add_relaxed_u64_device(found, winners.count_ones().into())
            } else {
                0
            };
            let first = shuffle(first, 0) as usize;
            let slot = first + (winners & ((1 << lane) - 1)).count_ones() as usize;
            if winners >> lane & 1 == 1 && slot < capacity {
                peaks.add(slot).write(contest.peak(score, index));
            }
        }
    }
}
