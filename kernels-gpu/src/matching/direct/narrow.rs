//! The kernels for bytes and small templates, whose window sums cost more than their products
//! unless the tensor cores make those too.

use super::{
    Fragment, Layout, Summary,
    bands::BandSums,
    layout::{CHUNK, Needs, SQUARED_PLANES, THREADS, TILE_WIDTH, Tile},
    load::{Source, in_flight, load_squares},
    outlet::Outlet,
    product,
    summary::SMALL_PIXELS,
};
use crate::block::unrolled;
use crate::matching::{
    combine::{Blend, Rule},
    search::Search,
    term::{Term, Terms, clamp},
};
use cuda_std::{
    bits::opaque,
    kernel,
    math::{approx_rsqrt, settle},
    thread,
};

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

/// Gives `take` the number and the terms of each of the next `ROWS` rows.
///
/// # Safety
/// All lanes make the call. The tile has those rows, and the arrays are its channel's.
#[inline(always)]
unsafe fn score_rows<const ROWS: usize>(
    tile: &Tile<u8>,
    sums: &mut BandSums,
    fragments: *const Fragment,
    summary: &Summary,
    mut take: impl FnMut(usize, [Term; 4]),
) {
    // SAFETY: the caller's conditions.
    unsafe {
        let products = product::correlate::<u8, u32, ROWS, 2>(tile, sums.row(), fragments, 0);
        unrolled(
            ROWS,
            #[inline(always)]
            |row| {
                let windows = sums.next_row();
                let term =
                    |k: usize| summary.small_term(&tile.layout, products[row][k], windows[k]);
                take(row, core::array::from_fn(term));
            },
        );
    }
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
            score_rows::<NARROW_ROWS>(
                &tile,
                &mut sums,
                fragments,
                &summary,
                #[inline(always)]
                |_, found| outlet.write(found),
            );
        }
    }
}

/// Scores a tile of windows in every channel, and combines them before they reach memory.
///
/// # Safety
/// As for [`match_narrow`], with the [`colour_layout`]. `out` holds one score a window.
#[kernel(threads = THREADS, blocks = if cuda_std::ARCH < 80 { 2 } else { 3 }, arch = [80])]
#[allow(clippy::too_many_arguments)]
pub unsafe fn match_colours(
    image: *const u8,
    search: Search,
    layout: Layout,
    fragments: *const Fragment,
    summaries: *const Summary,
    deviations: *const f64,
    rule: Rule,
    out: *mut f32,
) {
    let tile = narrow_tile(layout);
    let mut blends = [[Blend::<f32>::new(rule); 4]; COLOUR_ROWS];
    // SAFETY: the caller vouches for the sizes. No thread leaves early, and barriers part each
    // channel's tile from the next.
    unsafe {
        for channel in 0..search.channels {
            let (summary, deviation) = (*summaries.add(channel), *deviations.add(channel) as f32);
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
            score_rows::<COLOUR_ROWS>(
                &tile,
                &mut BandSums::start(&tile),
                fragments.add(channel * layout.fragments()),
                &summary,
                #[inline(always)]
                |row, found| {
                    for k in 0..4 {
                        blends[row][k] = blends[row][k].with(rule, found[k], deviation);
                        settle(blends[row][k].value);
                        settle(blends[row][k].variance);
                    }
                },
            );
            thread::sync_threads();
        }
        let mut template_variance = 0.0;
        for channel in 0..search.channels as u32 {
            let deviation = *deviations.add(opaque(channel) as usize) as f32;
            template_variance += deviation * deviation;
        }
        let (terms, share) =
            (Terms { scores: out, to_deviations: 0 }, 1.0 / search.channels as f32);
        let mut outlet = Outlet::new(terms, &search, &tile, 0);
        for row in 0..COLOUR_ROWS {
            outlet.write(core::array::from_fn(|k| {
                let score = blends[row][k].score(rule, share, template_variance, approx_rsqrt);
                Term { score: clamp(score), deviation: 0.0 }
            }));
        }
    }
}
