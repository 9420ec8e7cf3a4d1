//! Copying rows of any alignment to shared memory, 16 bytes at a time.
//!
//! The rows of a copy are as far apart as the image's, modulo 16, and the first starts at the same
//! place in its chunk. Every chunk is then aligned at both ends, whatever the image's width.

use cuda_std::{
    ARCH,
    bits::opaque,
    memory::{
        copy_async, copy_async_commit, copy_async_past, copy_async_wait, load_wide, store_wide,
    },
};

/// The bytes in a chunk.
pub const CHUNK: u32 = 16;

/// Bytes that move together.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Chunk(pub [u32; 4]);

/// The chunks that cover `bytes` bytes at any alignment.
pub fn chunks_over(bytes: usize) -> usize {
    (bytes + CHUNK as usize - 1).div_ceil(CHUNK as usize)
}

/// The least distance between copies of lines that take up `bytes` and were `stride` bytes apart.
pub fn pitch(bytes: usize, stride: usize) -> usize {
    bytes.next_multiple_of(CHUNK as usize) + stride % CHUNK as usize
}

/// The start of the chunk that holds `byte`.
#[inline(always)]
pub(super) fn start_of_chunk(byte: *const u8) -> *const u8 {
    byte.map_addr(|at| at & !(CHUNK as usize - 1))
}

/// Starts copying the chunk at `from`, as far as it is before `end`.
///
/// # Safety
/// Both are aligned, `to` is in shared memory, and `from` is not before the buffer that has `end`.
#[inline(always)]
pub(super) unsafe fn start_copy(to: *mut u8, from: *const u8, end: *const u8) {
    // SAFETY: only bytes before `end` are read.
    unsafe {
        if from.wrapping_add(CHUNK as usize) <= end {
            copy_async(to.cast::<Chunk>(), from.cast());
        } else {
            let mut byte = 0;
            while from.wrapping_add(byte as usize) < end {
                *to.add(byte as usize) = *from.add(byte as usize);
                byte = opaque(byte + 1);
            }
        }
    }
}

/// Starts copying each chunk that is wanted, to the byte of `shared` that `chunk` gives with it.
///
/// # Safety
/// Both places of a wanted chunk are valid and aligned.
#[inline(always)]
pub(super) unsafe fn start_copies<const N: usize>(
    shared: *mut u8,
    chunk: impl Fn(u32) -> (bool, u32, *const u8),
) {
    let mut loaded = [Chunk([0; 4]); N];
    // SAFETY: the caller vouches for the chunks.
    unsafe {
        for index in 0..N {
            match chunk(index as u32) {
                (true, to, from) if ARCH >= 80 => copy_async_past(shared, to, from.cast::<Chunk>()),
                // Where a copy waits for its load, all loads go first.
                (true, _, from) => loaded[index] = load_wide(from.cast()),
                _ => {}
            }
        }
        for index in 0..if ARCH >= 80 { 0 } else { N } {
            if let (true, to, _) = chunk(index as u32) {
                store_wide(shared.add(to as usize).cast(), loaded[index]);
            }
        }
    }
}

/// Waits for the copies that this thread has started.
#[inline(always)]
pub(super) fn finish_copies() {
    copy_async_commit();
    copy_async_wait::<0>();
}
