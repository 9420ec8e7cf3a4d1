//! Kernels that test the compiler and the emulator. No operation uses them.
//!
//! In each `edge_` kernel a collective stands between two tests of one condition. The compiler
//! must not copy it into both branches, which would be undefined where the condition varies.
//!
//! # Safety
//! All run as one block of [`THREADS`] threads, on `len` words of `data` with `len <= THREADS`.

use crate::block::warp;
use cuda_std::{kernel, mma::mma_m16n8k32_u8, shared::dynamic_shared_mem, thread};

/// The threads of each kernel's only block.
pub const THREADS: usize = 64;

/// Replaces each of the `len` words by what `collective` makes of it. Other threads give it 0.
#[inline(always)]
unsafe fn at_edge(data: *mut u32, len: usize, collective: impl FnOnce(u32) -> u32) {
    let index = thread::thread_idx_x() as usize;
    // SAFETY: the index is tested against the length.
    unsafe {
        let result = collective(if index < len { *data.add(index) } else { 0 });
        if index < len {
            *data.add(index) = result;
        }
    }
}

/// Gives each thread the word of the thread 32 away.
#[kernel(threads = THREADS, shared = 4 * THREADS)]
pub unsafe fn edge_barrier(data: *mut u32, len: usize) {
    let (words, index) = (dynamic_shared_mem::<u32>(), thread::thread_idx_x() as usize);
    // SAFETY: there is a shared word for each thread.
    unsafe {
        at_edge(
            data,
            len,
            #[inline(always)]
            |word| {
                *words.add(index) = word;
                thread::sync_threads();
                *words.add(index ^ 32)
            },
        )
    }
}

/// Gives each thread the word of the next lane.
#[kernel(threads = THREADS)]
pub unsafe fn edge_shuffle(data: *mut u32, len: usize) {
    // SAFETY: the caller's condition is passed on.
    unsafe {
        at_edge(
            data,
            len,
            #[inline(always)]
            |word| warp::shuffle_down(word, 1),
        )
    }
}

/// Gives each thread twice the sum of the bytes of its group of four lanes.
#[kernel(threads = THREADS, arch = [80])]
pub unsafe fn edge_product(data: *mut u32, len: usize) {
    // SAFETY: every lane makes the product.
    unsafe {
        at_edge(
            data,
            len,
            #[inline(always)]
            |word| mma_m16n8k32_u8([word; 4], [0x0101_0101; 2], [0; 4])[0],
        )
    }
}

/// Wrong on purpose, for the emulator to catch.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum Fault {
    WritePastTheEnd,
    WriteBeforeTheStart,
    WritePastSharedMemory,
    SkipABarrier,
    SkipAShuffle,
}

/// Commits `fault`. Never launch it on a real GPU.
#[kernel(threads = THREADS, shared = 4)]
pub unsafe fn faulty(data: *mut u32, len: usize, fault: Fault) {
    // SAFETY: none. The emulator's guard zones take the stray writes.
    unsafe {
        match fault {
            _ if thread::thread_idx_x() == 7 => {}
            Fault::WritePastTheEnd => *data.wrapping_add(len) = 1,
            Fault::WriteBeforeTheStart => *data.wrapping_sub(1) = 1,
            Fault::WritePastSharedMemory => *dynamic_shared_mem::<u32>().wrapping_add(1) = 1,
            Fault::SkipABarrier => thread::sync_threads(),
            Fault::SkipAShuffle => *data = warp::shuffle_up(1, 1),
        }
    }
}
