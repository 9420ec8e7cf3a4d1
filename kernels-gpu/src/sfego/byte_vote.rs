//! The vote of [`vote`](super::vote) for bytes, with two pixels in every word.
//!
//! A byte becomes a half-precision float that rises with it by 3% a level or more. Three
//! multiply-adds then find the vote of both pixels, and a direction's standing is one integer key,
//! so that taking the lead is one `max`:
//!
//! | Bits of a key | Meaning |
//! |---|---|
//! | 16 to 31 | the total of the votes, plus one for each step of this stretch |
//! | 6 to 15 | the neighbour in that direction |
//! | 0 to 5 | the steps since it took the lead, so that the earliest wins a tie |

use super::{
    tile::{THREADS, Tiles, WARPS, thread_position},
    vote::{self, Round, WORDS},
};
use cuda_std::{
    bits::byte_perm,
    half::{fma_f16x2, fma_relu_f16x2, fma_saturate_f16x2, neg_f16x2},
    kernel,
};

/// The pixels of a tile. A word holds one of its upper half and the one [`WARPS`] rows below it.
pub const TILE: [usize; 3] = [1, 2 * WARPS, 32 * WORDS];

/// The most steps that the age in a key can count.
const STRETCH: u32 = 63;

/// What a step adds to the key of a lead.
const AGEING: i32 = 1 << 16 | 1;

/// A half-precision constant in both halves of a word.
const fn both(bits: u32) -> u32 {
    bits << 16 | bits
}

/// The float for a byte, from 1/2 to nearly 2^15. A missing neighbour is 0.
#[inline(always)]
fn level(byte: u8) -> u32 {
    0x3800 + (u32::from(byte) << 6)
}

/// `totals` plus the step's vote plus 1. The other two are excesses over the centre, or else 0.
#[inline(always)]
fn add_vote(totals: u32, leaving: u32, entering: u32) -> u32 {
    const ONE_AND_A_128TH: u32 = both(0x3c08);
    const TWO_TO_THE_15: u32 = both(0x7800);
    const A_HALF: u32 = both(0x3800);
    // The smallest floats count as integers do.
    const TWO_UNITS: u32 = both(2);
    // The raise is less than a level, so it decides only ties, and not those between zeros.
    let margin = fma_f16x2(entering, ONE_AND_A_128TH, neg_f16x2(leaving));
    fma_f16x2(fma_saturate_f16x2(margin, TWO_TO_THE_15, A_HALF), TWO_UNITS, totals)
}

/// The keys of a word's two pixels.
#[inline(always)]
fn keys(totals: u32, levels: u32) -> [i32; 2] {
    [byte_perm(levels, totals, 0x5410) as i32, byte_perm(levels, totals, 0x7632) as i32]
}

/// A word's two halves.
#[inline(always)]
fn halves(word: u32) -> [i32; 2] {
    [(word & 0xffff) as i32, (word >> 16) as i32]
}

/// The winning step for both pixels of each word whose neighbours `at` reads.
#[inline(always)]
fn winners(
    quarter: u32,
    mut next_round: impl FnMut() -> Round,
    at: impl Fn(i32) -> [u32; WORDS],
) -> [[u32; WORDS]; 2] {
    const ONE: u32 = both(0x3c00);
    let centres = at(0);
    let excesses = |levels: [u32; WORDS]| {
        core::array::from_fn::<_, WORDS, _>(|p| {
            fma_relu_f16x2(levels[p], ONE, neg_f16x2(centres[p]))
        })
    };
    let (mut leaving, mut offsets) =
        (next_round().map(|offset| excesses(at(offset))), next_round());
    // Between stretches, a lead's total is counted from its quarter's latest total.
    let mut leads = [[[-2 * AGEING; 2]; WORDS]; 4];
    leads[0] = at(offsets[1]).map(|levels| keys(0, levels));
    let (mut steps, mut totals) = ([[[0; 2]; WORDS]; 4], [[0; WORDS]; 4]);
    let mut start = 0;
    while start < quarter {
        let end = quarter.min(start + STRETCH);
        let mut recent = [[0; WORDS]; 4];
        vote::in_pairs(
            start..end,
            #[inline(always)]
            |_| {
                let levels = offsets.map(&at);
                let next = levels.map(excesses);
                offsets = next_round();
                for j in 0..4 {
                    for p in 0..WORDS {
                        recent[j][p] = add_vote(recent[j][p], leaving[j][p], next[(j + 2) % 4][p]);
                        let challengers = keys(recent[j][p], levels[(j + 1) % 4][p]);
                        for half in 0..2 {
                            leads[j][p][half] = challengers[half].max(leads[j][p][half] + AGEING);
                        }
                    }
                }
                leaving = next;
            },
        );
        for j in 0..4 {
            for p in 0..WORDS {
                totals[j][p] += recent[j][p];
                for half in 0..2 {
                    let age = leads[j][p][half] as u32 & STRETCH;
                    if age < end - start {
                        steps[j][p][half] = end - 1 - age;
                    }
                    leads[j][p][half] -= halves(recent[j][p])[half] << 16 | age as i32;
                }
            }
        }
        start = end;
    }
    let winner = |half: usize, p: usize| {
        let (mut lead, mut step) = (leads[0][p][half], steps[0][p][half]);
        for j in 1..4 {
            lead -= (halves(totals[j][p])[half] - quarter as i32) << 16;
            if leads[j][p][half] > lead {
                (lead, step) = (leads[j][p][half], steps[j][p][half] + j as u32 * quarter);
            }
        }
        step
    };
    [core::array::from_fn(|p| winner(0, p)), core::array::from_fn(|p| winner(1, p))]
}

/// Writes each pixel's winning step.
///
/// # Safety
/// As for [`vote::sfego_vote`], whose tile gives the size of the copy, but the tiling's is [`TILE`].
#[kernel(threads = THREADS, blocks = if SHARED { 3 } else { 2 }, arch = [80], each(SHARED = [true, false]))]
pub unsafe fn sfego_byte_vote<const SHARED: bool>(
    image: *const u8,
    steps: *mut u16,
    tiles: Tiles,
    rounds: *const Round,
    quarter: u32,
) {
    // SAFETY: indices are inside the image, and the table's offsets stay inside the margin.
    unsafe {
        let room = tiles.room::<u32, SHARED>(vote::patch(tiles.radius as usize));
        let (origin, [row, lane]) = (tiles.place(), thread_position());
        let next_round = vote::in_turn::<_, SHARED>(&room, rounds, quarter);
        room.fill::<1, 3>(|[z, y, x]| {
            let half = |y| origin.index([z, y, x]).map_or(0, |index| level(*image.add(index)));
            half(y + WARPS as i32) << 16 | half(y)
        });
        let [upper, lower] = winners(quarter, next_round, room.reader([0, row, lane], 32));
        vote::store(steps, &tiles, 0, upper);
        vote::store(steps, &tiles, WARPS, lower);
    }
}
