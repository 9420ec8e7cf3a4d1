//! A key's place in the order, which no other key shares.

use super::order::KeyWord;

/// A key's ordinal and index.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Entry<K> {
    pub ordinal: K,
    pub index: u32,
}

impl<K: KeyWord> Entry<K> {
    /// Compares by ordinal and then index, without branches.
    #[inline(always)]
    pub fn precedes(self, other: Self) -> bool {
        (self.ordinal < other.ordinal)
            | (self.ordinal == other.ordinal) & (self.index < other.index)
    }
}
