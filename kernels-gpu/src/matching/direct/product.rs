//! A warp's products of its windows with the template.
//!
//! The right operand of a product is 128 bytes of each of two tile rows, a word a lane. Going down
//! the template, the operand that served one row of windows serves the row above next, so a step
//! loads one operand of each kind for `ROWS` products.

use super::{
    Fragment, Layout, Levels, Sum,
    layout::{CHUNK, Tile},
};
use cuda_std::{
    memory::load_wide,
    mma::mma_m16n8k32_u8,
    warp::{self, WARP_SIZE},
};

/// Writes a body out for each turn of a ring of up to 16 registers, which cannot be indexed. As a
/// loop it is too long for the compiler to unroll.
macro_rules! each_turn {
    ($turn:ident < $count:ident => $body:block) => {
        const { assert!($count <= 16) };
        each_turn!($turn, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($turn:ident, $count:ident, $body:block, $($value:literal)*) => {{$(
        let $turn: usize = $value;
        if $turn < $count $body
    )*}};
}

/// The sums of level times level, for `ROWS` rows of windows from `first_row`.
///
/// # Safety
/// All lanes make the call, after the tile is loaded. `fragments` is the channel's.
#[inline(always)]
pub unsafe fn correlate<T: Levels, P: Sum, const ROWS: usize>(
    tile: &Tile<T>,
    first_row: u32,
    fragments: *const Fragment,
) -> [[P; 4]; ROWS] {
    let layout = &tile.layout;
    // Sums of 32 bits have room for one pair of digits only.
    let template_digits = if size_of::<P>() == 4 { 1 } else { layout.template_digits };
    let mut totals = [[P::default(); 4]; ROWS];
    for pair in 0..T::DIGITS as u32 * template_digits {
        let (image_digit, template_digit) = (pair % T::DIGITS as u32, pair / T::DIGITS as u32);
        let plane = tile.row(image_digit as usize, first_row);
        let first = template_digit * layout.chunks * layout.steps * WARP_SIZE;
        // SAFETY: the caller's conditions.
        let sums =
            unsafe { correlate_digits::<ROWS>(layout, plane, fragments.add(first as usize)) };
        let weight = 1 << (8 * (image_digit + template_digit));
        totals = core::array::from_fn(|row| {
            core::array::from_fn(|k| totals[row][k] + P::narrow(u64::from(sums[row][k]) * weight))
        });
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
        let mut fragment = fragments.add(lane);
        let mut ahead = load_wide(fragment);
        for chunk in 0..layout.chunks {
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
            let mut steps = layout.steps;
            'chunk: loop {
                each_turn!(turn < ROWS => {
                    let band = ahead;
                    fragment = fragment.add(WARP_SIZE as usize);
                    ahead = load_wide(fragment);
                    ring[(turn + ROWS - 1) % ROWS] = next_operand();
                    for row in 0..ROWS {
                        sums[row] = mma_m16n8k32_u8(band, ring[(turn + row) % ROWS].into(), sums[row]);
                    }
                    steps -= 1;
                    if steps == 0 {
                        break 'chunk;
                    }
                });
            }
        }
    }
    sums
}
