//! A warp's products of its windows with the template.
//!
//! The right operand of a product is 128 bytes of each of two tile rows, a word a lane. Going down
//! the template, the operand that served one row of windows serves the row above next, so a step
//! loads one operand of each kind for `ROWS` products.

use super::{
    Fragment, Layout, Levels, Sum,
    layout::{CHUNK, THREADS, Tile},
};
use cuda_std::{
    bits::opaque,
    memory::load_kept,
    mma::mma_m16n8k32_u8,
    thread,
    warp::{self, WARP_SIZE},
};

/// Writes a body out for each pair of turns of a ring of up to 14 registers, which cannot be indexed.
/// As a loop it is too long for the compiler to unroll.
macro_rules! each_pair {
    ($first:ident < $count:ident => $body:block) => {
        const { assert!($count <= 14 && $count.is_multiple_of(2)) };
        each_pair!($first, $count, $body, 0 2 4 6 8 10 12)
    };
    ($first:ident, $count:ident, $body:block, $($value:literal)*) => {{$(
        let $first: usize = $value;
        if $first < $count $body
    )*}};
}

/// Reads the first fragments into this multiprocessor's cache, if there are so few blocks that each
/// step would otherwise wait for its own. No prefetch instruction reaches that cache.
///
/// # Safety
/// `fragments` is the channel's, and the prefix sums are not in use before the next barrier.
#[inline(always)]
pub unsafe fn warm<T: Levels>(tile: &Tile<T>, fragments: *const Fragment) {
    const FEW_BLOCKS: u32 = 1024;
    const SECTORS_A_THREAD: usize = 8;
    if tile.layout.blocks <= FEW_BLOCKS {
        let (thread, last) = (thread::thread_idx_x() as usize, tile.layout.fragments() - 1);
        // SAFETY: the indices are the channel's. The store, to an entry of the thread's own that no
        // reduction borrows, only keeps the loads from being dropped.
        unsafe {
            let word = |turn: usize| (*fragments.add((2 * (turn * THREADS + thread)).min(last)))[0];
            *tile.prefixes(3).cast::<u32>().add(thread) =
                (0..SECTORS_A_THREAD).fold(0, |all, turn| all ^ word(turn));
        }
    }
}

/// The sums of level times level, for `ROWS` rows of windows from `first_row`, without the
/// template's `dropped` low digits.
///
/// # Safety
/// All lanes make the call, after the tile is loaded. `fragments` is the channel's.
#[inline(always)]
pub unsafe fn correlate<T: Levels, P: Sum, const ROWS: usize>(
    tile: &Tile<T>,
    first_row: u32,
    fragments: *const Fragment,
    dropped: u32,
) -> [[P; 4]; ROWS] {
    let layout = &tile.layout;
    // Sums of 32 bits have room for one pair of digits only.
    let (first_digit, template_digits) =
        if size_of::<P>() == 4 { (0, 1) } else { (dropped, layout.template_digits) };
    let image_digits = if T::DIGITS > 1 { opaque(T::DIGITS as u32) } else { 1 };
    let mut totals = [[P::default(); 4]; ROWS];
    // The template's digit changes last, so that its fragments are still cached when they come again.
    for template_digit in (first_digit..template_digits).rev() {
        totals = totals.map(|row| row.map(|total| P::narrow(total.into() << 8)));
        let first = template_digit * layout.chunks * layout.steps * WARP_SIZE;
        for digit in 0..image_digits {
            let plane = tile.row(digit as usize, first_row);
            // SAFETY: the caller's conditions.
            let sums =
                unsafe { correlate_digits::<ROWS>(layout, plane, fragments.add(first as usize)) };
            totals = core::array::from_fn(|row| {
                core::array::from_fn(|k| {
                    totals[row][k].add_product(sums[row][k] as i32, 1 << (8 * digit))
                })
            });
        }
    }
    totals
}

/// [`correlate`] for one digit of each.
///
/// # Safety
/// As there; `plane` is the warp's first row.
#[inline(always)]
unsafe fn correlate_digits<const ROWS: usize>(
    layout: &Layout,
    plane: *const u8,
    fragments: *const Fragment,
) -> [[u32; 4]; ROWS] {
    let (lane, pitch) = (warp::lane_id() as usize, layout.pitch as usize);
    let lower = layout.steps as usize * pitch;
    let mut sums = [[0; 4]; ROWS];
    // SAFETY: the plane has the rows and columns of every step, and a spare fragment follows the last.
    // The loops' bounds are the same for all lanes.
    unsafe {
        for chunk in 0..layout.chunks {
            let fragments = fragments.add((chunk * layout.steps * WARP_SIZE) as usize + lane);
            let band = |step: u32, later: usize| {
                load_kept(
                    fragments.add((step * WARP_SIZE) as usize).add(later * WARP_SIZE as usize),
                )
            };
            let mut bands = [band(0, 0), [0; 4]];
            let mut row = plane.add((CHUNK * chunk) as usize + 4 * lane);
            let mut ring = [(0, 0); ROWS];
            let mut next_operand = || {
                let operand = (row.cast::<u32>().read(), row.add(lower).cast::<u32>().read());
                row = row.wrapping_add(pitch);
                operand
            };
            for slot in 0..ROWS - 1 {
                ring[slot] = next_operand();
            }
            // Turns past the last step are skipped, in pairs so that it takes a jump. Given a way out
            // of the round, the assembler would move each load down to its first use.
            let mut step = 0;
            while step < layout.steps {
                let is_due = |turn: usize| opaque(step + turn as u32) < layout.steps;
                each_pair!(first < ROWS => {
                    if first == 0 || is_due(first) {
                        for turn in first..first + 2 {
                            if turn == first || is_due(turn) {
                                bands[(turn + 1) % 2] = band(step, turn + 1);
                                ring[(turn + ROWS - 1) % ROWS] = next_operand();
                                multiply(&mut sums, bands[turn % 2], &ring, turn);
                            }
                        }
                    }
                });
                step += ROWS as u32;
            }
        }
    }
    sums
}

/// Adds the product of `band` with each row's operand. The first row's is at `turn` in the ring.
///
/// # Safety
/// All lanes make the call.
#[inline(always)]
unsafe fn multiply<const ROWS: usize>(
    sums: &mut [[u32; 4]; ROWS],
    band: Fragment,
    ring: &[(u32, u32); ROWS],
    turn: usize,
) {
    for row in 0..ROWS {
        // SAFETY: the caller's condition is the product's.
        sums[row] = unsafe { mma_m16n8k32_u8(band, ring[(turn + row) % ROWS].into(), sums[row]) };
    }
}
