//! The kernel for images and templates of any type.

use super::{
    Entry, Fragment, Layout, Levels, Pool, Report, Sum, Summary,
    layout::{Needs, SLIM_WIDTH, THREADS, Tile},
    load::{self, Source},
    outlet::Outlet,
    product,
    sums::{self, WindowSums},
};
use crate::{
    block::{
        unrolled,
        warp::{ballot, reduce},
    },
    matching::{combine::Rule, search::Search, term::Terms},
};
use cuda_std::{
    atomic::{atomic_fetch_add_relaxed_u64_device, atomic_load_relaxed_64_device},
    bits::opaque,
    kernel, thread, warp,
};

/// The rows of windows that a warp multiplies at once where the image and the template are bytes.
pub const BYTE_ROWS: usize = 14;

/// The rows that it multiplies where that would leave multiprocessors idle, and in a volume
/// unless its products are slim.
pub const SHORT_ROWS: usize = 6;

/// The rows that it multiplies otherwise, when sums need twice the registers.
pub const WIDE_ROWS: usize = 8;

/// The layout for an image of `T` and a template of `L`, with `warp_rows` rows of windows a warp.
pub fn general_layout<T: Levels, L: Levels>(search: &Search, warp_rows: usize) -> Option<Layout> {
    layout::<T, L>(search, warp_rows, false)
        .filter(|_| search.template[0] == 1 || warp_rows == SHORT_ROWS)
}

/// The slim layout for bytes, with [`BYTE_ROWS`].
pub fn slim_layout(search: &Search) -> Option<Layout> {
    (search.template[2] <= SLIM_WIDTH).then(|| layout::<u8, u8>(search, BYTE_ROWS, true))?
}

fn layout<T: Levels, L: Levels>(
    search: &Search,
    warp_rows: usize,
    is_slim: bool,
) -> Option<Layout> {
    let needs = Needs {
        is_slim,
        planes: T::DIGITS,
        scratch: sums::scratch_bytes::<T>(),
        ..Needs::plain(search, L::DIGITS, warp_rows)
    };
    let [_, height, width] = search.template;
    let fits = height <= sums::MAX_SIDES[0] && width <= sums::MAX_SIDES[1];
    // So many products of digits can have one place value, and share a sum of 32 bits.
    let products = T::DIGITS.min(L::DIGITS) * height * width;
    (fits && products <= u32::MAX as usize / (255 * 255)).then(|| Layout::new(search, needs))?
}

/// Scores a tile of windows in one channel. `P` holds a window's product with the template.
///
/// A warp goes down its rows `ROWS` at a time. Its window sums slide on, so they start only once.
///
/// # Safety
/// `image` and `terms` have the sizes of `search`. `layout` is its [`slim_layout`] if `IS_SLIM`, and
/// else its [`general_layout`] for `T`, with `ROWS` rows a warp or, if `P` has 64 bits, a multiple.
/// It gives the launch its blocks and shared memory. The other arrays come from
/// [`prepare_template`](super::prepare_template).
/// `pool` is null, unless `ROWS` is [`BYTE_ROWS`] and the layout not slim. It may then be a [`Pool`],
/// in which case the channels are combined by `rule`, and `terms` holds one score a window.
#[kernel(
    threads = THREADS,
    blocks = if cuda_std::ARCH < 80 { 2 } else if size_of::<P>() == 8 { 3 } else { 4 },
    arch = [80],
    each(T = [u8], P = [u32], ROWS = [BYTE_ROWS], BANDS = [2], IS_SLIM = [false]),
    each(T = [u8], P = [u32], ROWS = [BYTE_ROWS], BANDS = [4], IS_SLIM = [true]),
    each(T = [u8], P = [u32], ROWS = [SHORT_ROWS], BANDS = [4], IS_SLIM = [false]),
    each(T = [u8, u16, f32], P = [u64], ROWS = [WIDE_ROWS], BANDS = [5], IS_SLIM = [false])
)]
#[allow(clippy::too_many_arguments)]
pub unsafe fn match_directly<
    T: Levels,
    P: Sum,
    const ROWS: usize,
    const BANDS: usize,
    const IS_SLIM: bool,
>(
    image: *const T,
    search: Search,
    layout: Layout,
    fragments: *const Fragment,
    summaries: *const Summary,
    terms: Terms,
    report: *mut Report,
    pool: *mut Entry,
    rule: Rule,
) {
    let takes_volumes = ROWS == SHORT_ROWS || IS_SLIM;
    let layout = if takes_volumes { layout } else { layout.flat() };
    let (tile, channel) = (Tile::<T>::new(layout), layout.channel());

    // SAFETY: the caller vouches for the sizes. Only whole warps leave or take branches round the
    // collectives, and only whole blocks leave before the last barrier, in `load_levels`.
    unsafe {
        if !T::IS_INTEGER {
            let is_lost = thread::thread_idx_x() == 0
                && atomic_load_relaxed_64_device(&raw const (*report).unsettled)
                    > layout.most_unsettled;
            if thread::sync_threads_count(is_lost.into()) > 0 {
                return;
            }
        }
        let pool = Pool::new(pool).filter(|_| ROWS == BYTE_ROWS && !IS_SLIM);
        let (fragments, summary) =
            (fragments.add(channel * layout.fragments()), summaries.add(channel));
        product::warm(&tile, fragments);
        let scale = load::load_levels::<T, IS_SLIM>(
            &Source::new(image, &search, &layout, channel),
            &tile,
            report,
        );
        if size_of::<P>() > 4 && !(*summary).is_finite && thread::thread_idx_x() == 0 {
            atomic_fetch_add_relaxed_u64_device(&raw mut (*report).not_finite, 1);
        }

        let mut outlet =
            Outlet::new(terms, &search, &tile, if pool.is_some() { 0 } else { channel });
        let (mut row, judge) = (tile.first_row, scale.judge((*summary).least_deviation));
        if outlet.has_rows() {
            WindowSums::start(&tile).park();
        }
        while outlet.has_rows() {
            let mut products = product::correlate::<T, P, ROWS, BANDS, IS_SLIM>(
                &tile,
                row,
                fragments,
                (*summary).dropped,
            );
            let mut sums = WindowSums::resume(&tile, row);
            let (summary, mut unsettled) = (summary.read(), 0);
            // After this many rows the products move up in their registers. More would cost code.
            let turns = if takes_volumes || cuda_std::ARCH < 80 { 1 } else { 2 };
            let (mut done, count) = (0, outlet.rows().min(ROWS as i32) as u32);
            while opaque(done) < count {
                unrolled(
                    turns,
                    #[inline(always)]
                    |turn| {
                        let windows = sums.next_row();
                        let moments = core::array::from_fn(|k| {
                            summary.moments(&layout, products[turn][k], windows[k])
                        });
                        if let Some(pool) = pool {
                            return pool.leave(row + done + turn as u32, moments);
                        }
                        let found = core::array::from_fn(|k| {
                            let term = summary.term(&layout, moments[k], size_of::<P>() == 4);
                            if T::IS_INTEGER {
                                term
                            } else {
                                judge.review(&layout, term, windows[k].map(Into::into))
                            }
                        });
                        if !T::IS_INTEGER {
                            unsettled += outlet.count(found.map(|term| term.is_unsettled()));
                        }
                        outlet.write(found);
                    },
                );
                done += turns as u32;
                products = core::array::from_fn(|row| products[(row + turns) % ROWS]);
            }
            if let Some(pool) = pool {
                return pool.finish(&layout, summaries, rule, row, outlet);
            } else if size_of::<P>() == 4 {
                break;
            }
            if !T::IS_INTEGER && ballot(unsettled > 0) != 0 {
                let unsettled = reduce(unsettled, |a, b| a + b);
                if warp::lane_id() == 0 {
                    atomic_fetch_add_relaxed_u64_device(
                        &raw mut (*report).unsettled,
                        unsettled.into(),
                    );
                }
            }
            sums.park();
            row += ROWS as u32;
        }
    }
}
