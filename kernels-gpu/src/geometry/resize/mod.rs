//! Separable resizing from tables of weights.
//!
//! Two kernels do both axes of a slice in one pass over memory: [`across_first`] for few taps and
//! [`down_first`] for many. [`axis`] does one axis of anything.

pub mod across_first;
pub mod axis;
pub mod down_first;

use super::{Divisor, Tiles};

/// The most taps whose sum in `f32` is accurate enough, and so the most that a fused pass takes.
pub const MAX_FUSED_TAPS: usize = 128;

/// The size of a table of taps along one axis.
///
/// The table is `weights` weights and then each output's first input. Those never decrease, and
/// every tap lies inside the input. Where a group of outputs shares its first input, the group's
/// weights are interleaved by tap.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TableShape {
    /// The taps of each output.
    pub taps: u32,
    /// The weights of each output: its taps', and then zeros.
    pub stride: u32,
    /// The weights of all outputs.
    pub weights: usize,
    /// The inputs on the axis.
    pub input: u32,
    /// The outputs on the axis.
    pub output: u32,
    /// The slope and intercept, rounded down to 32 bits after the point, of a line whose floor at
    /// an output, clamped, is its first input.
    pub line: [i64; 2],
}

impl TableShape {
    /// The inputs that outputs `first` to `last` read, and up to one more at each end. Not waiting
    /// for the table lets their loads start at once.
    #[inline(always)]
    fn reach(&self, first: u32, last: u32) -> [u32; 2] {
        let at = |output: u32| ((self.line[0] * i64::from(output) + self.line[1]) >> 32) as i32;
        let clamped = |input: i32| (input.max(0) as u32).min(self.input - self.taps);
        [clamped(at(first)), clamped(at(last) + 1) + self.taps]
    }
}

#[derive(Clone, Copy)]
struct Table {
    first: *const u32,
    weights: *const f32,
    taps: u32,
    stride: u32,
}

impl Table {
    #[inline(always)]
    fn new(words: *const u32, TableShape { taps, stride, weights, .. }: TableShape) -> Self {
        Self { first: words.wrapping_add(weights), weights: words.cast(), taps, stride }
    }

    /// # Safety
    /// `output` is in the table.
    #[inline(always)]
    unsafe fn first(&self, output: u32) -> u32 {
        // SAFETY: the caller vouches for the index.
        unsafe { *self.first.add(output as usize) }
    }

    /// Where the weights of `output` start, or those of the group that it starts.
    #[inline(always)]
    fn weights(&self, output: u32) -> *const f32 {
        self.weights.wrapping_add(output as usize * self.stride as usize)
    }
}

/// A stack of slices to be resized along y and x. Rows have fewer than 2^31 samples.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slices {
    /// The taps along y.
    pub down: TableShape,
    /// The taps along x.
    pub across: TableShape,
    /// The interleaved channels.
    pub channels: Divisor,
    /// The side of a tile that its kernel leaves open: rows for one, pixels across for the other.
    pub tile_side: u32,
    /// The blocks of an output slice.
    pub tiles: Tiles,
}

impl Slices {
    /// The samples in an input row, and in an output row.
    #[inline(always)]
    fn row_lens(&self) -> [u32; 2] {
        [self.across.input * self.channels.value, self.across.output * self.channels.value]
    }

    /// The index at which `row` of `slice` starts in the input.
    #[inline(always)]
    fn input_row(&self, slice: u32, row: u32) -> usize {
        (slice as usize * self.down.input as usize + row as usize) * self.row_lens()[0] as usize
    }

    /// The index at which `row` of `slice` starts in the output.
    #[inline(always)]
    fn output_row(&self, slice: u32, row: u32) -> usize {
        (slice as usize * self.down.output as usize + row as usize) * self.row_lens()[1] as usize
    }
}
