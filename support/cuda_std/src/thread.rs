//! A thread's place in the launch, and barriers.

#[cfg(not(target_os = "cuda"))]
use crate::emulation::{self, Wait};

macro_rules! coordinates {
    ($($doc:literal $name:ident = $intrinsic:ident, $field:ident[$axis:literal];)*) => {$(
        #[doc = $doc]
        #[inline(always)]
        pub fn $name() -> u32 {
            core::cfg_select! {
                // SAFETY: reads a special register.
                target_os = "cuda" => unsafe { core::arch::nvptx::$intrinsic() },
                _ => emulation::current().$field[$axis],
            }
        }
    )*};
}

coordinates! {
    "This thread's index in its block. Blocks are one-dimensional." thread_idx_x = _thread_idx_x, thread_idx[0];
    "The number of threads in a block." block_dim_x = _block_dim_x, block_dim[0];
    "This block's x index in the grid." block_idx_x = _block_idx_x, block_idx[0];
    "This block's y index in the grid." block_idx_y = _block_idx_y, block_idx[1];
    "This block's z index in the grid." block_idx_z = _block_idx_z, block_idx[2];
    "The number of blocks along x." grid_dim_x = _grid_dim_x, grid_dim[0];
    "The number of blocks along y." grid_dim_y = _grid_dim_y, grid_dim[1];
    "The number of blocks along z." grid_dim_z = _grid_dim_z, grid_dim[2];
}

/// This thread's index along x in the whole grid, which may pass 2^32.
#[inline(always)]
pub fn index_x() -> usize {
    block_idx_x() as usize * block_dim_x() as usize + thread_idx_x() as usize
}

/// Waits for every thread of the block, and orders their memory accesses.
///
/// Every thread must reach the same call: none may return before it.
#[inline(always)]
#[cfg_attr(not(target_os = "cuda"), track_caller)]
pub fn sync_threads() {
    core::cfg_select! {
        // SAFETY: the barrier touches no memory.
        target_os = "cuda" => unsafe { core::arch::nvptx::_syncthreads() },
        _ => { sync_threads_count(0); }
    }
}

/// [`sync_threads`], and the number of threads whose `predicate` is not 0.
#[inline(always)]
#[cfg_attr(not(target_os = "cuda"), track_caller)]
pub fn sync_threads_count(predicate: u32) -> u32 {
    core::cfg_select! {
        // SAFETY: the barrier touches no memory.
        target_os = "cuda" => unsafe {
            nvvm!("barrier.cta.red.popc.aligned.all", (0 => u32, predicate != 0 => bool) -> u32)
        },
        _ => emulation::wait(Wait::Block { vote: predicate != 0, at: core::panic::Location::caller() }),
    }
}

/// Pauses this thread for about `nanos` nanoseconds, to spare the memory system in a polling loop.
#[inline(always)]
pub fn nanosleep(nanos: u32) {
    core::cfg_select! {
        // SAFETY: sleeping has no other effect.
        target_os = "cuda" => unsafe {
            core::arch::asm!("nanosleep.u32 {};", in(reg32) nanos, options(nomem, nostack))
        },
        _ => { let _ = (nanos, emulation::wait(Wait::Turn)); }
    }
}
