//! The kernel for bytes under a mask of whole weights, or with a very wide template in 3D.
//!
//! It correlates the pixels with the weighted template, and the pixels and their squares with the
//! weights. A volume is a sum of such correlations, one for each slice of the template.

use super::{
    Fragment, Layout, Sum, Summary,
    layout::{Needs, SQUARED_PLANES, THREADS, Tile},
    load::{Source, in_flight, load_squares},
    outlet::Outlet,
    product,
};
use crate::matching::{search::Search, term::Terms};
use core::array::from_fn;
use cuda_std::{bits::opaque, kernel};

/// The rows of windows that a warp multiplies at once. Each window has three sums of 64 bits.
const ROWS: usize = 6;

/// Weights that add up to less than this leave every sum exact as an `f64`.
const WEIGHT_LIMIT: u64 = 1 << 37;

/// The layout for weights up to `greatest`, below 2^24, that add up to `total`. A warp multiplies
/// `turns` times.
pub fn weighted_layout(search: &Search, greatest: u32, total: u64, turns: usize) -> Option<Layout> {
    let digits = |most: u32| most.ilog2() as usize / 8 + 1;
    let needs = Needs {
        planes: SQUARED_PLANES,
        weight_digits: digits(greatest),
        weight: total,
        ..Needs::plain(search, digits(255 * greatest), turns * ROWS)
    };
    Layout::new(search, needs).filter(|_| total < WEIGHT_LIMIT)
}

/// The weighted sums of a lane's windows.
#[derive(Default)]
struct Totals {
    products: [[u64; 4]; ROWS],
    levels: [[u64; 4]; ROWS],
    squares: [[u64; 4]; ROWS],
}

/// Adds `sums` that count in units of `digit`, at most 3.
#[inline(always)]
fn add_digit(totals: &mut [[u64; 4]; ROWS], sums: &[[u32; 4]; ROWS], digit: u32) {
    for row in 0..ROWS {
        for k in 0..4 {
            totals[row][k] = totals[row][k].add_product(sums[row][k] as i32, 1 << (8 * digit));
        }
    }
}

impl Totals {
    /// The totals of the tile's windows from `row` down.
    ///
    /// # Safety
    /// All lanes make the call. The tile is loaded with squares, and `fragments` is its channel's.
    #[inline(always)]
    unsafe fn new(tile: &Tile<u8>, row: u32, fragments: *const Fragment) -> Self {
        let (layout, mut totals) = (&tile.layout, Self::default());
        for digit in 0..layout.template_digits + layout.weight_digits {
            let weight_digit = digit.checked_sub(layout.template_digits);
            let planes = opaque(if weight_digit.is_some() { SQUARED_PLANES as u32 } else { 1 });
            for plane in 0..planes {
                let mut sums = [[0; 4]; ROWS];
                layout.each_slice(
                    #[inline(always)]
                    |slice| {
                        let start = tile.offset(
                            (tile.first_slice as usize + slice) * SQUARED_PLANES + plane as usize,
                            row,
                        );
                        let fragments = fragments.wrapping_add(layout.first_fragment(slice, digit));
                        // SAFETY: the caller's conditions.
                        unsafe {
                            product::correlate_digits::<u8, ROWS, 4, false>(
                                tile, start, fragments, &mut sums,
                            )
                        };
                    },
                );
                match (weight_digit, plane) {
                    (None, _) => add_digit(&mut totals.products, &sums, digit),
                    (Some(digit), 0) => add_digit(&mut totals.levels, &sums, digit),
                    (Some(digit), _) => add_digit(&mut totals.squares, &sums, digit + plane - 1),
                }
            }
        }
        totals
    }
}

/// Scores a tile of windows in one channel and one slice of the map.
///
/// # Safety
/// `image` and `terms` have the sizes of `search`. `layout` is its [`weighted_layout`], and gives the
/// launch its blocks and shared memory. The other arrays come from
/// [`prepare_template`](super::prepare_template).
#[kernel(threads = THREADS, blocks = 2, arch = [80])]
pub unsafe fn match_weighted(
    image: *const u8,
    search: Search,
    layout: Layout,
    fragments: *const Fragment,
    summaries: *const Summary,
    terms: Terms,
) {
    let (tile, channel) = (Tile::new(layout), layout.channel());
    // SAFETY: the caller vouches for the sizes, and only whole warps leave, after the barrier.
    unsafe {
        let fragments = fragments.add(channel * layout.fragments());
        product::warm(&tile, fragments);
        load_squares::<{ in_flight(11) }>(&Source::new(image, &search, &layout, channel), &tile);
        let (mut outlet, mut first) = (Outlet::new(terms, &search, &tile, channel), tile.first_row);
        while outlet.has_rows() {
            let (totals, summary) = (Totals::new(&tile, first, fragments), *summaries.add(channel));
            let moments: [_; ROWS] = from_fn(|row| {
                from_fn(|k| {
                    let window = [totals.levels[row][k], totals.squares[row][k]];
                    summary.moments(&layout, totals.products[row][k], window)
                })
            });
            outlet.write_rows(moments, |window| summary.exact_term(&layout, window));
            first += ROWS as u32;
        }
    }
}
