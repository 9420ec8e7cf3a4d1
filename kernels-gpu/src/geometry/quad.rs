//! The four samples of a row that a thread works on.

use super::sample::Sample;
use core::array::from_fn;
use cuda_std::memory::{load_wide, store_wide};

/// The threads that take neighbouring samples of a row that is not aligned.
pub const RUN: u32 = 16;

/// One thread's four columns in a span that a team shares.
///
/// Where rows are `ALIGNED` to four samples they are neighbours, and move together. Elsewhere they
/// move one by one.
#[derive(Clone, Copy)]
pub struct Quad<const ALIGNED: bool> {
    first: u32,
    apart: u32,
    span: u32,
}

impl<const ALIGNED: bool> Quad<ALIGNED> {
    /// The columns of thread `rank`, of which those below `span` exist. Unless they are aligned,
    /// they are `run` apart, and so many threads take neighbouring ones.
    #[inline(always)]
    pub fn new(rank: u32, run: u32, span: u32) -> Self {
        let apart = if ALIGNED { 1 } else { run };
        Self { first: rank / apart * 4 * apart + rank % apart, apart, span }
    }

    /// The column of this `index`, from 0 to 3.
    #[inline(always)]
    pub fn column(&self, index: usize) -> usize {
        (self.first + index as u32 * self.apart) as usize
    }

    /// Whether the column of this `index` exists.
    #[inline(always)]
    pub fn has(&self, index: usize) -> bool {
        self.column(if ALIGNED { 0 } else { index }) < self.span as usize
    }

    /// Reads the columns, for [`unpack`](Self::unpack). Those that do not exist are 0.
    ///
    /// # Safety
    /// `first` is the first column in some row, and it exists.
    #[inline(always)]
    pub unsafe fn read<T: Sample>(&self, first: *const T) -> [u32; 4] {
        // SAFETY: only columns of the span are read.
        unsafe {
            match size_of::<T>() {
                _ if !ALIGNED => from_fn(|index| match index == 0 || self.has(index) {
                    true => (*first.add(index * self.apart as usize)).raw().to_bits(),
                    false => 0,
                }),
                1 => [load_wide(first.cast()), 0, 0, 0],
                2 => {
                    let [low, high] = load_wide(first.cast());
                    [low, high, 0, 0]
                }
                _ => load_wide(first.cast()),
            }
        }
    }

    /// The [raw](Sample::raw) samples in what was read.
    #[inline(always)]
    pub fn unpack<T: Sample>(words: [u32; 4]) -> [f32; 4] {
        from_fn(|index| match ALIGNED {
            true => T::unpack(words[index / T::PER_WORD], index % T::PER_WORD),
            false => f32::from_bits(words[index]),
        })
    }

    /// Writes the [truncated](Sample::truncate) `sums` to the columns that exist.
    ///
    /// # Safety
    /// `row` is the start of the span in some row.
    #[inline(always)]
    pub unsafe fn write<T: Sample>(&self, row: *mut T, sums: [f32; 4]) {
        for index in 0..if ALIGNED { 1 } else { 4 } {
            if self.has(index) {
                // SAFETY: the columns are in the span.
                unsafe {
                    let to = row.add(self.column(index));
                    if ALIGNED {
                        write_packed(to, T::pack(sums))
                    } else {
                        *to = T::truncate(sums[index])
                    }
                }
            }
        }
    }
}

/// Writes four [packed](Sample::pack) samples with one instruction.
///
/// # Safety
/// `to` points to four samples and is aligned to their size together.
#[inline(always)]
pub unsafe fn write_packed<T: Sample>(to: *mut T, words: [u32; 4]) {
    // SAFETY: each arm writes the four samples and no more.
    unsafe {
        match size_of::<T>() {
            1 => store_wide(to.cast(), words[0]),
            2 => store_wide(to.cast(), [words[0], words[1]]),
            _ => store_wide(to.cast(), words),
        }
    }
}
