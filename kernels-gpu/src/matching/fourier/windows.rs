//! The kernels that measure windows: along one axis, and then down and across at once.

use super::{
    Cores, Lines, Reach,
    lines::{CHUNK, Line},
};
use crate::{
    geometry::Divisor,
    matching::{THREADS, moments::Moments, variance::Variance},
};
use cuda_std::{
    bits::opaque,
    kernel,
    memory::{assume_global, load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
    warp::WARP_SIZE,
};

/// The place of `index` in an array whose last two sides are given.
#[inline(always)]
fn place(index: u32, middle: &Divisor, inner: &Divisor) -> [u32; 3] {
    let [row, inner] = inner.divide(index);
    let [outer, middle] = middle.divide(row);
    [outer, middle, inner]
}

/// Writes the `count` chunks of each line that follow its first group. A thread takes one.
///
/// # Safety
/// The lines' items are pixels if `PIXELS`, and `chunks` has room.
#[kernel(threads = THREADS, each(PIXELS = [false, true]))]
pub unsafe fn merge_chunks<const PIXELS: bool>(lines: Lines, count: Divisor, chunks: *mut Moments) {
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        assume_global(lines.items.address(0));
        let [outer, chunk, inner] = place(thread::index_x() as u32, &count, &lines.inner);
        if outer < lines.outer {
            let line = lines.line::<PIXELS>([outer, (chunk + 1) * CHUNK as u32, inner]);
            store_wide(chunks.add(thread::index_x()), line.chunk());
        }
    }
}

/// Writes the windows of all lines. A thread takes a group.
///
/// # Safety
/// The lines' items are pixels if `PIXELS`, `table` holds their `cores`, and `out` has room.
#[kernel(threads = THREADS, blocks = 2, each(PIXELS = [false, true]))]
pub unsafe fn slide<const PIXELS: bool>(
    lines: Lines,
    cores: Cores,
    table: *const Moments,
    out: *mut Moments,
) {
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        assume_global(lines.items.address(0));
        let [outer, group, inner] = place(thread::index_x() as u32, &lines.groups, &lines.inner);
        if outer >= lines.outer {
            return;
        }
        let windows = lines.slide::<PIXELS>(&cores, table, [outer, group, inner]);
        let first = group * lines.reach.group;
        let out = out.add(lines.index(lines.windows, [outer, first, inner]));
        for k in 0..CHUNK {
            if (k as u32) < lines.reach.group.min(lines.windows - first) {
                store_wide(out.add(k * lines.inner.value as usize), windows[k]);
            }
        }
    }
}

/// The slots of shared memory for `count` items. A gap follows each chunk, so that threads which take
/// a chunk each use different banks.
#[inline(always)]
const fn slots(count: u32) -> u32 {
    count + count / CHUNK as u32
}

/// The columns that a block of [`measure_windows`] takes.
///
/// A group of rows of windows makes a *strip*. All strips are laid end to end, each with its
/// padding, so that narrow images fill the blocks too.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Span {
    /// How far before its row the first window starts.
    lead: u32,
    /// The windows in a row.
    windows: u32,
    reach: Reach,
    /// The columns of a strip.
    pitch: Divisor,
    /// The chunks of columns in a block.
    chunks: Divisor,
    /// The groups of windows in them.
    groups: Divisor,
    /// The columns from one block to the next.
    step: u32,
    /// All ones if rows have gaps, and 0 for short groups, which do not start on chunks.
    gaps: u32,
    /// The number of blocks to launch.
    pub blocks: u32,
    /// The bytes of shared memory that each needs.
    pub shared: u32,
}

impl Span {
    /// The span for rows of `windows` that are `width` wide and reach `down` some lines, unless it
    /// would take more than `shared` bytes a block.
    pub fn new(
        down: &Lines,
        lead: usize,
        windows: usize,
        width: usize,
        shared: usize,
    ) -> Option<Self> {
        const WARP: usize = WARP_SIZE as usize;
        let (reach, pitch, rows) = (Reach::new(width, 1), windows + width - 1, down.reach.group);
        let all = down.outer as usize * down.groups.value as usize * pitch;
        i32::try_from(all + shared).ok()?;
        let wanted = (3 * width).max(CHUNK * THREADS / rows as usize).next_multiple_of(THREADS);
        let most = wanted.min(shared / (rows as usize * size_of::<Moments>()) / WARP * WARP);
        let spans = (width * 3 / 2..=most).rev().step_by(WARP).map(|columns| {
            let groups = (columns - width + 1) / reach.group as usize;
            let step = groups as u32 * reach.group;
            let staged = rows * slots(columns as u32) + slots(4 * CHUNK as u32);
            Self {
                lead: lead as u32,
                windows: windows as u32,
                reach,
                pitch: Divisor::new(pitch),
                chunks: Divisor::new(columns / CHUNK),
                groups: Divisor::new(groups),
                step,
                gaps: if width < CHUNK { 0 } else { u32::MAX },
                blocks: ((all + 1 - width) as u32).div_ceil(step),
                shared: staged * size_of::<Moments>() as u32
                    + rows * slots(step) * size_of::<Variance>() as u32,
            }
        });
        spans.into_iter().find(|span| span.shared as usize <= shared)
    }

    /// Where a block keeps `column`.
    #[inline(always)]
    fn slot(&self, column: u32) -> u32 {
        column + ((column / CHUNK as u32) & self.gaps)
    }
}

/// A line of shared memory, given the slot of each item past the first.
struct Staged<F>(*const Moments, F);

impl<F: Fn(u32) -> u32> Line for Staged<F> {
    #[inline(always)]
    unsafe fn read<const N: usize>(&self, first: u32) -> [Moments; N] {
        // SAFETY: spare slots follow the last row.
        core::array::from_fn(|k| unsafe {
            load_wide(self.0.add(self.1(first + k as u32) as usize))
        })
    }
}

/// Gives `work` this thread's share of `count` tasks.
#[inline(always)]
fn share(count: u32, mut work: impl FnMut(u32)) {
    let mut task = thread::thread_idx_x();
    while opaque(task) < count {
        work(task);
        task += THREADS as u32;
    }
}

/// Writes the variance of each window that reaches `down` some lines and `across` their inner axis,
/// or 0 if it is flat by `flatness`.
///
/// # Safety
/// The lines' items are pixels if `PIXELS`, `table` holds their `cores`, and `out` has room.
/// `across` gives the launch its blocks and shared memory.
#[kernel(threads = THREADS, blocks = if PIXELS { 3 } else { 2 }, each(PIXELS = [false, true]))]
pub unsafe fn measure_windows<const PIXELS: bool>(
    down: Lines,
    cores: Cores,
    table: *const Moments,
    across: Span,
    flatness: f64,
    out: *mut Variance,
) {
    let (rows, columns) = (down.reach.group, across.chunks.value * CHUNK as u32);
    let staged = dynamic_shared_mem::<Moments>();
    let item = |row: u32, slot: u32| staged.wrapping_add((row * slots(columns) + slot) as usize);
    let results = item(rows, slots(4 * CHUNK as u32)).cast::<Variance>();
    let result =
        |row: u32, slot: u32| results.wrapping_add((row * slots(across.step) + slot) as usize);
    let place =
        |column| place(thread::block_idx_x() * across.step + column, &down.groups, &across.pitch);
    let line_at = |column| {
        let [outer, group, x] = place(column);
        [outer.min(down.outer - 1), group, x.saturating_sub(across.lead).min(down.inner.value - 1)]
    };
    // SAFETY: the caller vouches for the sizes, and a barrier follows each step's writes.
    unsafe {
        assume_global(down.items.address(0));
        if rows == 1 {
            share(
                columns,
                #[inline(always)]
                |column| {
                    let [moments] = down.line::<PIXELS>(line_at(column)).read(0);
                    store_wide(item(0, across.slot(column)), moments);
                },
            );
        } else {
            share(
                columns,
                #[inline(always)]
                |column| {
                    let windows = down.slide::<PIXELS>(&cores, table, line_at(column));
                    for row in 0..CHUNK as u32 {
                        if row < rows {
                            store_wide(item(row, across.slot(column)), windows[row as usize]);
                        }
                    }
                },
            );
        }
        thread::sync_threads();
        if across.reach.core > 0 {
            share(
                rows * across.chunks.value,
                #[inline(always)]
                |task| {
                    let [row, chunk] = across.chunks.divide(task);
                    let first = item(row, chunk * slots(CHUNK as u32));
                    store_wide(first.add(CHUNK), Staged(first, |k| k).chunk());
                },
            );
            thread::sync_threads();
        }
        share(
            rows * across.groups.value,
            #[inline(always)]
            |task| {
                let [row, group] = across.groups.divide(task);
                let first = across.slot(group * across.reach.group);
                let line = Staged(item(row, first), |k| across.slot(k));
                let parts =
                    Staged(item(row, first).add(2 * CHUNK + 1), |k| k * slots(CHUNK as u32));
                // No task has its top bit set. Not knowing that, the assembler works out the slots near
                // the windows' ends as it goes, where it would spill registers to keep them.
                let mut reach = across.reach;
                reach.width += task >> 31;
                let windows = reach.slide(&line, &parts, across.reach.core);
                for k in 0..CHUNK {
                    if (k as u32) < across.reach.group {
                        *result(row, first).add(k) = windows[k].variance_unless_flat(flatness);
                    }
                }
            },
        );
        thread::sync_threads();
        share(
            across.step,
            #[inline(always)]
            |column| {
                let [outer, group, x] = place(column);
                let (top, width) = (group * rows, across.windows as usize);
                if outer < down.outer && x < across.windows {
                    let out =
                        out.add((outer as usize * down.windows as usize + top as usize) * width);
                    let (mut next, count) = (out.add(x as usize), rows.min(down.windows - top));
                    for row in 0..CHUNK as u32 {
                        if row == count {
                            break;
                        }
                        *next = *result(row, across.slot(column));
                        next = next.wrapping_add(width);
                    }
                }
            },
        );
    }
}
