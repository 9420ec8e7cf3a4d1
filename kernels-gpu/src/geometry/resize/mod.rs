//! Separable resizing from tables of weights.
//!
//! Two kernels do both axes of a slice in one pass over memory: [`across_first`] for few taps and
//! [`down_first`] for many. [`axis`] does one axis of anything.

pub mod across_first;
pub mod axis;
pub mod down_first;

/// The most taps whose sum in `f32` is accurate enough, and so the most that a fused pass takes.
pub const MAX_FUSED_TAPS: usize = 128;

/// The size of a table of taps along one axis.
///
/// The table is `taps * stride` weights, by tap and then by output, and then each output's first
/// input. Those never decrease, and every tap lies inside the input.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TableShape {
    /// The taps of each output.
    pub taps: u32,
    /// The distance from one tap's weights to the next's.
    pub stride: u32,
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
    fn new(words: *const u32, TableShape { taps, stride }: TableShape) -> Self {
        Self {
            first: words.wrapping_add(taps as usize * stride as usize),
            weights: words.cast(),
            taps,
            stride,
        }
    }

    /// # Safety
    /// `output` is in the table.
    #[inline(always)]
    unsafe fn first(&self, output: u32) -> u32 {
        // SAFETY: the caller vouches for the index.
        unsafe { *self.first.add(output as usize) }
    }

    #[inline(always)]
    fn weight(&self, tap: u32, output: u32) -> *const f32 {
        self.weights.wrapping_add(output as usize).wrapping_add(tap as usize * self.stride as usize)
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
    /// The height and width of an input slice.
    pub input: [u32; 2],
    /// The height and width of an output slice.
    pub output: [u32; 2],
    /// The interleaved channels.
    pub channels: u32,
    /// The side of a tile that its kernel leaves open: rows for one, pixels across for the other.
    pub tile_side: u32,
    /// The blocks down and across an output slice.
    pub tiles: [u32; 2],
}

impl Slices {
    /// The index at which `row` of `slice` starts, in a stack whose slices have `sides`.
    #[inline(always)]
    fn row_start(&self, sides: [u32; 2], slice: u32, row: u32) -> usize {
        (slice as usize * sides[0] as usize + row as usize) * (sides[1] * self.channels) as usize
    }
}
