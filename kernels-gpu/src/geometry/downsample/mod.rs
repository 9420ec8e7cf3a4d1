//! Means of whole blocks of pixels.
//!
//! [`halve`] does 2x2 blocks and [`small`] most others. [`large`] takes whatever they leave, and
//! [`levels`] the top of a pyramid.

pub mod halve;
pub mod large;
pub mod levels;
pub mod small;

use super::{Layout, Sum, sample::Sample};

/// The most pixels whose sum a [`Sample::ShortSum`] holds.
pub const SHORT_AREA: usize = 1 << 15;

/// An input, and the blocks that become the pixels of the output.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Blocks {
    /// The input.
    pub input: Layout,
    /// The output.
    pub output: Layout,
    /// The sides of a block, none above the input's.
    pub factor: [usize; 3],
    /// Whether colours are weighted by the last interleaved channel.
    pub alpha: bool,
}

/// The input samples behind one output sample.
pub struct Block {
    start: usize,
    sides: [usize; 3],
    strides: [usize; 3],
    /// The distance from a colour to its alpha, or 0 where every sample weighs the same.
    to_alpha: usize,
}

impl Blocks {
    /// The pixels of a whole block.
    pub fn area(&self) -> usize {
        self.factor.iter().product()
    }

    /// The block of the sample at `x` and `channel` in an output `row`, counted through all planes.
    #[inline(always)]
    pub fn block(&self, row: usize, x: usize, channel: usize) -> Block {
        let Self { input, output, factor, alpha } = self;
        let (slice, y) = (row / output.sides[1], row % output.sides[1]);
        let (plane, z) = (slice / output.sides[0], slice % output.sides[0]);
        let corner = [z * factor[0], y * factor[1], x * factor[2]];
        let strides = input.strides();
        Block {
            start: (0..3).fold(plane * input.plane_len() + channel, |sum, axis| {
                sum + corner[axis] * strides[axis]
            }),
            sides: [0, 1, 2].map(|axis| factor[axis].min(input.sides[axis] - corner[axis])),
            strides,
            to_alpha: if *alpha { input.interleaved - 1 - channel } else { 0 },
        }
    }
}

impl Block {
    /// The weighted sum of the samples, and the sum of their weights.
    #[inline(always)]
    pub fn sums<T: Sample>(&self, read: impl Fn(usize) -> T) -> [T::Sum; 2] {
        let (mut total, mut weights) = (T::Sum::default(), T::Sum::default());
        let term = |index| T::Sum::term(read(index).raw());
        if self.to_alpha == 0 {
            self.for_each_index(|index| total = total + term(index));
            return [total, T::Sum::count(self.sides[0] * self.sides[1] * self.sides[2])];
        }
        self.for_each_index(|index| {
            let alpha = term(index + self.to_alpha);
            (total, weights) = (total + term(index) * alpha, weights + alpha);
        });
        [total, weights]
    }

    #[inline(always)]
    fn for_each_index(&self, mut visit: impl FnMut(usize)) {
        for z in 0..self.sides[0] {
            for y in 0..self.sides[1] {
                let row = self.start + z * self.strides[0] + y * self.strides[1];
                (0..self.sides[2]).for_each(|x| visit(row + x * self.strides[2]));
            }
        }
    }
}
