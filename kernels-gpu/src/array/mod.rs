//! Kernels that move whole arrays, whatever they hold.

mod convert;
mod dtype;
mod element;
mod range;
mod weave;

pub use convert::{Lattice, PER_THREAD, Place, Route, TILE_AXES, Tiling, convert};
pub use dtype::DType;
pub use element::{read_as_f32, write_from_f32};
pub use range::{CHECKED_PER_THREAD, flag_out_of_range, is_in_range};
pub use weave::{WOVEN_PIXELS, weave};

use cuda_std::{kernel, memory::load_wide, thread};

/// Reads 16 bytes a thread, which pushes everything else out of the L2 cache before a timing.
///
/// # Safety
/// `zeros` holds 16 zero bytes for each thread.
#[kernel(threads = 256)]
pub unsafe fn read_through(zeros: *mut [u32; 4]) {
    // SAFETY: there is one element for each thread.
    unsafe {
        let mine = zeros.add(thread::index_x());
        // The store never happens, but keeps the load.
        if load_wide(mine).iter().sum::<u32>() == 1 {
            *mine = [0; 4];
        }
    }
}
