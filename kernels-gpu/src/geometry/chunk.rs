//! Copying rows of any alignment to shared memory, 16 bytes at a time.
//!
//! The rows of a copy are as far apart as the image's, modulo 16, and the first starts at the same
//! place in its chunk. Every chunk is then aligned at both ends, whatever the image's width.

use cuda_std::{
    bits::opaque,
    memory::{copy_async, copy_async_commit, copy_async_wait},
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

/// Waits for the copies that this thread has started.
#[inline(always)]
pub(super) fn finish_copies() {
    copy_async_commit();
    copy_async_wait::<0>();
}
