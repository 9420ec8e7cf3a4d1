//! A key's place in the order, which no other key shares.

use super::order::KeyWord;
use crate::block::warp::shuffle_xor;

/// A key's ordinal and index. The index comes first, so that with 4-byte ordinals it is one number.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Entry<K> {
    pub index: u32,
    pub ordinal: K,
}

impl<K: KeyWord> Entry<K> {
    /// Compares by ordinal and then index, without branches.
    #[inline(always)]
    pub fn precedes(self, other: Self) -> bool {
        if size_of::<K>() == 4 {
            let number = |entry: Self| entry.ordinal.widen() << 32 | u64::from(entry.index);
            return number(self) < number(other);
        }
        (self.ordinal < other.ordinal)
            | (self.ordinal == other.ordinal) & (self.index < other.index)
    }

    /// The earlier of the two if `is_first`, and else the later.
    #[inline(always)]
    pub fn pick(self, other: Self, is_first: bool) -> Self {
        if self.precedes(other) == is_first { self } else { other }
    }

    /// The entry of the lane whose index differs by the bits of `flip`.
    #[inline(always)]
    pub fn shuffle_xor(self, flip: u32) -> Self {
        Self { index: shuffle_xor(self.index, flip), ordinal: shuffle_xor(self.ordinal, flip) }
    }
}
