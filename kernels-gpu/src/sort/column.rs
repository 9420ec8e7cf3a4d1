//! Arrays whose element width is known only at run time, so that one kernel serves many types.

use super::from_fn;
use super::order::{KeyWord, Order, Word};
use core::ops::Range;
use cuda_std::{
    memory::*,
    thread::{block_dim_x, thread_idx_x},
    warp::{WARP_SIZE, lane_id},
};

/// The lanes of a warp, as an index.
pub(super) const LANES: usize = WARP_SIZE as usize;

/// The bytes in a line of the cache.
const LINE: usize = 128;

/// Elements of 1, 2, 4 or 8 bytes in global memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Column {
    start: *mut u8,
    bytes: usize,
}

impl Column {
    /// Stands for 0, 1, 2 and so on, or for no column at all. It takes no memory.
    pub const INDICES: Self = Self { start: core::ptr::dangling_mut(), bytes: 0 };

    /// The elements of `bytes` bytes from `start` on.
    pub const fn new(start: *mut u8, bytes: usize) -> Self {
        Self { start, bytes }
    }

    /// The first element's address.
    pub const fn start<T>(self) -> *mut T {
        self.start.cast()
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

    /// Compiles `body` for each width that is held in a `W`, so that no element pays for the choice.
    #[inline(always)]
    pub(super) fn specialise<W, R>(self, body: impl FnOnce(Self) -> R) -> R {
        match self.bytes {
            1 if size_of::<W>() == 4 => body(self.of::<u8>()),
            2 if size_of::<W>() == 4 => body(self.of::<u16>()),
            _ => body(self.of::<W>()),
        }
    }

    #[inline(always)]
    fn at<T>(self, index: usize) -> *mut T {
        self.start.cast::<T>().wrapping_add(index)
    }

    /// Has the warp start to bring the first `len` elements, up to 32 lines, into the L2 cache.
    ///
    /// # Safety
    /// They are inside the column.
    #[inline(always)]
    pub(super) unsafe fn prefetch_in_warp(self, len: u32) {
        let byte = lane_id() * LINE as u32;
        if byte < len * self.bytes as u32 {
            // SAFETY: the byte is inside the column.
            unsafe { prefetch(self.at::<u8>(byte as usize)) };
        }
    }

    /// Has the block start to bring `elements` into the L2 cache.
    ///
    /// # Safety
    /// They are inside the column.
    #[inline(always)]
    pub(super) unsafe fn prefetch(self, elements: Range<usize>) {
        let mut byte = elements.start * self.bytes + thread_idx_x() as usize * LINE;
        while byte < elements.end * self.bytes {
            // SAFETY: the byte is inside the column.
            unsafe { prefetch(self.at::<u8>(byte)) };
            byte += block_dim_x() as usize * LINE;
        }
    }

    /// Reads one element, for which `W` is the smallest word.
    ///
    /// # Safety
    /// `index` is inside the column, which is in memory.
    #[inline(always)]
    pub(super) unsafe fn get<W: Word>(self, index: usize) -> W {
        // SAFETY: each arm reads at the column's own width.
        W::truncate(unsafe {
            match (size_of::<W>(), self.bytes) {
                (0, _) => 0,
                (8, _) => load_global_64(self.at(index)),
                (_, 1) => load_global_8(self.at(index)).into(),
                (_, 2) => load_global_16(self.at(index)).into(),
                _ => load_global_32(self.at(index)).into(),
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
        if self.holds::<W>() && first + N * LANES <= len {
            // SAFETY: every row lies below `len`.
            return from_fn(|row| unsafe { self.of::<W>().get(mine + row * LANES) });
        }
        self.specialise::<W, _>(
            #[inline(always)]
            |column| {
                from_fn(|row| match ((row * LANES) as u32) < left {
                    // SAFETY: the element lies below `len`.
                    true => unsafe { column.get(mine + row * LANES) },
                    false => padding,
                })
            },
        )
    }

    /// Reads the elements at `indices`, for which `W` is the smallest word.
    ///
    /// # Safety
    /// They are inside the column.
    #[inline(always)]
    pub(super) unsafe fn gather<W: Word, const N: usize>(self, indices: [u32; N]) -> [W; N] {
        self.specialise::<W, _>(
            #[inline(always)]
            // SAFETY: as the caller says.
            |column| from_fn(|turn| unsafe { column.get(indices[turn] as usize) }),
        )
    }

    /// The indices that [`rows`](Self::rows) reads from.
    #[inline(always)]
    fn row_indices<W: Word, const N: usize>(first: usize) -> [W; N] {
        from_fn(|row| W::truncate((first + lane_id() as usize + row * LANES) as u64))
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
///
/// Keys and values that both fit 4 bytes can be *zipped*: `keys` is then 8 bytes wide and has the
/// values in its high halves. A write that covers only part of a 32-byte sector is slow, and a run of
/// zipped pairs has two such ends where two columns have four.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pairs {
    /// The keys.
    pub keys: Column,
    /// The values.
    pub values: Column,
}

/// Whether pairs of these words can be zipped.
pub const fn zips<K, V>() -> bool {
    size_of::<K>() == 4 && size_of::<V>() == 4
}

#[inline(always)]
pub(super) fn zip(key: impl Word, value: impl Word) -> u64 {
    key.widen() | value.widen() << 32
}

#[inline(always)]
pub(super) fn unzip<K: Word, V: Word>(pair: u64) -> (K, V) {
    (K::truncate(pair), V::truncate(pair >> 32))
}

impl Pairs {
    /// Zipped pairs from `start` on.
    #[inline(always)]
    pub const fn zipped(start: Column) -> Self {
        Self { keys: start.with_bytes(8), values: Column::INDICES }
    }

    #[inline(always)]
    pub(super) fn is_zipped<K, V>(self) -> bool {
        zips::<K, V>() && self.keys.bytes == 8
    }

    /// As [`Column::rows`], with `padding` as the key.
    ///
    /// # Safety
    /// There are `len` pairs, no wider than `K` and `V`.
    #[inline(always)]
    pub(super) unsafe fn rows<K: Word, V: Word, const N: usize>(
        self,
        first: usize,
        len: usize,
        padding: K,
    ) -> [(K, V); N] {
        // SAFETY: as the caller says.
        unsafe {
            if self.is_zipped::<K, V>() {
                let pairs: [u64; N] = self.keys.of::<u64>().rows(first, len, padding.widen());
                return from_fn(|row| unzip(pairs[row]));
            }
            let keys: [K; N] = self.keys.rows(first, len, padding);
            let values: [V; N] = match self.values.bytes {
                0 => Column::row_indices(first),
                _ => self.values.rows(first, len, V::truncate(0)),
            };
            from_fn(|row| (keys[row], values[row]))
        }
    }

    /// Writes the pair at index `offset + slot`, wrapping.
    ///
    /// # Safety
    /// That index is inside the columns, and no other thread uses it.
    #[inline(always)]
    pub(super) unsafe fn set<K: Word, V: Word>(
        self,
        offset: usize,
        slot: usize,
        (key, value): (K, V),
    ) {
        // SAFETY: as the caller says.
        unsafe {
            if self.is_zipped::<K, V>() {
                self.keys.of::<u64>().skip(slot).set(offset, zip(key, value));
            } else {
                self.keys.skip(slot).set(offset, key);
                self.values.skip(slot).set(offset, value);
            }
        }
    }
}
