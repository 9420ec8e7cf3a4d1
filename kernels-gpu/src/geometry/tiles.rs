//! Finding a thread's tile. Threads here are short-lived, so even their divisions count.

use cuda_std::{bits::mul_high, thread};

/// A number from 1 to 2^31 that others below 2^31 are divided by, with one multiplication.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Divisor {
    /// The number itself.
    pub value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// Prepares to divide by `value`.
    pub fn new(value: usize) -> Self {
        // The reciprocal, rounded up to 32 significant bits.
        let shift = value.next_power_of_two().ilog2();
        let multiplier = (1_u128 << (31 + shift)).div_ceil(value as u128) as u32;
        Self { value: value as u32, multiplier, shift }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(&self, number: u32) -> [u32; 2] {
        let quotient = mul_high(2 * number, self.multiplier) >> self.shift;
        [quotient, number - quotient * self.value]
    }
}

/// The numbers of tiles down and across each slice of a stack, in a one-dimensional grid.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiles([Divisor; 2]);

impl Tiles {
    /// So many tiles down and across.
    pub fn new(counts: [usize; 2]) -> Self {
        Self(counts.map(Divisor::new))
    }

    /// This block's slice, and its tile's place down and across.
    #[inline(always)]
    pub fn mine(&self) -> [u32; 3] {
        self.at(thread::block_idx_x())
    }

    /// The same for the tile of this `index`.
    #[inline(always)]
    pub fn at(&self, index: u32) -> [u32; 3] {
        let [row, x] = self.0[1].divide(index);
        let [slice, y] = self.0[0].divide(row);
        [slice, y, x]
    }
}

/// A stack of tiles with a team of threads for each. A block has one team or several, so that narrow
/// slices keep all its threads busy.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Teams {
    tiles: Tiles,
    last: u32,
    size_bits: u32,
}

/// A thread's tile, and its place in the team.
#[derive(Clone, Copy)]
pub struct Member {
    /// The slice.
    pub slice: u32,
    /// The tile's place down and across the slice.
    pub tile: [u32; 2],
    /// The thread's number in the team.
    pub rank: u32,
}

impl Teams {
    /// Teams of `size` threads, a power of two, for `slices` of so many tiles down and across.
    /// There can be at most 2^31 in all.
    pub fn new(size: usize, slices: usize, counts: [usize; 2]) -> Option<Self> {
        let last = i32::try_from(slices * counts[0] * counts[1] - 1).ok()? as u32;
        Some(Self { tiles: Tiles::new(counts), last, size_bits: size.ilog2() })
    }

    /// The threads of a team.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        1 << self.size_bits
    }

    /// The threads of all teams.
    #[inline(always)]
    pub fn threads(&self) -> usize {
        (self.last as usize + 1) << self.size_bits
    }

    /// This thread's place. Spare teams repeat the last tile, so that blocks stay whole.
    #[inline(always)]
    pub fn mine(&self) -> Member {
        let index = (thread::index_x() >> self.size_bits) as u32;
        let [slice, y, x] = self.tiles.at(index.min(self.last));
        Member { slice, tile: [y, x], rank: thread::thread_idx_x() & (self.size() - 1) }
    }
}
