//! How an axis is shared among workers that each recompute a halo of their neighbours' samples.

use core::ops::Range;

/// The longest axis that the engines take: coordinates and their halos fit an `i32`.
pub const MAX_SIDE: usize = 1 << 29;

/// A range of an axis, cut into pieces.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Cut {
    /// The number of pieces.
    pub count: u32,
    start: i32,
    end: i32,
    first_end: i32,
    stride: i32,
    halo: i32,
}

/// One worker's share of an axis.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// The first sample that it reads.
    pub origin: i32,
    /// The first sample that it writes.
    pub start: i32,
    /// One past the last sample that it writes.
    pub end: i32,
}

impl Cut {
    /// The fewest pieces of `0..len` that fit, with their halos, in tiles of `size` samples.
    /// The ends of the axis need no halo.
    pub fn tiles(len: usize, size: usize, halo: usize) -> Self {
        Self::tiles_of(0..len, len, size, halo)
    }

    /// [`tiles`](Self::tiles) for only `range` of such an axis.
    pub fn tiles_of(range: Range<usize>, len: usize, size: usize, halo: usize) -> Self {
        let origin = range.start.saturating_sub(halo);
        let read = len.min(range.end + halo) - origin;
        if read <= size {
            return Self::chunks(range, 1, halo);
        }
        let stride = size - 2 * halo;
        Self::new(range, (read - 2 * halo).div_ceil(stride), origin + size - halo, stride, halo)
    }

    /// `count` pieces of `range`, of one length until it runs out. The last may be empty.
    pub fn chunks(range: Range<usize>, count: usize, halo: usize) -> Self {
        let stride = range.len().div_ceil(count);
        Self::new(range.clone(), count, range.start + stride, stride, halo)
    }

    fn new(
        range: Range<usize>,
        count: usize,
        first_end: usize,
        stride: usize,
        halo: usize,
    ) -> Self {
        let [start, end, first_end, stride, halo] =
            [range.start, range.end, first_end, stride, halo].map(|samples| samples as i32);
        Self { count: count as u32, start, end, first_end, stride, halo }
    }

    /// Piece number `index`.
    #[inline(always)]
    pub fn piece(&self, index: u32) -> Piece {
        let boundary = self.first_end + index as i32 * self.stride;
        let start = if index == 0 { self.start } else { boundary - self.stride };
        let end = if index + 1 == self.count { self.end } else { boundary };
        self.with_halo(start.min(self.end), end.min(self.end))
    }

    /// The whole range as one piece.
    #[inline(always)]
    pub fn whole(&self) -> Piece {
        self.with_halo(self.start, self.end)
    }

    #[inline(always)]
    fn with_halo(&self, start: i32, end: i32) -> Piece {
        Piece { origin: (start - self.halo).max(0), start, end }
    }
}

impl Piece {
    /// Whether this piece writes sample `index`.
    #[inline(always)]
    pub fn owns(&self, index: i32) -> bool {
        (self.start <= index) & (index < self.end)
    }
}
