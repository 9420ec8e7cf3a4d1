//! Finding a block's tile. Blocks here are short-lived, so even their divisions count.

use cuda_std::thread;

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
        let quotient =
            ((u64::from(2 * number) * u64::from(self.multiplier)) >> 32) as u32 >> self.shift;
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
        let [row, x] = self.0[1].divide(thread::block_idx_x());
        let [slice, y] = self.0[0].divide(row);
        [slice, y, x]
    }
}
