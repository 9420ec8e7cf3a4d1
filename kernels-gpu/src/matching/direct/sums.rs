//! Exact sums of levels and squared levels over a warp's windows, a row at a time.
//!
//! Each lane keeps the sums of eight columns over the template's height. Prefix sums across the warp
//! then give a window as the difference of two entries. A row of the tile has a *line* for each of
//! its slices, and all lines are evenly spaced.

use super::{
    Layout, Levels, Sum,
    layout::{SPACING, TILE_WIDTH, Tile, WARPS, lane_column},
    levels::transpose,
};
use crate::block::warp::{inclusive_scan, sync};
use core::mem::take;
use cuda_std::{
    bits::{byte_perm, dp4a, opaque},
    memory::{load_wide, store_wide},
    thread,
    warp::{self, WARP_SIZE},
};

/// A sum of levels and a sum of their squares.
type Pair<S> = [S; 2];

/// The columns of a tile whose sums each lane keeps.
const LANE_COLUMNS: usize = 8;

/// The greatest template. A column of 24-bit levels sums to 32 bits, and the lanes' columns cover a
/// row of windows.
pub const MAX_SIDES: [usize; 2] = [256, 32 * LANE_COLUMNS - TILE_WIDTH + 1];

/// The entries in each of a warp's [`LANE_COLUMNS`] rows of prefix sums.
const PREFIX_PITCH: usize = 33;

/// The scratch space that a block's prefix sums take.
pub const fn scratch_bytes<T: Levels>() -> usize {
    WARPS * LANE_COLUMNS * PREFIX_PITCH * size_of::<Pair<T::Sum>>()
}

/// A lane's column sums over all but the last row of the next windows.
pub struct WindowSums<'a, T: Levels> {
    tile: &'a Tile<T>,
    sums: [u32; LANE_COLUMNS],
    squares: [T::Sum; LANE_COLUMNS],
    /// The first row of the next windows.
    row: u32,
}

impl<'a, T: Levels> WindowSums<'a, T> {
    /// Prepares for the warp's first row of windows.
    ///
    /// # Safety
    /// The tile is loaded.
    #[inline(always)]
    pub unsafe fn start(tile: &'a Tile<T>) -> Self {
        let (first, rows) = (tile.first_row, tile.layout.template[0] - 1);
        let mut sums =
            Self { tile, sums: [0; LANE_COLUMNS], squares: Default::default(), row: first };
        // SAFETY: the rows are the tile's, and the entry is this warp's.
        unsafe {
            sums.apply_rows(first, rows, 1);
            if warp::lane_id() == 0 {
                store_wide(sums.entry(0), Default::default());
            }
        }
        sums
    }

    /// Leaves the sums in the place of the prefix sums, which frees their registers for products.
    ///
    /// # Safety
    /// All lanes make the call.
    #[inline(always)]
    pub unsafe fn park(self) {
        sync();
        for column in 0..LANE_COLUMNS {
            // SAFETY: the entry is this lane's, and the others have done with it.
            unsafe {
                store_wide(self.own(column), [self.sums[column].into(), self.squares[column]])
            };
        }
    }

    /// Takes up the sums for the windows in `row`.
    ///
    /// # Safety
    /// They were [`park`](Self::park)ed there.
    #[inline(always)]
    pub unsafe fn resume(tile: &'a Tile<T>, row: u32) -> Self {
        let mut sums = Self { tile, sums: [0; LANE_COLUMNS], squares: Default::default(), row };
        for column in 0..LANE_COLUMNS {
            // SAFETY: the entry is this lane's.
            let [sum, squares] = unsafe { load_wide(sums.own(column)) };
            (sums.sums[column], sums.squares[column]) = (sum.into() as u32, squares);
        }
        sums
    }

    /// Adds `count` rows from `first` on with a `sign`, 1 or -1.
    ///
    /// # Safety
    /// The tile is loaded, and has those rows.
    #[inline(always)]
    unsafe fn apply_rows(&mut self, first: u32, count: u32, sign: i32) {
        let Layout { depth, slices, .. } = self.tile.layout;
        // The lines of several rows make one run, unless those of other warps lie between.
        let (runs, lines) = if slices > depth { (count, depth) } else { (1, count * depth) };
        for run in 0..runs {
            let first = (first + run) * slices + self.tile.first_slice;
            // SAFETY: the caller's conditions.
            unsafe {
                self.apply_fours(first, lines / 4, sign);
                let mut line = lines / 4 * 4;
                while opaque(line) < lines {
                    self.apply(first + line, sign);
                    line += 1;
                }
            }
        }
    }

    /// Adds one row with a `sign`.
    ///
    /// # Safety
    /// The tile is loaded, and has that row.
    #[inline(always)]
    unsafe fn slide(&mut self, row: u32, sign: i32) {
        // SAFETY: the caller's conditions.
        unsafe {
            if self.tile.layout.depth == 1 {
                self.apply(row, sign)
            } else {
                self.apply_rows(row, 1, sign)
            }
        }
    }

    /// This lane's columns of a line, for each digit.
    ///
    /// # Safety
    /// The tile is loaded, and has that line.
    #[inline(always)]
    unsafe fn read(&self, line: u32) -> [[u32; 2]; 3] {
        // Lanes past the tile repeat its last columns, which no window reaches.
        let offset = (LANE_COLUMNS as u32 * warp::lane_id())
            .min(self.tile.layout.pitch - LANE_COLUMNS as u32) as usize;
        // Only bytes come in volumes.
        let (plane, row) = if T::DIGITS == 1 { (line as usize, 0) } else { (0, line) };
        core::array::from_fn(|digit| {
            if digit < T::DIGITS {
                // SAFETY: the caller vouches for the row, and planes are aligned.
                unsafe { load_wide(self.tile.row(plane + digit, row).add(offset).cast()) }
            } else {
                [0; 2]
            }
        })
    }

    /// Adds `fours` times four lines from `first` on with a `sign`. A dot product takes four
    /// lines of a column at once, for one pair of digits.
    ///
    /// # Safety
    /// The tile is loaded, and has those lines.
    #[inline(always)]
    unsafe fn apply_fours(&mut self, first: u32, fours: u32, sign: i32) {
        const PAIRS: [[usize; 2]; 6] = [[0, 0], [0, 1], [1, 1], [0, 2], [1, 2], [2, 2]];
        let pairs = T::DIGITS * (T::DIGITS + 1) / 2;
        let (mut sums, mut products) = ([[0; 3]; LANE_COLUMNS], [[0; PAIRS.len()]; LANE_COLUMNS]);
        if T::DIGITS == 1 && sign > 0 {
            // Dot products can add to the sums of bytes themselves.
            for column in 0..LANE_COLUMNS {
                sums[column][0] = take(&mut self.sums[column]);
                products[column][0] = take(&mut self.squares[column]).into() as u32;
            }
        }
        let mut four = 0;
        while opaque(four) < fours {
            // SAFETY: the caller's conditions.
            let rows: [_; 4] =
                core::array::from_fn(|k| unsafe { self.read(first + 4 * four + k as u32) });
            for word in 0..2 {
                let digits: [_; 3] = core::array::from_fn(|digit| {
                    transpose(core::array::from_fn(|k| rows[k][digit][word]))
                });
                for byte in 0..4 {
                    let (sums, products) =
                        (&mut sums[4 * word + byte], &mut products[4 * word + byte]);
                    for digit in 0..T::DIGITS {
                        sums[digit] = dp4a(digits[digit][byte], 0x0101_0101, sums[digit]);
                    }
                    for pair in 0..pairs {
                        let [a, b] = PAIRS[pair];
                        products[pair] = dp4a(digits[a][byte], digits[b][byte], products[pair]);
                    }
                }
            }
            four += 1;
        }
        for column in 0..LANE_COLUMNS {
            let squares = (0..pairs).map(|pair| {
                let [a, b] = PAIRS[pair];
                u64::from(products[column][pair]) << (8 * (a + b) + usize::from(a != b))
            });
            let sum: u32 = (0..T::DIGITS).map(|digit| sums[column][digit] << (8 * digit)).sum();
            let (squares, before) = (T::Sum::narrow(squares.sum()), self.squares[column]);
            self.sums[column] =
                if sign > 0 { self.sums[column] + sum } else { self.sums[column] - sum };
            self.squares[column] = if sign > 0 { before + squares } else { before - squares };
        }
    }

    /// Adds a line with a `sign`.
    ///
    /// # Safety
    /// The tile is loaded, and has that line.
    #[inline(always)]
    unsafe fn apply(&mut self, line: u32, sign: i32) {
        // SAFETY: the caller's conditions.
        let [low, middle, high] = unsafe { self.read(line) };
        for column in 0..LANE_COLUMNS {
            let (word, byte) = (column / 4, column as u32 % 4);
            // Two columns share these: their low digits side by side, and their high ones between zeros.
            let pair = byte_perm(low[word], middle[word], 0x5140 + 0x2222 * (byte / 2));
            let tops = byte_perm(high[word], 0, 0x4140 + 0x0202 * (byte / 2));
            let level = match T::DIGITS {
                1 => byte_perm(low[word], 0, 0x4440 + byte),
                2 => byte_perm(pair, 0, 0x4410 + 0x22 * (byte % 2)),
                _ => byte_perm(pair, tops, 0x5410 + 0x2222 * (byte % 2)),
            };
            let signed = sign * level as i32;
            self.sums[column] = self.sums[column].wrapping_add_signed(signed);
            self.squares[column] = self.squares[column].add_product(signed, level as i32);
        }
    }

    /// The entry with the sums of the columns before `column`. Lanes write neighbouring entries.
    #[inline(always)]
    fn entry(&self, column: u32) -> *mut Pair<T::Sum> {
        let (column, warp) = (column as usize, (thread::thread_idx_x() / WARP_SIZE) as usize);
        let row = warp * LANE_COLUMNS + column % LANE_COLUMNS;
        self.tile.scratch::<Pair<T::Sum>>().wrapping_add(row * PREFIX_PITCH + column / LANE_COLUMNS)
    }

    /// The entry that this lane writes after its `column`.
    #[inline(always)]
    fn own(&self, column: usize) -> *mut Pair<T::Sum> {
        self.entry(column as u32 + 1).wrapping_add(warp::lane_id() as usize)
    }

    /// The sum and the sum of squares of this lane's four windows in the next row.
    ///
    /// # Safety
    /// All lanes make the call, and the tile has that row of windows.
    #[inline(always)]
    pub unsafe fn next_row(&mut self) -> [Pair<T::Sum>; 4] {
        let [height, width] = self.tile.layout.template;
        // SAFETY: the caller's conditions; a barrier lies between any write and read of the entries.
        unsafe {
            self.slide(self.row + height - 1, 1);
            let mut total = [T::Sum::default(); 2];
            for column in 0..LANE_COLUMNS {
                total = [total[0] + self.sums[column].into(), total[1].plus(self.squares[column])];
            }
            let mut prefix =
                [inclusive_scan(total[0], Sum::plus), inclusive_scan(total[1], Sum::plus)];
            sync();
            for column in (0..LANE_COLUMNS).rev() {
                store_wide(self.own(column), prefix);
                prefix =
                    [prefix[0] - self.sums[column].into(), prefix[1].minus(self.squares[column])];
            }
            sync();

            self.slide(self.row, -1);
            self.row += 1;

            let (starts, ends) = (self.entry(lane_column()), self.entry(lane_column() + width));
            core::array::from_fn(|k| {
                let along = SPACING[k] as usize / LANE_COLUMNS;
                let (start, end) = (load_wide(starts.add(along)), load_wide(ends.add(along)));
                [end[0] - start[0], end[1].minus(start[1])]
            })
        }
    }
}
