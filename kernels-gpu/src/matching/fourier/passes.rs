//! Power-of-two transforms in place, a few index bits in each pass over memory.
//!
//! The forward transform decimates in frequency and the inverse in time, so spectra stay in
//! bit-reversed order and nothing is ever permuted. The inverse is not scaled.

use super::Complex;
use core::f64::consts::FRAC_1_SQRT_2;
use cuda_std::{
    memory::{load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
};

/// The index bits that a block holds in shared memory.
const BLOCK_BITS: u32 = 11;
/// The index bits that a thread holds in registers.
const THREAD_BITS: u32 = 3;
/// The most bits of a pass with strides. The other three keep its accesses to whole cache lines.
const STRIDED_BITS: u32 = BLOCK_BITS - 3;

/// The points that a block transforms. Arrays are a whole number of blocks long.
pub const BLOCK_POINTS: usize = 1 << BLOCK_BITS;
const THREAD_POINTS: usize = 1 << THREAD_BITS;
pub(super) const THREADS: usize = BLOCK_POINTS / THREAD_POINTS;
pub(super) const SHARED: usize = slot(BLOCK_POINTS as u32) * size_of::<Complex>();

/// The butterflies on index bits `low..low + bits`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass {
    low: u32,
    bits: u32,
}

impl Pass {
    /// A pass without butterflies, for folding a row that needs no outer pass.
    pub const NONE: Self = Self { low: 0, bits: 0 };

    /// The pass over neighbouring points, last of the forward transform of `2^length_bits` points.
    pub fn inner(length_bits: u32) -> Self {
        // A pass with strides needs at least a thread's bits.
        let bits = if length_bits > BLOCK_BITS {
            BLOCK_BITS.min(length_bits - THREAD_BITS)
        } else {
            length_bits
        };
        Self { low: 0, bits }
    }

    /// The passes before [`inner`](Self::inner), in their order.
    pub fn outer(length_bits: u32) -> impl Iterator<Item = Self> {
        let inner = Self::inner(length_bits).bits;
        let bits = length_bits - inner;
        let count = bits.div_ceil(STRIDED_BITS);
        (0..count).rev().map(move |pass| {
            let (low, high) = (bits * pass / count, bits * (pass + 1) / count);
            Self { low: inner + low, bits: high - low }
        })
    }

    /// The low bits of a block's own index, which count neighbouring transforms.
    #[inline(always)]
    fn column_bits(self) -> u32 {
        if self.low == 0 { 0 } else { BLOCK_BITS - self.bits }
    }

    /// The index in the array of this block's point `local`.
    #[inline(always)]
    fn global(self, local: u32) -> usize {
        let (block, columns) = (thread::block_idx_x() as usize, self.column_bits());
        let between = self.low - columns;
        let start = (block >> between) << (between + BLOCK_BITS)
            | (block & ((1 << between) - 1)) << columns;
        start | ((local >> columns) as usize) << self.low | (local & ((1 << columns) - 1)) as usize
    }
}

/// Where point `local` lies in shared memory. The gaps spread small strides over the banks.
///
/// The slots of two numbers with no bit in common add up to that of their sum.
#[inline(always)]
const fn slot(local: u32) -> usize {
    (local + local / 8) as usize
}

/// Runs the lowest `stages` of the three radix-2 stages on eight points, given the widest one's root.
#[inline(always)]
fn butterflies<const INVERSE: bool>(
    points: &mut [Complex; THREAD_POINTS],
    root: Complex,
    stages: u32,
) {
    let (eighth, square) = (root * Complex { re: FRAC_1_SQRT_2, im: FRAC_1_SQRT_2 }, root * root);
    let roots = [
        square * square,
        square,
        square.quarter_turn(),
        root,
        eighth,
        root.quarter_turn(),
        eighth.quarter_turn(),
    ];
    for turn in 0..THREAD_BITS {
        let stage = if INVERSE { turn } else { THREAD_BITS - 1 - turn };
        if stage >= stages {
            continue;
        }
        let half = 1 << stage;
        for pair in 0..THREAD_POINTS / 2 {
            let (first, root) =
                (pair / half * 2 * half + pair % half, roots[half - 1 + pair % half]);
            let (a, b) = (points[first], points[first + half]);
            [points[first], points[first + half]] = match INVERSE {
                true => [a + b * root, a - b * root],
                false => [a + b, (a - b) * root.conjugate()],
            };
        }
    }
}

/// A block's points in shared memory, during a pass.
///
/// The unsafe methods share one condition: all threads make the same calls, starting with `load`.
pub(super) struct Block {
    shared: *mut Complex,
    pass: Pass,
}

impl Block {
    #[inline(always)]
    pub fn new(pass: Pass) -> Self {
        Self { shared: dynamic_shared_mem(), pass }
    }

    /// The index in the array of this thread's point `k`. Its points share a column, so they are evenly spaced.
    #[inline(always)]
    fn point(&self, k: usize) -> usize {
        self.pass.global(thread::thread_idx_x())
            + k * ((THREADS >> self.pass.column_bits()) << self.pass.low)
    }

    /// The place in shared memory of this thread's point `k`.
    #[inline(always)]
    fn own(&self, k: usize) -> *mut Complex {
        self.shared.wrapping_add(slot(thread::thread_idx_x()) + slot((k * THREADS) as u32))
    }

    /// Takes in the points, given their indices in the array.
    ///
    /// # Safety
    /// See [`Block`].
    #[inline(always)]
    pub unsafe fn load(&self, value: impl Fn(usize) -> Complex) {
        let mut values = [Complex::default(); THREAD_POINTS];
        for k in 0..THREAD_POINTS {
            values[k] = value(self.point(k));
        }
        for k in 0..THREAD_POINTS {
            // SAFETY: the place is this thread's.
            unsafe { store_wide(self.own(k), values[k]) };
        }
        thread::sync_threads();
    }

    /// Multiplies each point by its factor.
    ///
    /// # Safety
    /// See [`Block`].
    #[inline(always)]
    pub unsafe fn multiply(&self, factor: impl Fn(usize) -> Complex) {
        let factors: [Complex; THREAD_POINTS] = core::array::from_fn(|k| factor(self.point(k)));
        for k in 0..THREAD_POINTS {
            // SAFETY: the place is this thread's.
            unsafe { store_wide(self.own(k), load_wide(self.own(k)) * factors[k]) };
        }
        thread::sync_threads();
    }

    /// Hands out the points.
    ///
    /// # Safety
    /// See [`Block`].
    #[inline(always)]
    pub unsafe fn store(&self, put: impl Fn(usize, Complex)) {
        for k in 0..THREAD_POINTS {
            // SAFETY: the place is this thread's.
            put(self.point(k), unsafe { load_wide(self.own(k)) });
        }
    }

    /// Runs the pass, three bits between barriers.
    ///
    /// # Safety
    /// See [`Block`].
    #[inline(always)]
    pub unsafe fn steps<const INVERSE: bool>(&self) {
        let Self { shared, pass } = *self;
        let (count, thread) = (pass.bits.div_ceil(THREAD_BITS), thread::thread_idx_x());
        for turn in 0..count {
            let from_top = if INVERSE { count - 1 - turn } else { turn };
            let high = pass.bits - from_top * THREAD_BITS;
            let low = high.saturating_sub(THREAD_BITS);
            let (shift, global_shift) = (pass.column_bits() + low, pass.low + low);
            let first = (thread >> shift) << (shift + THREAD_BITS) | thread & ((1 << shift) - 1);
            let root = Complex::root(
                pass.global(first) & ((1 << global_shift) - 1),
                global_shift + THREAD_BITS,
            );
            // SAFETY: the eight points are in the block, and this thread's alone until the barrier.
            unsafe {
                let place = |k: usize| shared.add(slot(first) + slot((k as u32) << shift));
                let mut points = core::array::from_fn(|k| load_wide(place(k)));
                butterflies::<INVERSE>(&mut points, root, high - low);
                for k in 0..THREAD_POINTS {
                    store_wide(place(k), points[k]);
                }
            }
            thread::sync_threads();
        }
    }
}
