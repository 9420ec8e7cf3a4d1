//! Non-local means with patch sums in registers, and each pair of pixels weighed once.
//!
//! A block owns a tile. For every offset of a [`Sweep`] it weighs the tile's pixels against their
//! neighbours and credits both: its own in registers, the neighbours in shared memory. Neighbours
//! belong to other blocks, so their sums go to a record, and `gather` adds those up in a fixed order.

use super::{
    pairs::{LINES, Pairs, Profile, Scales},
    stretch::{MAX_RADIUS, SEAMS},
    sums::Sums,
    tiling::{LANES, Sweep, Tiling},
};
use crate::{
    block::warp,
    nlm::{
        brick::Brick,
        formula::Weighting,
        sheet::{ROW, Sheet},
    },
};
use cuda_std::{kernel, shared::dynamic_shared_mem, thread, warp::lane_id};

/// The most rows of samples that any variant keeps in shared memory.
const MAX_STAGED_ROWS: usize = 46;

/// Weighs the pairs of one sweep, for `D` axes, `C` channels and a patch of radius `P`, or of
/// the sweep's if the tiling [stretches](Tiling::stretches).
///
/// # Safety
/// The grid has a block for each tile. `padded` is the brick's copy, whose margin holds every patch
/// of every pair of those tiles. `totals` has an entry for each padded pixel, and `records` room for each tile's.
#[kernel(
    threads = (Tiling::of(D, C, P, TAPERED).warps * LANES) as u32,
    blocks = Tiling::of(D, C, P, TAPERED).resident_blocks() as u32,
    shared = Tiling::of(D, C, P, TAPERED).shared_bytes(),
    each(D = [2], C = [1], P = [1, 2, 3, 4, 5, MAX_RADIUS], TAPERED = [false]),
    each(D = [2], C = [3], P = [2, 3], TAPERED = [false]),
    each(D = [3], C = [1], P = [1, 2, 3], TAPERED = [false]),
    each(D = [2], C = [1, 3], P = [3], TAPERED = [true]),
    each(D = [3], C = [1], P = [2], TAPERED = [true])
)]
pub unsafe fn nlm_weigh<const D: usize, const C: usize, const P: usize, const TAPERED: bool>(
    padded: *const f32,
    totals: *mut f32,
    records: *mut f32,
    brick: Brick,
    sweep: Sweep,
    weighting: Weighting,
    profile: Profile,
) {
    let tiling = Pairs::<D, C, P, TAPERED>::TILING.at_radius(sweep.radius);
    let warp = thread::thread_idx_x() as usize / LANES % tiling.warps;
    let place = [thread::block_idx_z(), thread::block_idx_y(), thread::block_idx_x()];
    let corner = |axis: usize| {
        sweep.origin[axis] + (place[axis] * tiling.tile()[axis] as u32) as i32
            - tiling.patch[axis] as i32
    };
    let [dz, dy, dx] = sweep.first_offset;
    // SAFETY: the margin holds the tile and its neighbours, no thread leaves early, and the record
    // is this block's alone.
    unsafe {
        let (sheet, own_rows) = (Sheet::of(&brick), (warp * tiling.thread[1]) as i32);
        let [z, y, x] = [corner(0), corner(1), corner(2)];
        let first_pixel = [z + tiling.patch[0] as i32, y + own_rows + tiling.patch[1] as i32, x];
        let totals = totals.add(brick.padded_index(first_pixel.map(|at| at as isize)) * (C + 1));
        let mut tile = Tile::<D, C, P, TAPERED>::new(warp, tiling.patch[2]);
        tile.load_near(padded, &sheet, sheet.place([z, y + own_rows, x]));
        tile.stage(padded, &sheet, sheet.place([z + dz, y + dy, x + dx]), &sweep);
        thread::sync_threads();

        let scales = tile.scales(weighting, profile);
        for column in 0..sweep.offsets[2] {
            // Of two opposite offsets, only the one that comes later in memory is visited.
            let first_row = u32::from(dz == 0 && dy == 0 && dx + column as i32 <= 0);
            if first_row < sweep.offsets[1] {
                let (row, rows) = (first_row as usize, sweep.offsets[1] - first_row);
                tile.descend(column as usize, row, rows, &scales);
            }
            warp::sync();
        }
        if sweep.is_first {
            tile.for_each_near_sum(&brick, |sums, index| sums.store(totals, index));
        } else {
            tile.for_each_near_sum(&brick, |sums, index| sums.add_to(totals, index));
        }
        thread::sync_threads();
        tile.store_record(records.add(sweep.record(place) * tiling.record_len()), &sweep);
    }
}

/// A thread's view of its block's tile.
struct Tile<const D: usize, const C: usize, const P: usize, const TAPERED: bool> {
    pairs: Pairs<D, C, P, TAPERED>,
    /// The patch's radius.
    radius: usize,
    /// The block's shared memory, which starts with each warp's far sums.
    shared: *mut f32,
    /// The block's staged samples, by channel, plane, row and slot.
    staged: *mut f32,
    /// The first row of those that this warp reads.
    first_row: usize,
    /// The warp's far sums, by plane, row and slot.
    far_sums: *mut f32,
}

impl<const D: usize, const C: usize, const P: usize, const TAPERED: bool> Tile<D, C, P, TAPERED> {
    const TILING: Tiling = Pairs::<D, C, P, TAPERED>::TILING;
    const ROWS: usize = Pairs::<D, C, P, TAPERED>::ROWS;
    const SAMPLE_ROWS: usize = Pairs::<D, C, P, TAPERED>::SAMPLE_ROWS;
    const BREADTH: usize = Pairs::<D, C, P, TAPERED>::BREADTH;
    const PITCH: usize = Self::TILING.pitch();
    const STAGED: [usize; 2] = Self::TILING.staged();
    const FAR_ROWS: usize = Self::TILING.far_rows();
    const FAR_LEN: usize = Self::TILING.far_len();

    /// Divides up shared memory and clears the far sums.
    ///
    /// # Safety
    /// The block has the tiling's shared memory, and `warp` is this thread's.
    #[inline(always)]
    unsafe fn new(warp: usize, radius: usize) -> Self {
        let shared = dynamic_shared_mem::<f32>();
        // SAFETY: `shared_bytes` counts both parts.
        unsafe {
            let far_sums = shared.add(warp * Self::FAR_LEN * (C + 1));
            for index in (lane_id() as usize..Self::FAR_LEN).step_by(LANES) {
                Sums::<C>::ZERO.store(far_sums, index);
            }
            let staged = shared.add(Self::TILING.warps * Self::FAR_LEN * (C + 1));
            let (pairs, first_row) = (Pairs::new(radius), warp * Self::ROWS);
            Self { pairs, radius, shared, staged, first_row, far_sums }
        }
    }

    #[inline(always)]
    fn scales(&self, weighting: Weighting, profile: Profile) -> Scales {
        let penalty = |line| if self.is_whole(line) { 0.0 } else { f32::INFINITY };
        Scales { profile, weighting, penalties: [penalty(0), penalty(1)] }
    }

    /// Whether a line's patches lie within the warp, which makes it the thread's to denoise.
    #[inline(always)]
    fn is_whole(&self, line: usize) -> bool {
        (self.radius..Self::TILING.columns() - self.radius).contains(&Self::column(line))
    }

    /// The column in the warp of a line, or of one of a row's samples.
    #[inline(always)]
    fn column(index: usize) -> usize {
        lane_id() as usize * Self::TILING.thread[2] + Pairs::<D, C, P, TAPERED>::place(index).1
    }

    #[inline(always)]
    fn plane(index: usize) -> usize {
        Pairs::<D, C, P, TAPERED>::place(index).0
    }

    /// Copies the samples under every neighbour's patch to shared memory.
    ///
    /// # Safety
    /// The whole block makes the call, and `corner` is the first of those samples in `padded`.
    #[inline(always)]
    unsafe fn stage(&self, padded: *const f32, sheet: &Sheet, corner: [i32; 2], sweep: &Sweep) {
        let ([planes, rows], threads) = (Self::STAGED, Self::TILING.warps * LANES);
        let last_row = Self::TILING.tile()[1] + 2 * self.radius + sweep.offsets[1] as usize - 2;
        let columns = Self::TILING.columns() as u32 + sweep.offsets[2] - 1;
        for index in (thread::thread_idx_x()..(C * planes) as u32 * columns).step_by(threads) {
            let (layer, column) = ((index / columns) as usize, (index % columns) as usize);
            let top = sheet.index(corner, sheet.step([(layer % planes) as i32, 0, column as i32]));
            // SAFETY: the caller vouches for the source, and the sweep fits the tiling.
            unsafe {
                let from = padded.add(layer / planes * sheet.floats() + top);
                let to = self.staged.add(layer * rows * Self::PITCH + Self::TILING.slot(column));
                // A whole column is read before any of it is written, to wait for memory only once.
                let mut samples = [0.0; MAX_STAGED_ROWS];
                for row in 0..rows {
                    samples[row] = *from.add(row.min(last_row) * ROW);
                }
                for row in 0..rows {
                    *to.add(row * Self::PITCH) = samples[row];
                }
            }
        }
    }

    /// Reads the samples under the thread's own patches.
    ///
    /// # Safety
    /// `corner` is the place of the warp's first such sample in the sheets of `padded`.
    #[inline(always)]
    unsafe fn load_near(&mut self, padded: *const f32, sheet: &Sheet, corner: [i32; 2]) {
        for index in 0..Self::BREADTH {
            let step = sheet.step([Self::plane(index) as i32, 0, Self::column(index) as i32]);
            for channel in 0..C {
                let top = channel * sheet.floats() + sheet.index(corner, step);
                for row in 0..Self::SAMPLE_ROWS {
                    // SAFETY: the caller vouches for the tile.
                    self.pairs.near[row][index][channel] =
                        unsafe { *padded.add(top).add(self.pairs.row(row) * ROW) };
                }
            }
        }
        if Self::TILING.stretches() {
            self.pairs.stretch.load(|row, line| {
                let top = sheet.index(corner, [0, Self::column(line) as i32]);
                // SAFETY: the caller vouches for the tile.
                unsafe { *padded.add(top).add(row * ROW) }
            });
        }
    }

    /// Weighs `count` offsets of one `column` of the sweep, from `first_row` down.
    ///
    /// From one offset to the next, all but one row of samples and of sums stay in registers.
    ///
    /// # Safety
    /// The whole warp makes the call, after staging. `count` is not 0, and the offsets are the sweep's.
    #[inline(always)]
    unsafe fn descend(&mut self, column: usize, first_row: usize, mut count: u32, scales: &Scales) {
        let at = |line| first_row * Self::PITCH + Self::TILING.slot(Self::column(line) + column);
        let mut cursor = [at(0), at(1)];
        // SAFETY: the rows and slots are those of the sweep's offsets, and no two lanes share a slot.
        unsafe {
            for row in 0..Self::SAMPLE_ROWS - 1 {
                self.load_far(cursor, row);
            }
            for row in 0..Self::ROWS - 1 {
                self.load_far_sums(cursor, row);
            }
            // A loop in place of this macro is too long for LLVM to unroll.
            macro_rules! unrolled {
                ($($done:literal)*) => {
                    loop {
                        $(if $done <= Self::TILING.unroll {
                            cursor = self.advance(cursor, scales);
                            if count == $done {
                                break;
                            }
                        })*
                        count -= Self::TILING.unroll as u32;
                    }
                };
            }
            const { assert!(Self::TILING.unroll <= 5) };
            unrolled!(1 2 3 4 5);
            for row in 0..Self::ROWS - 1 {
                self.store_far_sums(cursor, row);
            }
        }
    }

    /// Weighs the offset at `cursor`, and gives the cursor of the one below.
    ///
    /// # Safety
    /// As for [`descend`](Self::descend), which has loaded every row but the last.
    #[inline(always)]
    unsafe fn advance(&mut self, cursor: [usize; LINES], scales: &Scales) -> [usize; LINES] {
        // SAFETY: the caller vouches for the offset.
        unsafe {
            self.load_far(cursor, Self::SAMPLE_ROWS - 1);
            if Self::TILING.stretches() {
                self.load_far(cursor, SEAMS[0]);
                self.load_far(cursor, SEAMS[1]);
            }
            self.load_far_sums(cursor, Self::ROWS - 1);
            let staged = self.staged.add(self.first_row * Self::PITCH);
            self.pairs.weigh(scales, |row, line| *staged.add(cursor[line]).add(row * Self::PITCH));
            self.store_far_sums(cursor, 0);
        }
        self.pairs.slide();
        [cursor[0] + Self::PITCH, cursor[1] + Self::PITCH]
    }

    /// # Safety
    /// Row `row` after each line's `cursor` is staged.
    #[inline(always)]
    unsafe fn load_far(&mut self, cursor: [usize; LINES], row: usize) {
        let [planes, rows] = Self::STAGED;
        for index in 0..Self::BREADTH {
            let cursor = cursor[Pairs::<D, C, P, TAPERED>::place(index).1];
            for channel in 0..C {
                let layer = channel * planes + Self::plane(index);
                // SAFETY: the caller vouches for the row.
                self.pairs.far[row][index][channel] = unsafe {
                    *self
                        .staged
                        .add(self.first_row * Self::PITCH + cursor)
                        .add((layer * rows + self.pairs.row(row)) * Self::PITCH)
                };
            }
        }
    }

    #[inline(always)]
    fn far_index(cursor: [usize; LINES], row: usize, line: usize) -> usize {
        cursor[line] + (Self::plane(line) * Self::FAR_ROWS + row) * Self::PITCH
    }

    /// # Safety
    /// Row `row` after each line's `cursor` is among the far sums, and no other lane is using it.
    #[inline(always)]
    unsafe fn load_far_sums(&mut self, cursor: [usize; LINES], row: usize) {
        for line in 0..LINES {
            // SAFETY: the caller vouches for the row.
            self.pairs.far_sums[row][line] =
                unsafe { Sums::load(self.far_sums, Self::far_index(cursor, row, line)) };
        }
    }

    /// # Safety
    /// As for [`load_far_sums`](Self::load_far_sums).
    #[inline(always)]
    unsafe fn store_far_sums(&self, cursor: [usize; LINES], row: usize) {
        for line in 0..LINES {
            // SAFETY: the caller vouches for the row.
            unsafe {
                self.pairs.far_sums[row][line]
                    .store(self.far_sums, Self::far_index(cursor, row, line))
            };
        }
    }

    /// Calls `visit` with the sums of each pixel that the thread owns, and the pixel's distance in
    /// the padded brick from the warp's first.
    #[inline(always)]
    fn for_each_near_sum(&self, brick: &Brick, visit: impl Fn(Sums<C>, usize)) {
        for line in 0..LINES {
            if self.is_whole(line) {
                for row in 0..Self::ROWS {
                    let pixel =
                        [Self::plane(line) as isize, row as isize, Self::column(line) as isize];
                    visit(self.pairs.near_sums[row][line], brick.step(pixel) as usize);
                }
            }
        }
    }

    /// Writes the far sums that the sweep has touched, adding up the warps' where they overlap.
    ///
    /// # Safety
    /// `record` is the block's, and every thread has finished with the far sums.
    #[inline(always)]
    unsafe fn store_record(&self, record: *mut f32, sweep: &Sweep) {
        let ([planes, rows, columns], warps) =
            (Self::TILING.at_radius(self.radius as u32).record(), Self::TILING.warps);
        let touched = (Self::TILING.tile()[1] as u32 + sweep.offsets[1] - 1) * columns as u32;
        for index in (thread::thread_idx_x()..touched).step_by(warps * LANES) {
            let (row, column) =
                ((index / columns as u32) as usize, (index % columns as u32) as usize);
            for plane in 0..planes {
                let mut sums = Sums::<C>::ZERO;
                for warp in 0..warps {
                    let row = row.wrapping_sub(warp * Self::ROWS);
                    if row < Self::FAR_ROWS {
                        let at = (plane * Self::FAR_ROWS + row) * Self::PITCH
                            + Self::TILING.slot(self.radius + column);
                        // SAFETY: the row and the slot are among that warp's far sums.
                        sums.merge(unsafe { Sums::load(self.shared, warp * Self::FAR_LEN + at) });
                    }
                }
                // SAFETY: the pixel is in the record.
                unsafe { sums.store(record, plane * rows * columns + index as usize) };
            }
        }
    }
}
