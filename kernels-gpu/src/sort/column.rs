//! Arrays whose element width is known only at run time, so that one kernel serves many types.

use super::from_fn;
use super::order::{KeyWord, Order, Word};
use cuda_std::{
    memory::*,
    warp::{WARP_SIZE, lane_id},
};

/// The lanes of a warp, as an index.
pub(super) const LANES: usize = WARP_SIZE as usize;

/// Elements of 1, 2, 4 or 8 bytes in global memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Column {
    start: *mut u8,
    bytes: usize,
}

impl Column {
    /// A column that takes no memory, and reads as 0, 1, 2 and so on.
    pub const INDICES: Self = Self { start: core::ptr::dangling_mut(), bytes: 0 };

    /// The elements of `bytes` bytes from `start` on.
    pub const fn new(start: *mut u8, bytes: usize) -> Self {
        Self { start, bytes }
    }

    /// The size of an element.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        self.bytes
    }

    /// The same memory, as elements of another size.
    #[inline(always)]
    pub const fn with_bytes(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    /// The column without its first `count` elements.
    #[inline(always)]
    pub(super) fn skip(self, count: usize) -> Self {
        Self { start: self.start.wrapping_add(count * self.bytes), ..self }
    }

    /// Whether the elements fill a `W`.
    #[inline(always)]
    pub(super) fn holds<W>(self) -> bool {
        size_of::<W>() == 0 || self.bytes == size_of::<W>()
    }

    /// The same column, which [`holds`](Self::holds) `W`, with a width that the compiler knows.
    #[inline(always)]
    pub(super) fn of<W>(self) -> Self {
        self.with_bytes(size_of::<W>())
    }

    #[inline(always)]
    fn at<T>(self, index: usize) -> *mut T {
        self.start.cast::<T>().wrapping_add(index)
    }

    /// Reads one element, which is no wider than `W`.
    ///
    /// # Safety
    /// `index` is inside the column.
    #[inline(always)]
    pub(super) unsafe fn get<W: Word>(self, index: usize) -> W {
        // SAFETY: each arm reads at the column's own width.
        W::truncate(unsafe {
            match self.bytes {
                _ if size_of::<W>() == 0 => 0,
                8 if size_of::<W>() == 8 => load_global_64(self.at(index)),
                4 => load_global_32(self.at(index)).into(),
                2 => load_global_16(self.at(index)).into(),
                1 => load_global_8(self.at(index)).into(),
                _ => index as u64,
            }
        })
    }

    /// Writes one element.
    ///
    /// # Safety
    /// `index` is inside the column, and no other thread uses it.
    #[inline(always)]
    pub(super) unsafe fn set<W: Word>(self, index: usize, word: W) {
        let bits = word.widen();
        // SAFETY: each arm writes at the column's own width.
        unsafe {
            match self.bytes {
                _ if size_of::<W>() == 0 => {}
                8 => store_global_64(self.at(index), bits),
                4 => store_global_32(self.at(index), bits as u32),
                2 => store_global_16(self.at(index), bits as u32),
                _ => store_global_8(self.at(index), bits as u32),
            }
        }
    }

    /// Reads `N` rows of 32 elements from `first` on, and gives each lane its element of every row.
    /// Elements from `len` on read as `padding`.
    ///
    /// # Safety
    /// The column has `len` elements, no wider than `W`.
    #[inline(always)]
    pub(super) unsafe fn rows<W: Word, const N: usize>(
        self,
        first: usize,
        len: usize,
        padding: W,
    ) -> [W; N] {
        let mine = first + lane_id() as usize;
        let left = len.saturating_sub(mine).min(N * LANES) as u32;
        macro_rules! guarded {
            ($bytes:expr) => {
                from_fn(|row| match ((row * LANES) as u32) < left {
                    // SAFETY: the element lies below `len`.
                    true => unsafe { self.with_bytes($bytes).get(mine + row * LANES) },
                    false => padding,
                })
            };
        }
        match self.bytes {
            _ if self.holds::<W>() && first + N * LANES <= len => {
                // SAFETY: every row lies below `len`.
                from_fn(|row| unsafe { self.of::<W>().get(mine + row * LANES) })
            }
            0 => from_fn(|row| W::truncate((mine + row * LANES) as u64)),
            1 if size_of::<W>() == 4 => guarded!(1),
            2 if size_of::<W>() == 4 => guarded!(2),
            _ => guarded!(size_of::<W>()),
        }
    }
}

/// Keys and their order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Keys {
    /// The keys.
    pub column: Column,
    /// How many there are.
    pub len: usize,
    /// Their order.
    pub order: Order,
}

impl Keys {
    /// The ordinals of [`Column::rows`], padded with the greatest.
    ///
    /// # Safety
    /// The column has `len` keys, for which `K` is the word.
    #[inline(always)]
    pub(super) unsafe fn ordinals<K: KeyWord, const N: usize>(self, first: usize) -> [K; N] {
        // SAFETY: as the caller says.
        unsafe { self.order.ordinals(self.column.rows(first, self.len, self.order.last())) }
    }
}

/// Keys, and the values that travel with them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pairs {
    /// The keys.
    pub keys: Column,
    /// The values.
    pub values: Column,
}
