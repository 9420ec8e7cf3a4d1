//! Stable radix sort, and top-k by radix selection.
//!
//! | Job | Kernels |
//! |---|---|
//! | Sort or top-k, a few thousand keys | [`short`] |
//! | Sort, all tiles on the chip at once | [`resident`] |
//! | Sort, longer | [`sweep`], or [`counting`] for narrow keys without values |
//! | Top-k, small `k` | [`tree`], then [`few`] |
//! | Top-k, any `k` | [`many`], then a sort of the `k` |

pub(crate) mod buckets;
mod column;
pub mod counting;
mod digits;
mod entry;
pub mod few;
pub mod limit;
pub mod many;
mod order;
pub mod resident;
mod scale;
pub mod short;
pub mod sieve;
pub mod sweep;
pub mod tile;
pub mod tree;

pub use column::{Column, Keys, Pairs};
pub use digits::RADIX;
pub use order::{KeyWord, Nothing, Order, Word};

use crate::block::unrolled;

/// As `core::array::from_fn`, whose loop LLVM does not always unroll.
#[inline(always)]
fn from_fn<T: Copy, const N: usize>(element: impl Fn(usize) -> T) -> [T; N] {
    let mut array = [element(0); N];
    for index in 1..N {
        array[index] = element(index);
    }
    array
}

/// Adds 1 to a counter, and returns what it held. Lanes that name the same one are served together.
///
/// # Safety
/// `counter` is in shared memory, and is only incremented until the next barrier.
#[inline(always)]
unsafe fn increment(counter: *mut u32) -> u32 {
    use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    // SAFETY: as the caller says.
    unsafe { AtomicU32::from_ptr(counter) }.fetch_add(1, Relaxed)
}
