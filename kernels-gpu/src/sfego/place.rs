//! Finding a pixel's neighbours with 32-bit arithmetic, in an array of any size.

use core::num::NonZeroU32;
use cuda_std::thread;

/// The longest side of a working image: the bytes of a row of gradients then fit 32 bits.
pub const MOST_SIDE: usize = 1 << 27;

/// No kernel looks further from a [`Place`] than this.
const HORIZON: isize = 1 << 10;

/// A position, which may lie a little past the array's end, and the room round it.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    index: isize,
    slice: isize,
    row: i32,
    /// Along each axis, the first offset inside the array and the first beyond it.
    pub room: [[i32; 2]; 3],
}

impl Place {
    /// The position `at` in an array of `sides`.
    #[inline(always)]
    pub fn new(sides: [usize; 3], at: [usize; 3]) -> Self {
        let index = ((at[0] * sides[1] + at[1]) * sides[2] + at[2]) as isize;
        let room = |axis: usize| {
            let (side, at) = (sides[axis] as isize, at[axis] as isize);
            [-at.min(HORIZON) as i32, (side - at).min(HORIZON) as i32]
        };
        let (slice, row) = ((sides[1] * sides[2]) as isize, sides[2] as i32);
        Self { index, slice, row, room: [room(0), room(1), room(2)] }
    }

    /// The place at `offset` from this one, which is within a tile.
    #[inline(always)]
    pub fn moved(&self, offset @ [z, y, x]: [i32; 3]) -> Self {
        let index =
            self.index + z as isize * self.slice + y as isize * self.row as isize + x as isize;
        let room =
            |axis: usize| [self.room[axis][0] - offset[axis], self.room[axis][1] - offset[axis]];
        Self { index, room: [room(0), room(1), room(2)], ..*self }
    }

    /// Whether `offset` along `axis` is inside the array.
    #[inline(always)]
    pub fn has(&self, axis: usize, offset: i32) -> bool {
        let [first, end] = self.room[axis];
        ((offset - first) as u32) < (end - first) as u32
    }

    /// The index of the element at `offset`, if that is inside the array.
    #[inline(always)]
    pub fn index(&self, offset @ [z, y, x]: [i32; 3]) -> Option<usize> {
        let is_inside = self.has(0, z) & self.has(1, y) & self.has(2, x);
        is_inside.then_some(self.moved(offset).index as usize)
    }
}

/// An array cut into equal tiles, which are numbered in row-major order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiling {
    /// The sides of the array.
    pub sides: [usize; 3],
    tile: [usize; 3],
    counts: [NonZeroU32; 3],
}

impl Tiling {
    /// Tiles with the sides `tile`. The array has sides from 1 to [`MOST_SIDE`].
    pub fn new(sides: [usize; 3], tile: [usize; 3]) -> Self {
        let count =
            |axis: usize| NonZeroU32::MIN.saturating_add(((sides[axis] - 1) / tile[axis]) as u32);
        Self { sides, tile, counts: core::array::from_fn(count) }
    }

    /// The number of tiles.
    pub fn count(&self) -> usize {
        self.counts.iter().map(|count| count.get() as usize).product()
    }

    /// The position `at` in this block's array. A grid's rows take arrays that follow one another.
    #[inline(always)]
    pub fn place(&self, at: [usize; 3]) -> Place {
        let place = Place::new(self.sides, at);
        let before = thread::block_idx_y() as isize * (self.sides[0] as isize * place.slice);
        Place { index: before + place.index, ..place }
    }

    /// The first position of the tile numbered `index`, which like any block's index fits 32 bits.
    #[inline(always)]
    pub fn origin(&self, index: u32) -> [usize; 3] {
        let [_, down, across] = self.counts;
        let (row, x) = (index / across, index % across);
        let (z, y) = (row / down, row % down);
        [z as usize * self.tile[0], y as usize * self.tile[1], x as usize * self.tile[2]]
    }
}
