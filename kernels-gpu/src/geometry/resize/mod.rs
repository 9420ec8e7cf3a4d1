//! Separable resizing from tables of weights.
//!
//! Three kernels do both axes of a slice in one pass over memory: [`across_first`] enlarges,
//! [`down_first`] shrinks, and [`sparse`] skips most of its input. [`boxes`] does z as well, and
//! [`axis`] one axis of anything.

pub mod across_first;
pub mod axis;
pub mod boxes;
pub mod down_first;
pub mod sparse;

use super::{Divisor, stepped};
use cuda_std::bits::mul_wide;

/// The most taps whose sum in `f32` is accurate enough, and so the most that a fused pass takes.
pub const MAX_FUSED_TAPS: usize = 128;

/// The output rows of a strip. They share their first input in the table of taps along y.
pub const STRIP_ROWS: usize = 4;

/// The size of a table of taps along one axis.
///
/// The table is `weights` weights and then each output's first input. Those never decrease, and
/// every tap lies inside the input. Where a thread makes a group of outputs, the group's weights
/// are interleaved by tap.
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
    /// The low words of that line's slope and intercept as exact fractions, and their denominator.
    pub fractions: [u32; 3],
}

impl TableShape {
    /// The floor of the line at `output`, or one less.
    #[inline(always)]
    fn estimate(&self, output: u32) -> i32 {
        ((self.line[0] * i64::from(output) + self.line[1]) >> 32) as i32
    }

    #[inline(always)]
    fn clamped(&self, input: i32) -> u32 {
        (input.max(0) as u32).min(self.input - self.taps)
    }

    /// The first input of `output`, or of the group that it starts. Not waiting for the table lets
    /// its loads start at once.
    #[inline(always)]
    fn first(&self, output: u32) -> u32 {
        let ([slope, intercept, denominator], estimate) = (self.fractions, self.estimate(output));
        let numerator = slope.wrapping_mul(output).wrapping_add(intercept);
        let remainder = numerator.wrapping_sub(denominator.wrapping_mul(estimate as u32));
        self.clamped(estimate + i32::from(remainder >= denominator))
    }

    /// The inputs that outputs `first` to `last` read, and up to one more at each end.
    #[inline(always)]
    fn reach(&self, first: u32, last: u32) -> [u32; 2] {
        [self.clamped(self.estimate(first)), self.clamped(self.estimate(last) + 1) + self.taps]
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
        unsafe { *stepped(self.first, output, 4) }
    }

    /// Where the weights of `output` start, or those of the group that it starts.
    #[inline(always)]
    fn weights(&self, output: u32) -> *const f32 {
        stepped(self.weights, output, 4 * self.stride)
    }

    /// Those weights, and the number of taps.
    #[inline(always)]
    fn of(&self, output: u32) -> (*const f32, u32) {
        (self.weights(output), self.taps)
    }
}

/// A stack of slices to be resized along y and x. Rows have at most 2^29 samples.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slices {
    /// The taps along y.
    pub down: TableShape,
    /// The taps along x.
    pub across: TableShape,
    /// The interleaved channels.
    pub channels: Divisor,
    /// The side of a tile that its kernel leaves open: its rows, or its pixels across.
    pub tile_side: u32,
}

impl Slices {
    /// The samples in an input row, and in an output row.
    #[inline(always)]
    fn row_lens(&self) -> [u32; 2] {
        [self.across.input * self.channels.value, self.across.output * self.channels.value]
    }

    /// Where `row` of `slice` starts in the `input`.
    #[inline(always)]
    fn input_row<T>(&self, input: *const T, slice: u32, row: u32) -> *const T {
        row_of(input, [self.down.input, self.row_lens()[0]], slice, row)
    }

    /// Where `row` of `slice` starts in the `output`.
    #[inline(always)]
    fn output_row<T>(&self, output: *mut T, slice: u32, row: u32) -> *mut T {
        row_of(output, [self.down.output, self.row_lens()[1]], slice, row).cast_mut()
    }
}

#[inline(always)]
fn row_of<T>(stack: *const T, [rows, row_len]: [u32; 2], slice: u32, row: u32) -> *const T {
    let bytes = row_len * size_of::<T>() as u32;
    stepped(stack.wrapping_byte_add(slice as usize * mul_wide(rows, bytes) as usize), row, bytes)
}
