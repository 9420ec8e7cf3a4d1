//! Power-of-two transforms in place, some index bits in each pass over memory.
//!
//! A level of butterflies splits a remainder modulo `X^2n - c^2` into those modulo `X^n - c` and
//! `X^n + c`. Spectra therefore stay in bit-reversed order, and nothing is ever permuted. A thread
//! runs a *stage* of four levels in registers. The inverse is not scaled.

use super::Complex;
use crate::block::unrolled;
use core::f64::consts::FRAC_1_SQRT_2;
use cuda_std::{
    bits::{mad_wide, opaque},
    memory::{load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
};

/// The index bits that a block holds.
const BLOCK_BITS: u32 = 12;
/// The index bits that a thread holds.
const THREAD_BITS: u32 = 4;
/// The most bits of a pass with strides. The others keep its accesses together.
const STRIDED_BITS: u32 = 10;

/// The points that a block transforms. Arrays are a whole number of blocks long.
pub const BLOCK_POINTS: usize = 1 << BLOCK_BITS;
/// The points of a thread, and so of the shortest transform.
pub const LEAST_POINTS: usize = 1 << THREAD_BITS;
pub(super) const THREADS: usize = BLOCK_POINTS / LEAST_POINTS;
pub(super) const SHARED: usize = BLOCK_POINTS * size_of::<Complex>();

/// A thread's points.
pub(super) type Points = [Complex; LEAST_POINTS];

/// The butterflies on index bits `low..low + bits`, in rows of `2^length_bits` points.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass {
    length_bits: u32,
    low: u32,
    bits: u32,
    /// The low bits of a block's own index, which count neighbouring transforms.
    column_bits: u32,
    /// Whether the blocks take the array from its end.
    is_backwards: bool,
}

/// Where a thread's points lie in their array, during one stage. They are all in one row.
#[derive(Clone, Copy)]
pub(super) struct Seats {
    /// The index of the first.
    pub first: usize,
    /// They are `2^spacing` apart.
    pub spacing: u32,
}

impl Seats {
    /// Where point `k` lies, given where the array starts.
    #[inline(always)]
    pub fn address(self, array: *const Complex, k: usize) -> *mut Complex {
        let (first, bytes) = (array.wrapping_add(self.first).cast_mut(), k * size_of::<Complex>());
        first.with_addr(mad_wide(1 << self.spacing, bytes as i32, first.addr() as i64) as usize)
    }
}

impl Pass {
    /// Stands for no pass.
    pub const NONE: Self =
        Self { length_bits: 0, low: 0, bits: 0, column_bits: 0, is_backwards: false };

    /// The passes of a forward transform of `length` points, from [`LEAST_POINTS`] to 2^29.
    pub fn all(length: usize) -> impl Iterator<Item = Self> + Clone {
        let length_bits = length.ilog2();
        let mut high = length_bits;
        core::iter::from_fn(move || {
            // Whole stages, unless a bit or two more save a pass.
            let bits = match high.saturating_sub(BLOCK_BITS) {
                0 => high,
                rest @ ..=STRIDED_BITS if rest > 2 * THREAD_BITS => rest,
                1..=THREAD_BITS => THREAD_BITS,
                _ => 2 * THREAD_BITS,
            };
            high -= bits;
            let column_bits = if high == 0 { 0 } else { BLOCK_BITS - bits };
            (bits > 0).then_some(Self {
                length_bits,
                low: high,
                bits,
                column_bits,
                is_backwards: false,
            })
        })
    }

    /// The same pass, with the blocks in reverse order.
    pub fn backwards(self) -> Self {
        Self { is_backwards: true, ..self }
    }

    /// This block's number in the array.
    #[inline(always)]
    fn block(self) -> usize {
        let block = thread::block_idx_x();
        (if self.is_backwards { thread::grid_dim_x() - 1 - block } else { block }) as usize
    }

    /// Whether this is not [`NONE`](Self::NONE).
    #[inline(always)]
    pub(super) fn is_some(self) -> bool {
        self.bits > 0
    }

    /// The points in a row.
    #[inline(always)]
    pub(super) fn length(self) -> u32 {
        1 << self.length_bits
    }

    /// The row of a point, and its index there.
    #[inline(always)]
    pub(super) fn split(self, point: usize) -> (usize, u32) {
        (point >> self.length_bits, point as u32 & (self.length() - 1))
    }

    #[inline(always)]
    fn stages(self) -> u32 {
        self.bits.div_ceil(THREAD_BITS)
    }

    /// This thread's first point within the block during `stage`, and the bits of their spacing.
    #[inline(always)]
    fn local(self, stage: u32) -> (u32, u32) {
        let shift = self.column_bits + self.bits.saturating_sub(THREAD_BITS * (stage + 1));
        let thread = thread::thread_idx_x();
        ((thread >> shift) << (shift + THREAD_BITS) | thread & ((1 << shift) - 1), shift)
    }

    #[inline(always)]
    fn seats(self, stage: u32) -> Seats {
        let (block, columns) = (self.block(), self.column_bits);
        let ((local, shift), between) = (self.local(stage), self.low - columns);
        let start = (block >> between) << (between + BLOCK_BITS)
            | (block & ((1 << between) - 1)) << columns;
        let (row, column) = (local >> columns, local & ((1 << columns) - 1));
        Seats { first: start | (row << self.low | column) as usize, spacing: between + shift }
    }

    /// The seats before a forward pass, and after an inverse one.
    #[inline(always)]
    pub(super) fn outer_seats(self) -> Seats {
        self.seats(0)
    }

    /// The seats after a forward pass, and before an inverse one.
    #[inline(always)]
    pub(super) fn inner_seats(self) -> Seats {
        self.seats(self.stages() - 1)
    }

    /// Where this thread's points lie in a filter, which keeps the order in which lanes read it.
    #[inline(always)]
    pub(super) fn filter_seats(self) -> Seats {
        let block = self.split(self.block() * BLOCK_POINTS).1;
        Seats { first: (block + thread::thread_idx_x()) as usize, spacing: THREADS.ilog2() }
    }

    /// Runs the pass on this thread's points.
    ///
    /// # Safety
    /// All threads make the call, and nothing else uses their [`SHARED`] bytes.
    #[inline(always)]
    pub(super) unsafe fn run<const INVERSE: bool>(self, shared: Exchange, points: &mut Points) {
        let mut stage = if INVERSE { self.stages() - 1 } else { 0 };
        loop {
            let skipped = (THREAD_BITS * (stage + 1)).saturating_sub(self.bits);
            butterflies::<INVERSE>(points, self.root(stage), skipped);
            let next = opaque(if INVERSE { stage.wrapping_sub(1) } else { stage + 1 });
            if next >= self.stages() {
                break;
            }
            // SAFETY: the caller's conditions.
            unsafe { shared.trade(points, self.local(stage), self.local(next)) };
            stage = next;
        }
    }

    /// The root of this thread's first butterfly in the last level of `stage`.
    #[inline(always)]
    fn root(self, stage: u32) -> Complex {
        let Seats { first, spacing } = self.seats(stage);
        let node = self.split(first).1 >> (spacing + THREAD_BITS);
        let depth = self.length_bits - spacing - THREAD_BITS;
        // The first modulus is `X^N - i`: a quarter turn, which each level above has halved.
        Complex::root(node.reverse_bits() | 1 << (30 - depth))
    }
}

/// Runs the levels of a stage but the first `skipped`, given the first root of its last.
#[inline(always)]
fn butterflies<const INVERSE: bool>(points: &mut Points, root: Complex, skipped: u32) {
    const COSINE: f64 = 0.923_879_532_511_286_7;
    const SINE: f64 = 0.382_683_432_365_089_8;
    /// An eighth, a sixteenth and three sixteenths of a turn.
    const TURNS: [Complex; 3] = [
        Complex { re: FRAC_1_SQRT_2, im: FRAC_1_SQRT_2 },
        Complex { re: COSINE, im: SINE },
        Complex { re: SINE, im: COSINE },
    ];
    const LEVELS: usize = THREAD_BITS as usize;
    let mut firsts = [root; LEVELS];
    for level in (1..LEVELS).rev() {
        firsts[level - 1] = firsts[level].squared_root();
    }
    unrolled(
        LEVELS,
        #[inline(always)]
        |turn| {
            let level = if INVERSE { LEVELS - 1 - turn } else { turn };
            if level < LEVELS - 1 && (level as u32) < skipped {
                return;
            }
            let half = LEAST_POINTS >> (level + 1);
            for pair in 0..LEAST_POINTS / 2 {
                let (node, first) = (pair / half, pair / half * 2 * half + pair % half);
                let root =
                    if node < 2 { firsts[level] } else { firsts[level] * TURNS[node / 2 - 1] };
                let root = if node % 2 == 1 { root.quarter_turn() } else { root };
                let (a, b) = (points[first], points[first + half]);
                [points[first], points[first + half]] = match INVERSE {
                    true => [a + b, (a - b) * root.conjugate()],
                    false => a.butterfly(b, root),
                };
            }
        },
    );
}

/// The shared memory through which threads trade points between stages.
#[derive(Clone, Copy)]
pub(super) struct Exchange(*mut u8);

impl Exchange {
    #[inline(always)]
    pub fn new() -> Self {
        Self(dynamic_shared_mem())
    }

    /// Frees the registers of this thread's points, and gives a reader of point `k`'s real part, as
    /// half 0, or its imaginary one.
    ///
    /// # Safety
    /// All threads make the call, and trade no more.
    #[inline(always)]
    pub unsafe fn park(self, points: Points) -> impl Fn(u32, usize) -> f64 {
        let own = self.0.cast::<f64>().wrapping_add(thread::thread_idx_x() as usize);
        let slot =
            move |half: u32, k: usize| own.wrapping_add(half as usize * BLOCK_POINTS + k * THREADS);
        thread::sync_threads();
        // SAFETY: past the barrier, these slots are this thread's.
        unsafe {
            for k in 0..LEAST_POINTS {
                (*slot(0, k), *slot(1, k)) = (points[k].re, points[k].im);
            }
            move |half, k| *slot(half, k)
        }
    }

    /// Gives up the points in one `local` place, and takes those in another.
    ///
    /// # Safety
    /// All threads make the call, each giving up the place that it took last.
    #[inline(always)]
    unsafe fn trade(self, points: &mut Points, given: (u32, u32), taken: (u32, u32)) {
        // This spreads any spacing over the banks, and is linear in the bits of a place.
        let bytes = |local: u32| (local ^ local >> THREAD_BITS & 7) * size_of::<Complex>() as u32;
        let slots = |(first, shift): (u32, u32)| {
            let flips = [0, 1, 2, 3].map(|bit| opaque(bytes(1 << (shift + bit))));
            let mut slots = [opaque(bytes(first)); LEAST_POINTS];
            for k in 1..LEAST_POINTS {
                slots[k] = slots[k & (k - 1)] ^ flips[k.trailing_zeros() as usize];
            }
            move |k: usize| self.0.wrapping_add(slots[k] as usize).cast::<Complex>()
        };
        // SAFETY: each point of the block has a slot, and a barrier parts its writer from its reader.
        unsafe {
            let slot = slots(given);
            for k in 0..LEAST_POINTS {
                store_wide(slot(k), points[k]);
            }
            thread::sync_threads();
            let slot = slots(taken);
            for k in 0..LEAST_POINTS {
                points[k] = load_wide(slot(k));
            }
        }
    }
}
