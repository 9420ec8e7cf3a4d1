//! The digits of ordinals, and how a warp ranks a row of keys by them.

use super::order::KeyWord;
use crate::block::warp;
use cuda_std::{
    bits::{and3, byte_perm, isolate, multiply_add_unless},
    thread::grid_dim_y,
    warp::lane_id,
};

/// The bits of a digit.
const DIGIT_BITS: u32 = 8;

/// The number of different digits. A block has at least as many threads, and thread `d` looks after
/// digit `d`.
pub const RADIX: usize = 1 << DIGIT_BITS;

/// Byte `byte` of `ordinal`.
#[inline(always)]
pub(super) fn digit<K: KeyWord>(ordinal: K, byte: u32) -> u32 {
    let (low, high) = (ordinal.widen() as u32, (ordinal.widen() >> 32) as u32);
    // Selector 4 is the lowest byte of `high`, which is 0 for a short key.
    let word = byte_perm(low, high, 0x4440 + byte);
    if size_of::<K>() == 4 { word } else { word % RADIX as u32 }
}

/// A thread's digits, four to a register. Only the first quarter of the array is ever real.
pub(super) struct Digits<const ITEMS: usize>([u32; ITEMS]);

impl<const ITEMS: usize> Digits<ITEMS> {
    /// Keeps the low byte of each item's `word`.
    #[inline(always)]
    pub(super) fn pack(word: impl Fn(usize) -> u32) -> Self {
        const { assert!(ITEMS.is_multiple_of(4)) };
        let mut words = [0; ITEMS];
        for quad in 0..ITEMS / 4 {
            let low = byte_perm(word(4 * quad), word(4 * quad + 1), 0x0040);
            let high = byte_perm(word(4 * quad + 2), word(4 * quad + 3), 0x0040);
            words[quad] = byte_perm(low, high, 0x5410);
        }
        Self(words)
    }

    #[inline(always)]
    pub(super) fn get(&self, item: usize) -> u32 {
        byte_perm(self.0[item / 4], 0, 0x4440 + item as u32 % 4)
    }

    /// [`get`](Self::get) in other words, or the compiler would keep each digit unpacked in between.
    #[inline(always)]
    pub(super) fn get_again(&self, item: usize) -> u32 {
        (self.0[item / 4] >> (item as u32 % 4 * DIGIT_BITS)) % RADIX as u32
    }
}

/// Takes the next slot for `digit`. Lanes with the same digit take theirs
/// in lane order.
///
/// One vote for each bit finds those lanes, in a time that does not depend on the keys.
///
/// # Safety
/// Every lane makes the call. `counters` is the warp's own next slot for each digit.
#[inline(always)]
pub(super) unsafe fn take_slot(counters: *mut u32, digit: u32) -> u32 {
    // `!x` is `x * -1 + -1`. The votes keep the logic unit busy while the multiplier idles, and a -1
    // that the compiler cannot see keeps the work there.
    let minus_one = grid_dim_y().wrapping_neg();
    // SAFETY: every lane is here, and all have read a counter before one of them moves it on.
    unsafe {
        macro_rules! agreeing {
            ($($mask:literal)*) => {[$({
                let bit = isolate::<$mask>(digit);
                multiply_add_unless(warp::ballot(bit != 0), minus_one, bit)
            }),*]};
        }
        let [a, b, c, d, e, f, g, last] = agreeing!(1 2 4 8 16 32 64 128);
        let others = and3(and3(and3(a, b, c), d, e), f, g);
        let counter = counters.add(digit as usize);
        let slot = *counter + and3(others, last, (1 << lane_id()) - 1).count_ones();
        warp::sync();
        if and3(others, last, !1 << lane_id()) == 0 {
            *counter = slot + 1;
        }
        warp::sync();
        slot
    }
}
