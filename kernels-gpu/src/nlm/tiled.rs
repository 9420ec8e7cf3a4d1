//! Non-local means with patch sums in registers, and each pair of pixels weighed once.
//!
//! A warp owns a tile. For every offset of a [`Sweep`] it weighs the tile's pixels against their
//! neighbours and credits both: its own in registers, the neighbours in shared memory. It leaves
//! both sets of sums in a record of its own, and `gather` adds up the records in a fixed order.

use super::{
    brick::Brick,
    formula::Weighting,
    pairs::{LINES, Pairs},
    sums::Sums,
    tiling::{LANES, Sweep, Tiling},
    window::{Taps, Window},
};
use cuda_std::{kernel, shared::dynamic_shared_mem, thread, warp::lane_id};

/// Weighs the pairs of one sweep, for `D` axes, `C` channels and a patch of radius `P`.
///
/// # Safety
/// The grid has a block for each tile along x and y, and for each stack of tiles along z. `padded`
/// is the brick's copy, whose margin holds every patch of every pair of those tiles. `records` has
/// room for a record of each tile.
#[kernel(
    threads = (Tiling::of(D, C, P, TAPERED).warps * LANES) as u32,
    shared = Tiling::of(D, C, P, TAPERED).shared_bytes(),
    each(D = [2], C = [1], P = [1, 2, 3, 4, 5], TAPERED = [false]),
    each(D = [2], C = [3], P = [1, 2, 3], TAPERED = [false]),
    each(D = [3], C = [1], P = [1, 2, 3], TAPERED = [false]),
    each(D = [2], C = [1, 3], P = [3], TAPERED = [true]),
    each(D = [3], C = [1], P = [2], TAPERED = [true])
)]
pub unsafe fn nlm_weigh<const D: usize, const C: usize, const P: usize, const TAPERED: bool>(
    padded: *const f32,
    records: *mut f32,
    brick: Brick,
    sweep: Sweep,
    weighting: Weighting,
    taps: Taps,
) {
    let tiling = Pairs::<D, C, P, TAPERED>::TILING;
    let warp = thread::thread_idx_x() as usize / LANES % tiling.warps;
    let stack =
        [thread::block_idx_z() * tiling.warps as u32, thread::block_idx_y(), thread::block_idx_x()];
    let corner = |axis: usize| {
        sweep.origin[axis] as isize + (stack[axis] as usize * tiling.tile()[axis]) as isize
            - tiling.patch[axis] as isize
    };
    let [dz, dy, dx] = sweep.first_offset;
    // SAFETY: the margin holds the tile and its neighbours, no thread leaves early, and the record
    // is this warp's alone.
    unsafe {
        let near = padded.add(brick.padded_index([corner(0), corner(1), corner(2)]));
        let far = near.offset(brick.step([dz as isize, dy as isize, dx as isize]));
        let mut tile = Tile::<D, C, P, TAPERED>::new(warp);
        tile.stage(far, &brick, &sweep);
        tile.load_near(near.offset(brick.step([(warp * tiling.thread[0]) as isize, 0, 0])), &brick);
        thread::sync_threads();

        let weightings = Tile::<D, C, P, TAPERED>::weightings(weighting);
        for column in 0..sweep.offsets[2] {
            // Of two opposite offsets, only the one that comes later in memory is visited.
            let first_row = u32::from(dz == 0 && dy == 0 && dx + column as i32 <= 0);
            if first_row < sweep.offsets[1] {
                let (row, rows) = (first_row as usize, sweep.offsets[1] - first_row);
                tile.descend(column as usize, row, rows, Window(taps), &weightings);
            }
            crate::block::warp::sync();
        }
        let record = sweep.record([stack[0] + warp as u32, stack[1], stack[2]]);
        tile.store(records.add(record * tiling.record_len()), &sweep);
    }
}

/// A thread's view of its warp's tile.
struct Tile<const D: usize, const C: usize, const P: usize, const TAPERED: bool> {
    pairs: Pairs<D, C, P, TAPERED>,
    /// The block's staged samples, by channel, plane, row and slot.
    staged: *mut f32,
    /// The first plane of those that this warp reads.
    first_plane: usize,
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
    unsafe fn new(warp: usize) -> Self {
        let shared = dynamic_shared_mem::<f32>();
        // SAFETY: `shared_bytes` counts both parts.
        unsafe {
            let far_sums = shared.add(warp * Self::FAR_LEN * (C + 1));
            for index in (lane_id() as usize..Self::FAR_LEN).step_by(LANES) {
                Sums::<C>::ZERO.store(far_sums, index);
            }
            let staged = shared.add(Self::TILING.warps * Self::FAR_LEN * (C + 1));
            Self {
                pairs: Pairs::new(),
                staged,
                first_plane: warp * Self::TILING.thread[0],
                far_sums,
            }
        }
    }

    /// A line's weighting. A column whose patch leaves the warp gives every pair weight 0.
    #[inline(always)]
    fn weightings(weighting: Weighting) -> [Weighting; LINES] {
        let mut weightings = [weighting; LINES];
        for line in 0..LINES {
            if !(P..Self::TILING.columns() - P).contains(&Self::column(line)) {
                weightings[line].bias = f32::NEG_INFINITY;
            }
        }
        weightings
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
    /// The whole block makes the call, and `from` is the first of those samples in the padded brick.
    #[inline(always)]
    unsafe fn stage(&self, from: *const f32, brick: &Brick, sweep: &Sweep) {
        let [planes, pitch_rows] = Self::STAGED;
        let rows = Self::SAMPLE_ROWS + sweep.offsets[1] as usize - 1;
        let columns = Self::TILING.columns() + sweep.offsets[2] as usize - 1;
        for index in (thread::thread_idx_x() as usize..C * planes * columns)
            .step_by(Self::TILING.warps * LANES)
        {
            let (layer, column) = (index as u32 / columns as u32, index as u32 % columns as u32);
            let (layer, column) = (layer as usize, column as usize);
            let first = brick.step([(layer % planes) as isize, 0, column as isize]) as usize;
            // SAFETY: the caller vouches for the source, and the sweep fits the tiling.
            unsafe {
                let from = from.add(layer / planes * brick.padded_len() + first);
                let to =
                    self.staged.add(layer * pitch_rows * Self::PITCH + Self::TILING.slot(column));
                // A whole column is read before any of it is written, to wait for memory only once.
                let mut samples = [0.0; 32];
                for row in 0..pitch_rows {
                    samples[row] = *from.add(row.min(rows - 1) * brick.padded[2]);
                }
                for row in 0..pitch_rows {
                    *to.add(row * Self::PITCH) = samples[row];
                }
            }
        }
    }

    /// Reads the samples under the thread's own patches.
    ///
    /// # Safety
    /// `from` is the warp's first such sample in the padded brick.
    #[inline(always)]
    unsafe fn load_near(&mut self, from: *const f32, brick: &Brick) {
        for row in 0..Self::SAMPLE_ROWS {
            for index in 0..Self::BREADTH {
                let at = brick.step([
                    Self::plane(index) as isize,
                    row as isize,
                    Self::column(index) as isize,
                ]);
                for channel in 0..C {
                    // SAFETY: the caller vouches for the tile.
                    self.pairs.near[row][index][channel] =
                        unsafe { *from.add(channel * brick.padded_len()).offset(at) };
                }
            }
        }
    }

    /// Weighs `count` offsets of one `column` of the sweep, from `first_row` down.
    ///
    /// From one offset to the next, all but one row of samples and of sums stay in registers.
    ///
    /// # Safety
    /// The whole warp makes the call, after staging. `count` is not 0, and the offsets are the sweep's.
    #[inline(always)]
    unsafe fn descend(
        &mut self,
        column: usize,
        first_row: usize,
        mut count: u32,
        window: Window<P, TAPERED>,
        weightings: &[Weighting; LINES],
    ) {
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
                            cursor = self.advance(cursor, window, weightings);
                            if count == $done {
                                break;
                            }
                        })*
                        count -= Self::TILING.unroll as u32;
                    }
                };
            }
            const { assert!(Self::TILING.unroll <= 6) };
            unrolled!(1 2 3 4 5 6);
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
    unsafe fn advance(
        &mut self,
        cursor: [usize; LINES],
        window: Window<P, TAPERED>,
        weightings: &[Weighting; LINES],
    ) -> [usize; LINES] {
        // SAFETY: the caller vouches for the offset.
        unsafe {
            self.load_far(cursor, Self::SAMPLE_ROWS - 1);
            self.load_far_sums(cursor, Self::ROWS - 1);
            self.pairs.weigh(window, weightings);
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
                let layer = channel * planes + self.first_plane + Self::plane(index);
                // SAFETY: the caller vouches for the row.
                self.pairs.far[row][index][channel] =
                    unsafe { *self.staged.add(cursor).add((layer * rows + row) * Self::PITCH) };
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

    /// Writes the near sums and then the far sums, each by plane, row and column.
    ///
    /// # Safety
    /// `record` is the warp's, and every lane has finished with the far sums.
    #[inline(always)]
    unsafe fn store(&self, record: *mut f32, sweep: &Sweep) {
        // SAFETY: the indices are below `near_len` and `far_len`.
        unsafe {
            for row in 0..Self::ROWS {
                for line in 0..LINES {
                    let first = (Self::plane(line) * Self::ROWS + row) * Self::TILING.columns();
                    self.pairs.near_sums[row][line].store(record, first + Self::column(line));
                }
            }
            let rows = Self::ROWS + sweep.offsets[1] as usize - 1;
            for plane in 0..Self::TILING.thread[0] {
                let first = plane * Self::FAR_ROWS * Self::PITCH;
                for index in (first + lane_id() as usize..first + rows * Self::PITCH).step_by(LANES)
                {
                    let column = (index as u32 % Self::PITCH as u32) as usize;
                    let sums =
                        Sums::<C>::load(self.far_sums, index - column + Self::TILING.slot(column));
                    sums.store(record, Self::TILING.near_len() + index);
                }
            }
        }
    }
}
