//! A warp's products of its windows with the template.
//!
//! The right operand of a product is 128 bytes of each of two tile rows, a word a lane. Going down
//! the template, the operand that served one row of windows serves the row above next, so a step
//! loads one operand of each kind for `ROWS` products. Right operands come two steps at a time.
//!
//! A template up to 9 wide would leave half of those products empty. A *slim* product takes only 8
//! shifts, but for two rows of windows, and a second takes the other 8 from further along the rows.

use super::{
    Fragment, Levels, Sum,
    layout::{CHUNK, MOST_BANDS, THREADS, Tile},
};
use crate::block::{unrolled, warp::ballot};
use cuda_std::{
    bits::opaque,
    memory::load_kept,
    mma::mma_m16n8k32_u8,
    thread,
    warp::{self, WARP_SIZE},
};

/// The most right operands that a lane holds: one for each row, and the next two.
const MOST_OPERANDS: usize = 16;

/// Reads the first fragments into this multiprocessor's cache, if there are so few blocks that each
/// step would otherwise wait for its own. No prefetch instruction reaches that cache.
///
/// # Safety
/// All lanes make the call. `fragments` is the channel's, and the tile is not read before the next barrier.
#[inline(always)]
pub unsafe fn warm<T>(tile: &Tile<T>, fragments: *const Fragment) {
    const FEW_BLOCKS: u32 = 1024;
    const SECTORS_A_THREAD: usize = 8;
    if tile.layout.blocks <= FEW_BLOCKS {
        let (thread, last) = (thread::thread_idx_x() as usize, tile.layout.fragments() - 1);
        // SAFETY: the indices are the channel's. The store, to a word of the warp's own, only
        // keeps the loads from being dropped.
        unsafe {
            let word = |turn: usize| (*fragments.add((2 * (turn * THREADS + thread)).min(last)))[0];
            let any = ballot((0..SECTORS_A_THREAD).fold(0, |all, turn| all ^ word(turn)) == 1);
            if warp::lane_id() == 0 {
                *tile.spare() = any;
            }
        }
    }
}

/// The sums of level times level, for `ROWS` rows of windows from `first_row`, without the
/// template's `dropped` low digits. A lane holds `BANDS` fragments, so reads one fewer ahead.
///
/// # Safety
/// All lanes make the call, after the tile is loaded. `fragments` is the channel's.
#[inline(always)]
pub unsafe fn correlate<
    T: Levels,
    P: Sum,
    const ROWS: usize,
    const BANDS: usize,
    const IS_SLIM: bool,
>(
    tile: &Tile<T>,
    first_row: u32,
    fragments: *const Fragment,
    dropped: u32,
) -> [[P; 4]; ROWS] {
    let layout = &tile.layout;
    // Sums of 32 bits have room for one pair of digits only.
    let (dropped, template_digits) =
        if size_of::<P>() == 4 { (0, 1) } else { (dropped, layout.template_digits - dropped) };
    let mut totals = [[P::default(); 4]; ROWS];
    // Pairs of digits with the same place value share their sums.
    let mut place = T::DIGITS as u32 + template_digits - 1;
    while place > 0 {
        place -= 1;
        let (mut sums, mut digit) = ([[0; 4]; ROWS], place.saturating_sub(T::DIGITS as u32 - 1));
        loop {
            layout.each_slice(
                #[inline(always)]
                |slice| {
                    let plane = tile.offset(
                        (tile.first_slice as usize + slice) * T::DIGITS + (place - digit) as usize,
                        first_row,
                    );
                    let fragments =
                        fragments.wrapping_add(layout.first_fragment(slice, dropped + digit));
                    // SAFETY: the caller's conditions.
                    unsafe {
                        correlate_digits::<T, ROWS, BANDS, IS_SLIM>(
                            tile, plane, fragments, &mut sums,
                        )
                    };
                },
            );
            digit += 1;
            if T::DIGITS == 1 || opaque(digit) >= template_digits.min(place + 1) {
                break;
            }
        }
        for row in 0..ROWS {
            for k in 0..4 {
                let sum = if IS_SLIM {
                    sums[row / 2 * 2 + k / 2][row % 2 * 2 + k % 2]
                } else {
                    sums[row][k]
                };
                totals[row][k] = P::narrow((totals[row][k].into() << 8) + u64::from(sum));
            }
        }
    }
    totals
}

/// Adds the products of one digit of each kind to `sums`.
///
/// # Safety
/// As for [`correlate`]; `plane` is the offset of the first row.
#[inline(always)]
pub unsafe fn correlate_digits<T, const ROWS: usize, const BANDS: usize, const IS_SLIM: bool>(
    tile: &Tile<T>,
    plane: u32,
    fragments: *const Fragment,
    sums: &mut [[u32; 4]; ROWS],
) {
    // Registers cannot be indexed, so a round takes as many turns as its rings take to come round.
    // Old cards take four instructions for a product, so they get less code and move the rings on.
    let (slots, turns_a_step) = (ROWS + 2, if IS_SLIM { 2 } else { 1 });
    let round = if cuda_std::ARCH < 80 { 2 } else { slots };
    const {
        assert!(ROWS + 2 <= MOST_OPERANDS && BANDS <= MOST_BANDS);
        assert!(ROWS.is_multiple_of(2) && (ROWS + 2).is_multiple_of(BANDS << IS_SLIM as u32));
    }
    let (lane, layout, stride) = (warp::lane_id(), &tile.layout, tile.layout.stride);
    let own = match IS_SLIM {
        true => 4 * lane,
        false => lane % 8 * CHUNK + (lane / 8 % 2 * layout.steps + lane / 16) * stride,
    };
    // SAFETY: the plane has the rows and columns of every step, and spare rows and fragments follow
    // the last. The loops' bounds are the same for all lanes.
    unsafe {
        let mut chunk = 0;
        while opaque(chunk) < layout.chunks {
            let mut fragments = fragments.add((chunk * layout.steps * WARP_SIZE + lane) as usize);
            let band =
                |first: *const Fragment, step| load_kept(first.add(step * WARP_SIZE as usize));
            let (mut bands, mut ring) = ([[0; 4]; BANDS], [[0; 2]; MOST_OPERANDS]);
            let mut rows = plane + CHUNK * chunk + own;
            let mut read_pair = |ring: &mut [[u32; 2]; MOST_OPERANDS], slot: usize| {
                [ring[slot], ring[slot + 1]] =
                    if IS_SLIM { tile.slim_operands(rows) } else { tile.operands(rows) };
                rows += 2 * stride;
            };
            (0..BANDS - 1).for_each(|step| bands[step] = band(fragments, step));
            (0..ROWS / 2).for_each(|pair| read_pair(&mut ring, 2 * pair));
            // Turns past the last step are skipped, in pairs so that it takes a jump. Given a way out
            // of the round, the assembler would move each load down to its first use.
            let mut left = layout.steps as i32;
            while left > 0 {
                let is_due =
                    |turn: usize| turn == 0 || opaque(left as u32) > (turn / turns_a_step) as u32;
                unrolled(
                    round / 2,
                    #[inline(always)]
                    |pair| {
                        if !is_due(2 * pair) {
                            return;
                        }
                        read_pair(&mut ring, (2 * pair + ROWS) % slots);
                        for turn in 2 * pair..2 * pair + 2 {
                            if turn == 2 * pair || !IS_SLIM && is_due(turn) {
                                let step = turn / turns_a_step;
                                bands[(step + BANDS - 1) % BANDS] =
                                    band(fragments, step + BANDS - 1);
                                for row in 0..ROWS {
                                    let operand = ring[(turn + row) % slots];
                                    sums[row] =
                                        mma_m16n8k32_u8(bands[step % BANDS], operand, sums[row]);
                                }
                            }
                        }
                    },
                );
                let steps = round / turns_a_step;
                ring = core::array::from_fn(|slot| ring[(slot + round) % slots]);
                bands = core::array::from_fn(|slot| bands[(slot + steps) % BANDS]);
                (left, fragments) =
                    (left - steps as i32, fragments.wrapping_add(steps * WARP_SIZE as usize));
            }
            chunk += 1;
            if IS_SLIM {
                break;
            }
        }
    }
}
