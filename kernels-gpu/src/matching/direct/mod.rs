//! Exact correlation of 2D images on integer tensor cores.
//!
//! Pixels become unsigned *levels* of one to three byte *digits*: integers as they are, and floats
//! rounded on a scale of the tile's own. Each image digit meets each template digit in banded matrix
//! products, and window sums are integers too, so the only error is the rounding of floats to levels.

mod layout;
mod levels;
mod load;
mod product;
mod summary;
mod sums;
mod template;

pub use layout::Layout;
pub use levels::{Levels, Sum};
pub use summary::Summary;
pub use template::{Fragment, prepare_template};

use super::{
    search::Search,
    term::{Term, Terms},
};
use crate::block::warp::reduce;
use cuda_std::{
    atomic::{atomic_fetch_add_relaxed_u64_device, atomic_load_relaxed_64_device},
    bits::opaque,
    kernel,
    memory::assume_global,
    thread,
    warp::{self, WARP_SIZE},
};
use layout::{SPACING, THREADS, TILE_WIDTH, Tile, lane_column};
use sums::WindowSums;

/// The rows of windows that a warp takes where the image and the template are bytes.
pub const BYTE_ROWS: usize = 14;

/// The rows that it takes where that would leave multiprocessors idle.
pub const SHORT_ROWS: usize = 6;

/// The rows that it takes otherwise, when sums need twice the registers.
pub const WIDE_ROWS: usize = 8;

/// What the host must know after a search with floats.
#[derive(Clone, Copy, Debug, Default, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
pub struct Report {
    /// The number of windows left unsettled, or enough of them to give up.
    pub unsettled: u64,
    /// The number of blocks that met NaN or an infinity.
    pub not_finite: u64,
}

/// Scores a tile of windows in one channel. Blocks count channels, then tiles, then frames.
///
/// A warp takes `ROWS` rows of 128 windows. `P` holds a window's product with the template.
///
/// # Safety
/// `image` and `terms` have the sizes of `search`, a 2D one, and `layout` was made from it for `T`
/// and `ROWS`. The launch has the layout's blocks and shared memory. `fragments`, `summaries`
/// and `report` come from [`prepare_template`].
#[kernel(
    threads = THREADS,
    blocks = if cuda_std::ARCH < 80 { 2 } else if size_of::<P>() == 8 { 3 } else { 4 },
    arch = [80],
    each(T = [u8], P = [u32], ROWS = [BYTE_ROWS, SHORT_ROWS]),
    each(T = [u8, u16, f32], P = [u64], ROWS = [WIDE_ROWS])
)]
pub unsafe fn match_directly<T: Levels, P: Sum, const ROWS: usize>(
    image: *const T,
    search: Search,
    layout: Layout,
    fragments: *const Fragment,
    summaries: *const Summary,
    terms: Terms,
    report: *mut Report,
) {
    let shared = Tile::<T>::new(layout);
    let (channel, frame, [top, left]) = layout.place(thread::block_idx_x(), search.channels, ROWS);
    let first_row = thread::thread_idx_x() / WARP_SIZE * ROWS as u32;

    // SAFETY: the caller vouches for the sizes. Only whole warps leave or take branches round the
    // collectives, and only whole blocks leave before the last barrier, in `load`.
    unsafe {
        if !T::IS_INTEGER {
            let is_lost = thread::thread_idx_x() == 0
                && atomic_load_relaxed_64_device(&raw const (*report).unsettled)
                    > layout.most_unsettled;
            if thread::sync_threads_count(is_lost.into()) > 0 {
                return;
            }
        }
        let fragments = fragments.add(channel * layout.fragments());
        product::warm(&shared, fragments);
        let source =
            load::Source { samples: image.add(channel), search: &search, frame, top, left };
        let scale = load::load(&source, &shared, report);
        let y = top + first_row as usize;
        if y >= search.scores[1] {
            return;
        }
        let dropped = (*summaries.add(channel)).dropped;
        let mut products = product::correlate::<T, P, ROWS>(&shared, first_row, fragments, dropped);

        let summary = summaries.add(channel).read();
        if size_of::<P>() > 4 && !summary.is_finite && thread::thread_idx_x() == 0 {
            atomic_fetch_add_relaxed_u64_device(&raw mut (*report).not_finite, 1);
        }
        let judge = scale.judge(summary.least_deviation);
        let mut sums = WindowSums::start(&shared, first_row);
        let x = left + lane_column() as usize;
        let columns = search.scores[2].saturating_sub(x).min(TILE_WIDTH) as u32;
        let mut rows = (search.scores[1] - y).min(opaque(ROWS as u32) as usize) as i32;
        assume_global(terms.scores);
        let mut terms = terms.after(channel * search.windows() + search.window(frame, [0, y, x]));
        let mut unsettled = 0;
        // After this many rows the products move up in their registers. More would cost code.
        let unrolled = if ROWS > WIDE_ROWS { 2 } else { 1 };
        while rows > 0 {
            for turn in 0..unrolled {
                let windows = sums.next_row();
                let found = core::array::from_fn(|k| {
                    let term = summary.term(&layout, products[turn][k], windows[k]);
                    if T::IS_INTEGER {
                        term
                    } else {
                        judge.review(&layout, term, windows[k].map(Into::into))
                    }
                });
                let columns = if turn == 0 || rows > 0 { columns } else { 0 };
                write(terms, found, columns);
                for k in 0..4 {
                    unsettled += u32::from(
                        !T::IS_INTEGER & (SPACING[k] < columns) & found[k].is_unsettled(),
                    );
                }
                (rows, terms) = (rows - 1, terms.after(search.scores[2]));
            }
            products = core::array::from_fn(|row| products[(row + unrolled) % ROWS]);
        }
        if !T::IS_INTEGER {
            let unsettled = reduce(unsettled, |a, b| a + b);
            if warp::lane_id() == 0 && unsettled > 0 {
                atomic_fetch_add_relaxed_u64_device(&raw mut (*report).unsettled, unsettled.into());
            }
        }
    }
}

/// Writes those of a lane's terms that lie less than `columns` from its first.
///
/// # Safety
/// `terms` starts at the lane's first window, and has room for `columns`.
#[inline(always)]
unsafe fn write(terms: Terms, found: [Term; 4], columns: u32) {
    // SAFETY: the caller vouches for the room.
    unsafe {
        // The usual case gets one test for all four.
        if columns > SPACING[3] && terms.to_deviations == 0 {
            (0..4).for_each(|k| *terms.scores.add(SPACING[k] as usize) = found[k].score);
            return;
        }
        for k in 0..4 {
            if SPACING[k] < columns {
                terms.write(SPACING[k] as usize, found[k]);
            }
        }
    }
}
