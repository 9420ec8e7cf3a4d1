//! A block's squared differences at one offset, summed over channels and the patch in its plane.

use super::{
    run::RUN,
    taps::{MAX_RADIUS, Taps},
};
use crate::nlm::{formula::add_square, sheet::ROW};
use cuda_std::{
    bits::keep_rolled,
    memory::{load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
};

/// The threads of a block.
pub const THREADS: usize = RUN * RUN;

/// The channels of a padded brick.
#[derive(Clone, Copy)]
pub struct Sheets {
    /// The first channel's sheet.
    pub first: *const f32,
    /// The number of channels.
    pub count: u32,
    /// The floats from one to the next.
    pub stride: usize,
}

/// A tile of `BANDS` runs down each column, in shared memory. A thread has one of those runs.
pub struct Plane<const BANDS: usize> {
    /// The sums down the columns.
    column_sums: *mut f32,
    /// The sums of whole patches. They come last, so that a kernel may keep spare rows after them.
    patch_sums: *mut f32,
}

impl<const BANDS: usize> Plane<BANDS> {
    /// The rows of the tile.
    pub const ROWS: usize = BANDS * RUN;
    /// Its columns. All but the last 2 `radius` of them start a patch.
    pub const COLUMNS: usize = THREADS / BANDS;
    /// The length of a row, which puts pairs of floats from successive rows in different banks.
    pub const PITCH: usize = Self::COLUMNS + 2;

    /// The shared memory that it takes with `spare_rows`. The last run of a row reads past its end.
    pub const fn shared_bytes(spare_rows: usize) -> usize {
        (Self::PATCH_SUMS_START + (Self::ROWS + spare_rows) * Self::PITCH) * size_of::<f32>()
    }

    const PATCH_SUMS_START: usize = Self::ROWS * Self::PITCH + 2 * MAX_RADIUS;

    /// The tile at the start of shared memory.
    #[inline(always)]
    pub fn in_shared_memory() -> Self {
        let column_sums = dynamic_shared_mem::<f32>();
        Self { column_sums, patch_sums: column_sums.wrapping_add(Self::PATCH_SUMS_START) }
    }

    /// The first row and the column of this thread's run.
    #[inline(always)]
    pub fn own_run() -> [usize; 2] {
        let own = thread::thread_idx_x() as usize % THREADS;
        [own / Self::COLUMNS * RUN, own % Self::COLUMNS]
    }

    /// Compares the patches that start at this thread's run with those that start at another, and
    /// keeps what `map` makes of each sum. `runs` are their indices in each of the `sheets`.
    ///
    /// # Safety
    /// The whole block makes the call and has the shared memory. Both runs can be read,
    /// with 2 `radius` rows more.
    #[inline(always)]
    pub unsafe fn compare(
        &self,
        sheets: Sheets,
        runs: [usize; 2],
        taps: &Taps,
        map: impl Fn(f32) -> f32,
    ) {
        // SAFETY: the caller vouches for the samples. Each sum has one writer, and a barrier lies
        // between its writing and its reading, and again before the next call writes it.
        unsafe {
            let sums = taps.window_sums(
                #[inline(always)]
                |first, terms| {
                    let [mut near, mut far] = runs.map(|run| sheets.first.add(run + first * ROW));
                    for _ in 0..sheets.count.max(1) {
                        keep_rolled();
                        for row in 0..terms.len() {
                            terms[row] =
                                add_square(terms[row], *far.add(row * ROW) - *near.add(row * ROW));
                        }
                        (near, far) =
                            (near.wrapping_add(sheets.stride), far.wrapping_add(sheets.stride));
                    }
                },
            );
            let [top, column] = Self::own_run();
            for row in 0..RUN {
                *self.column_sums.add((top + row) * Self::PITCH + column) = sums[row];
            }
            thread::sync_threads();

            let own = thread::thread_idx_x() as usize % THREADS;
            let (row, left) = (own % Self::ROWS, own / Self::ROWS * RUN);
            if left + 2 * (taps.radius as usize) < Self::COLUMNS {
                let start = row * Self::PITCH + left;
                let sums = taps.window_sums(
                    #[inline(always)]
                    |first, terms| {
                        for pair in 0..terms.len() / 2 {
                            [terms[2 * pair], terms[2 * pair + 1]] =
                                load_wide(self.column_sums.add(start + first + 2 * pair).cast());
                        }
                    },
                );
                for pair in 0..RUN / 2 {
                    let both = [map(sums[2 * pair]), map(sums[2 * pair + 1])];
                    store_wide(self.patch_sums.add(start + 2 * pair).cast(), both);
                }
            }
            thread::sync_threads();
        }
    }

    /// Reads what [`compare`](Self::compare) kept for the run that lies `rows` below this thread's,
    /// and `columns` to its right.
    ///
    /// # Safety
    /// That run lies in the tile and its spare rows.
    #[inline(always)]
    pub unsafe fn results(&self, rows: usize, columns: usize) -> impl Fn(usize) -> f32 {
        let [top, column] = Self::own_run();
        // SAFETY: the caller vouches for the run.
        unsafe {
            let first = self.patch_sums.add((top + rows) * Self::PITCH + column + columns);
            move |row| *first.add(row * Self::PITCH)
        }
    }
}
