//! Stable radix sort, and top-k by radix selection.
//!
//! | Job | Kernels |
//! |---|---|
//! | Sort, all tiles on the chip at once | [`resident`] |
//! | Sort, longer | [`sweep`] |
//! | Top-k, small `k` | [`tree`], then [`few`] |
//! | Top-k, any `k` | [`many`], under a [`tree`] if that spares reads; then a sort of the `k` |

mod buckets;
mod column;
mod digits;
pub mod few;
pub mod many;
mod order;
pub mod resident;
pub mod sweep;
pub mod tile;
pub mod tree;

pub use column::{Column, Keys, Pairs};
pub use digits::RADIX;
pub use order::{KeyWord, Nothing, Order, Word};

/// As `core::array::from_fn`, whose loop LLVM does not always unroll.
#[inline(always)]
fn from_fn<T: Copy, const N: usize>(element: impl Fn(usize) -> T) -> [T; N] {
    let mut array = [element(0); N];
    for index in 1..N {
        array[index] = element(index);
    }
    array
}

/// Runs `body` on 0 to `count - 1`, at most 32 of them, without a loop. LLVM leaves long bodies
/// rolled, and the arrays that they index then leave the registers.
#[inline(always)]
fn unrolled(count: usize, mut body: impl FnMut(usize)) {
    macro_rules! steps {
        ($($index:literal)*) => {{$(
            if $index == count {
                return;
            }
            body($index);
        )*}};
    }
    if cfg!(target_os = "cuda") {
        steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    } else {
        (0..count).for_each(body);
    }
}

/// Adds 1 to a counter. Lanes that name the same one are served together.
///
/// # Safety
/// `counter` is in shared memory, and is only incremented until the next barrier.
#[inline(always)]
unsafe fn increment(counter: *mut u32) {
    use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    // SAFETY: as the caller says.
    unsafe { AtomicU32::from_ptr(counter) }.fetch_add(1, Relaxed);
}
