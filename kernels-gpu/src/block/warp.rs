//! Exchanges across a whole warp. As with a barrier, all 32 lanes must make the same call.

use cuda_std::warp::{self, FULL_MASK, WARP_SIZE, WarpShuffleValue};

macro_rules! shuffles {
    ($($doc:literal $name:ident($by:ident) = $shuffle:ident;)*) => {$(
        #[doc = $doc]
        #[inline(always)]
        pub fn $name<T: WarpShuffleValue>(value: T, $by: u32) -> T {
            // SAFETY: the whole warp makes the call.
            unsafe { warp::$shuffle(FULL_MASK, value, $by, WARP_SIZE) }.0
        }
    )*};
}

shuffles! {
    "The value of the lane `delta` below, or the caller's own if there is none." shuffle_up(delta) = warp_shuffle_up;
    "The value of the lane `delta` above, or the caller's own if there is none." shuffle_down(delta) = warp_shuffle_down;
    "The value of the lane whose index differs by the bits of `flip`." shuffle_xor(flip) = warp_shuffle_xor;
    "The value of the lane `lane % 32`." shuffle(lane) = warp_shuffle_idx;
}

/// One bit for each lane whose `predicate` holds.
#[inline(always)]
pub fn ballot(predicate: bool) -> u32 {
    // SAFETY: the whole warp makes the call.
    unsafe { warp::warp_vote_ballot(FULL_MASK, predicate) }
}

/// Waits for the whole warp, and orders its memory accesses.
#[inline(always)]
pub fn sync() {
    // SAFETY: the whole warp makes the call.
    unsafe { warp::sync_warp(FULL_MASK) }
}

/// Combines the values of all lanes in a fixed order. A commutative `combine` gives every lane
/// the same result.
#[inline(always)]
pub fn reduce<T: WarpShuffleValue>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    for flip in [16, 8, 4, 2, 1] {
        value = combine(value, shuffle_xor(value, flip));
    }
    value
}
