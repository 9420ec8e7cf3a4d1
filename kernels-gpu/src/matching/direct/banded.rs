//! The kernel for bytes in 2D with a very wide template, or under a mask of zeros and ones. The
//! tensor cores make the window sums, which fit 32 bits.

use super::{
    Fragment, Layout, Summary,
    bands::BandSums,
    layout::{Needs, SQUARED_PLANES, THREADS, Tile},
    load::{Source, in_flight, load_squares},
    outlet::Outlet,
    product,
};
use crate::matching::{search::Search, term::Terms};
use core::array::from_fn;
use cuda_std::{bits::opaque, kernel};

/// The rows of windows that a warp scores.
const ROWS: usize = 6;

/// The fragments that a lane holds.
const BANDS: usize = 4;

/// The layout for [`match_banded`], under a mask with so many `ones` if any.
pub fn banded_layout(search: &Search, ones: Option<u64>) -> Option<Layout> {
    let plain = Needs::plain(search, 1, ROWS);
    let (weight_digits, weight) = (ones.is_some().into(), ones.unwrap_or(plain.weight));
    Layout::new(search, Needs { planes: SQUARED_PLANES, weight_digits, weight, ..plain })
        .filter(|layout| layout.depth == 1)
}

/// The sums and the sums of squares under the mask, of a lane's windows.
///
/// # Safety
/// All lanes make the call. The tile is loaded with squares, and `fragments` is its channel's.
#[inline(always)]
unsafe fn masked_sums(tile: &Tile<u8>, fragments: *const Fragment) -> [[[u32; 2]; 4]; ROWS] {
    let ones = fragments.wrapping_add(tile.layout.first_fragment(0, 1));
    let (mut sums, mut squares) = ([[0; 4]; ROWS], [[0; 4]; ROWS]);
    // One loop takes the squares' high digits, their low ones and then the bytes, which saves code.
    let mut plane = SQUARED_PLANES as u32;
    while opaque(plane) > 0 {
        plane -= 1;
        let carry = if plane == 1 { 256 } else { 0 };
        (squares, sums) = (sums, from_fn(|row| sums[row].map(|sum| sum * carry)));
        let start = tile.offset(plane as usize, tile.first_row);
        // SAFETY: the caller's conditions.
        unsafe {
            product::correlate_digits::<u8, ROWS, BANDS, false>(tile, start, ones, &mut sums)
        };
    }
    from_fn(|row| from_fn(|k| [sums[row][k], squares[row][k]]))
}

/// Scores a tile of windows in one channel.
///
/// # Safety
/// `image` and `terms` have the sizes of `search`. `layout` is its [`banded_layout`], and gives the
/// launch its blocks and shared memory. The other arrays come from
/// [`prepare_template`](super::prepare_template).
#[kernel(threads = THREADS, blocks = if cuda_std::ARCH < 80 { 2 } else { 4 }, arch = [80])]
pub unsafe fn match_banded(
    image: *const u8,
    search: Search,
    layout: Layout,
    fragments: *const Fragment,
    summaries: *const Summary,
    terms: Terms,
) {
    let layout = layout.flat();
    let (tile, channel) = (Tile::new(layout), layout.channel());
    // SAFETY: the caller vouches for the sizes, and only whole warps leave, after the barrier.
    unsafe {
        let fragments = fragments.add(channel * layout.fragments());
        product::warm(&tile, fragments);
        load_squares::<{ in_flight(8) }>(&Source::new(image, &search, &layout, channel), &tile);
        let mut outlet = Outlet::new(terms, &search, &tile, channel);
        if !outlet.has_rows() {
            return;
        }
        let mut products =
            product::correlate::<u8, u32, ROWS, BANDS, false>(&tile, tile.first_row, fragments, 0);
        if layout.weight_digits > 0 {
            let (windows, summary) = (masked_sums(&tile, fragments), *summaries.add(channel));
            let moments: [_; ROWS] = from_fn(|row| {
                from_fn(|k| summary.moments(&layout, products[row][k], windows[row][k]))
            });
            outlet.write_rows(moments, |window| summary.exact_term(&layout, window));
        } else {
            let (mut sums, summary) = (BandSums::start(&tile), *summaries.add(channel));
            while outlet.has_rows() {
                let windows = sums.next_row();
                let moments = from_fn(|k| summary.moments(&layout, products[0][k], windows[k]));
                outlet.write(moments.map(|window| summary.exact_term(&layout, window)));
                // The products move up in their registers. A loop body for each row would cost code.
                products = from_fn(|row| products[(row + 1) % ROWS]);
            }
        }
    }
}
