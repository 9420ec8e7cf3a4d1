//! The vote that picks a pixel's direction in 2D.
//!
//! Its result is the step at which the lead was last taken. The GPU runs the four quarters of the
//! ring side by side: the four values that one round loads are then all that the round needs.

use super::tile::{Patch, Room, THREADS, Tiles, WARPS, copy_table, thread_position};
use crate::Pixel;
use core::ops::{Add, Range};
use cuda_std::{kernel, math::fma, memory::load_wide};

/// The words of a tile's row that each thread votes for, a warp's width apart.
pub const WORDS: usize = 2;

/// The pixels of a tile.
pub const TILE: [usize; 3] = [1, WARPS, 32 * WORDS];

/// The copy of a tile.
#[inline(always)]
pub fn patch(radius: usize) -> Patch {
    Patch::dense(TILE, 2, radius)
}

/// The offsets in a tile of the neighbours `k`, `k + q`, `k + 2q` and `k + 3q`, where `q` is a
/// quarter of their number. A table of them runs to `k = q + 1`, as kernels read one ahead.
pub type Round = [i32; 4];

/// A number that holds a pixel's value, and any total of votes.
pub trait Level: Copy + PartialOrd + Add<Output = Self> + Send + Sync {
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// The value of a neighbour outside the image.
    const MISSING: Self;

    /// `self`, less `amount` if `condition` holds.
    fn less_if(self, condition: bool, amount: Self) -> Self;
}

/// A GPU adds floats at twice the rate of integers.
impl Level for f32 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    const MISSING: Self = f32::NEG_INFINITY;

    #[inline(always)]
    fn less_if(self, condition: bool, amount: Self) -> Self {
        // Arithmetic in place of a choice, which would run at half the rate.
        fma(one_if(condition), -amount, self)
    }
}

/// For bytes.
impl Level for i16 {
    const ZERO: Self = 0;
    const ONE: Self = 1;
    const MISSING: Self = -1;

    #[inline(always)]
    fn less_if(self, condition: bool, amount: Self) -> Self {
        if condition { self - amount } else { self }
    }
}

#[inline(always)]
fn one_if<L: Level>(condition: bool) -> L {
    if condition { L::ONE } else { L::ZERO }
}

/// A neighbour, as the vote sees it.
#[derive(Clone, Copy, Debug)]
pub struct Voter<L> {
    value: L,
    /// 1 if it is brighter than the centre, or else 0.
    weight: L,
}

impl<L: Level> Voter<L> {
    /// The neighbour `value` of a pixel whose own value is `centre`.
    #[inline(always)]
    pub fn new(value: L, centre: L) -> Self {
        Self { value, weight: one_if(value > centre) }
    }

    /// The total after a step at which this neighbour leaves the near half and `entering` joins it.
    #[inline(always)]
    pub fn vote(self, entering: Self, total: L) -> L {
        (total + entering.weight)
            .less_if(self.value > entering.value, self.weight + entering.weight)
    }
}

/// A direction's standing.
#[derive(Clone, Copy, Debug)]
pub struct Standing<L, Step> {
    /// The total of the votes up to its step.
    pub total: L,
    /// The value of the neighbour in that direction, which breaks ties.
    pub value: L,
    /// The step.
    pub step: Step,
}

impl<L: Level, Step: Copy> Standing<L, Step> {
    /// The lead once `later` has challenged this one.
    #[inline(always)]
    pub fn or(self, later: Self) -> Self {
        let wins = later.total + one_if(later.value > self.value) > self.total;
        Self {
            total: if wins { later.total } else { self.total },
            value: if wins { later.value } else { self.value },
            step: if wins { later.step } else { self.step },
        }
    }
}

/// Takes `steps` two at a time, so that what one hands to the next changes registers uncopied.
#[inline(always)]
pub(super) fn in_pairs(steps: Range<u32>, mut take: impl FnMut(u32)) {
    let mut step = steps.start;
    while step + 1 < steps.end {
        take(step);
        take(step + 1);
        step += 2;
    }
    if step < steps.end {
        take(step);
    }
}

/// The winning step for each of the pixels whose neighbours `at` reads.
#[inline(always)]
fn winners(
    quarter: u32,
    mut next_round: impl FnMut() -> Round,
    at: impl Fn(i32) -> [f32; WORDS],
) -> [u32; WORDS] {
    let centres = at(0);
    let voters = |offset: i32| {
        let values = at(offset);
        core::array::from_fn::<_, WORDS, _>(|p| Voter::new(values[p], centres[p]))
    };
    let (mut leaving, mut offsets) = (next_round().map(voters), next_round());
    let mut totals = [[0.0; WORDS]; 4];
    let mut leads = [[Standing { total: f32::MIN, value: f32::MISSING, step: 0 }; WORDS]; 4];
    leads[0] = at(offsets[1]).map(|value| Standing { total: 0.0, value, step: 0 });
    in_pairs(
        0..quarter,
        #[inline(always)]
        |step| {
            let next = offsets.map(voters);
            offsets = next_round();
            for j in 0..4 {
                for p in 0..WORDS {
                    totals[j][p] = leaving[j][p].vote(next[(j + 2) % 4][p], totals[j][p]);
                    let value = next[(j + 1) % 4][p].value;
                    leads[j][p] = leads[j][p].or(Standing { total: totals[j][p], value, step });
                }
            }
            leaving = next;
        },
    );
    core::array::from_fn(|p| {
        let (mut lead, mut earlier) = (leads[0][p], 0.0);
        for j in 1..4 {
            earlier += totals[j - 1][p];
            let Standing { total, value, step } = leads[j][p];
            let (total, step) = (total + earlier, step + j as u32 * quarter);
            lead = lead.or(Standing { total, value, step });
        }
        lead.step
    })
}

/// Reads the entries of `rounds` one after another, once `room` is filled.
///
/// # Safety
/// The table is that of `quarter`, and if `SHARED` there is room for it after the copy.
#[inline(always)]
pub(super) unsafe fn in_turn<W: Copy + Default, const SHARED: bool>(
    room: &Room<W>,
    rounds: *const Round,
    quarter: u32,
) -> impl FnMut() -> Round + use<W, SHARED> {
    let mut next = if SHARED { room.end() } else { rounds.cast_mut() };
    // SAFETY: the caller vouches for the table, and a vote reads no more than it holds.
    unsafe {
        if SHARED {
            copy_table(rounds, next, quarter + 2);
        }
        move || {
            next = next.add(1);
            load_wide(next.sub(1))
        }
    }
}

/// Writes this thread's `winners`, which belong to the row `below` rows under its own.
///
/// # Safety
/// `steps` has the sides of the tiling.
#[inline(always)]
pub(super) unsafe fn store(steps: *mut u16, tiles: &Tiles, below: usize, winners: [u32; WORDS]) {
    let (origin, [row, lane]) = (tiles.place(), thread_position());
    for p in 0..WORDS {
        if let Some(index) = origin.index([0, row + below as i32, lane + 32 * p as i32]) {
            // SAFETY: the index is inside the array.
            unsafe { *steps.add(index) = winners[p] as u16 };
        }
    }
}

/// Writes each pixel's winning step.
///
/// # Safety
/// `image` and `steps` have the sides of the tiling, whose tile is [`TILE`]. `rounds` is the table
/// for the tiles' radius, and `quarter` its `q`. There is room as [`Tiles::room`] asks, and for
/// the table.
#[kernel(threads = THREADS, blocks = 3, each(T = [u16, f32], SHARED = [true, false]))]
pub unsafe fn sfego_vote<T: Pixel, const SHARED: bool>(
    image: *const T,
    steps: *mut u16,
    tiles: Tiles,
    rounds: *const Round,
    quarter: u32,
) {
    // SAFETY: indices are inside the image, and the table's offsets stay inside the margin.
    unsafe {
        let (room, [row, lane]) =
            (tiles.room::<f32, SHARED>(patch(tiles.radius as usize)), thread_position());
        let (origin, next_round) = (tiles.place(), in_turn::<_, SHARED>(&room, rounds, quarter));
        room.fill::<1, 3>(|offset| {
            origin.index(offset).map_or(f32::MISSING, |index| (*image.add(index)).to_f32())
        });
        store(steps, &tiles, 0, winners(quarter, next_round, room.reader([0, row, lane], 32)));
    }
}
