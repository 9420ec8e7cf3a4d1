//! The kernels for bytes and small templates, whose window sums cost more than their products
//! unless the tensor cores make those too.

use super::{
    Fragment, Layout, Summary,
    bands::BandSums,
    blends::Blends,
    layout::{CHUNK, Needs, SQUARED_PLANES, THREADS, TILE_WIDTH, Tile},
    load::{Source, in_flight, load_squares},
    outlet::Outlet,
    product,
    summary::{RowMoments, SMALL_PIXELS},
};
use crate::block::unrolled;
use crate::matching::{combine::Rule, search::Search, term::Terms};
use cuda_std::{kernel, thread};

/// The rows of windows that a warp multiplies at once.
const NARROW_ROWS: usize = 8;

/// The rows that it multiplies while it also holds the channels so far.
const COLOUR_ROWS: usize = 6;

fn layout(search: &Search, channels: usize, warp_rows: usize) -> Option<Layout> {
    let needs = Needs { planes: SQUARED_PLANES, channels, ..Needs::plain(search, 1, warp_rows) };
    Layout::new(search, needs)
        .filter(|layout| layout.depth == 1 && layout.chunks == 2 && layout.pixels() <= SMALL_PIXELS)
}

/// The tile of such a `layout`, whose places the compiler knows.
#[inline(always)]
fn narrow_tile(mut layout: Layout) -> Tile<u8> {
    (layout.chunks, layout.pitch, layout.scratch) = (2, TILE_WIDTH as u32 + CHUNK, 0);
    layout.stride = SQUARED_PLANES as u32 * layout.pitch;
    Tile::new(layout.flat())
}

/// The layout for [`match_narrow`], in which a warp multiplies `turns` times.
pub fn narrow_layout(search: &Search, turns: usize) -> Option<Layout> {
    layout(search, search.channels, turns * NARROW_ROWS)
}

/// The layout for [`match_colours`].
pub fn colour_layout(search: &Search) -> Option<Layout> {
    layout(search, 1, COLOUR_ROWS)
}

/// The moments of the next row of windows, which have these `products`.
///
/// # Safety
/// As for [`BandSums::next_row`].
#[inline(always)]
unsafe fn measure(
    layout: &Layout,
    summary: &Summary,
    sums: &mut BandSums,
    products: [u32; 4],
) -> RowMoments {
    // SAFETY: the caller's conditions.
    let windows = unsafe { sums.next_row() };
    core::array::from_fn(|k| summary.small_moments(layout, products[k], windows[k]))
}

/// Scores a tile of windows in one channel.
///
/// # Safety
/// `image` and `terms` have the sizes of `search`. `layout` is its [`narrow_layout`], and gives the
/// launch its blocks and shared memory. The other arrays come from
/// [`prepare_template`](super::prepare_template).
#[kernel(threads = THREADS, blocks = if cuda_std::ARCH < 80 { 2 } else { 4 }, arch = [80])]
pub unsafe fn match_narrow(
    image: *const u8,
    search: Search,
    layout: Layout,
    fragments: *const Fragment,
    summaries: *const Summary,
    terms: Terms,
) {
    let (tile, channel) = (narrow_tile(layout), layout.channel());
    // SAFETY: the caller vouches for the sizes, and only whole warps leave, after the barrier.
    unsafe {
        let (fragments, summary) =
            (fragments.add(channel * layout.fragments()), *summaries.add(channel));
        product::warm(&tile, fragments);
        load_squares::<{ in_flight(14) }>(
            &Source::new(image, &search, &tile.layout, channel),
            &tile,
        );
        let mut outlet = Outlet::new(terms, &search, &tile, channel);
        if !outlet.has_rows() {
            return;
        }
        let mut sums = BandSums::start(&tile);
        while outlet.has_rows() {
            let products = product::correlate::<u8, u32, NARROW_ROWS, 2, false>(
                &tile,
                sums.row(),
                fragments,
                0,
            );
            unrolled(
                NARROW_ROWS,
                #[inline(always)]
                |row| {
                    let moments = measure(&layout, &summary, &mut sums, products[row]);
                    outlet.write(moments.map(|window| summary.exact_term(&layout, window)));
                },
            );
        }
    }
}

/// Scores a tile of windows in every channel, and combines them before they reach memory.
///
/// # Safety
/// As for [`match_narrow`], with the [`colour_layout`]. `out` holds one score a window.
#[kernel(threads = THREADS, blocks = if cuda_std::ARCH < 80 { 2 } else { 3 }, arch = [80])]
pub unsafe fn match_colours(
    image: *const u8,
    search: Search,
    layout: Layout,
    fragments: *const Fragment,
    summaries: *const Summary,
    rule: Rule,
    out: *mut f32,
) {
    let tile = narrow_tile(layout);
    let mut blends = [Blends::new(rule); COLOUR_ROWS / 2];
    // SAFETY: the caller vouches for the sizes. No thread leaves early, and barriers part each
    // channel's tile from the next.
    unsafe {
        for channel in 0..search.channels {
            let summary = *summaries.add(channel);
            // Bytes drop no digit. Not knowing that, the assembler works the tile's addresses out for
            // each channel, where it would spill registers to keep them.
            let mut hidden = tile.layout;
            hidden.channels += summary.dropped;
            let search = Search {
                steps: search.steps.map(|step| step + summary.dropped as usize),
                ..search
            };
            load_squares::<{ in_flight(11) }>(
                &Source::new(image, &search, &hidden, channel),
                &tile,
            );
            let mut sums = BandSums::start(&tile);
            let fragments = fragments.add(channel * layout.fragments());
            let products = product::correlate::<u8, u32, COLOUR_ROWS, 2, false>(
                &tile,
                sums.row(),
                fragments,
                0,
            );
            unrolled(
                COLOUR_ROWS / 2,
                #[inline(always)]
                |pair| {
                    let upper = measure(&layout, &summary, &mut sums, products[2 * pair]);
                    let lower = measure(&layout, &summary, &mut sums, products[2 * pair + 1]);
                    blends[pair].add(&layout, &summary, [upper, lower]);
                },
            );
            thread::sync_threads();
        }
        let mut outlet = Outlet::new(Terms { scores: out, to_deviations: 0 }, &search, &tile, 0);
        for pair in 0..COLOUR_ROWS / 2 {
            blends[pair].write(search.channels, &mut outlet);
        }
    }
}
