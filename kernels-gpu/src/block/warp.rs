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
    for step in 1..WARP_SIZE.ilog2() + 1 {
        value = combine(value, shuffle_xor(value, WARP_SIZE >> step));
    }
    value
}

/// As [`reduce`], but over each run of `lanes` lanes, a power of two.
#[inline(always)]
pub fn reduce_runs<T: WarpShuffleValue>(
    mut value: T,
    lanes: u32,
    combine: impl Fn(T, T) -> T,
) -> T {
    for step in 0..lanes.ilog2() {
        value = combine(value, shuffle_xor(value, 1 << step));
    }
    value
}

/// [`reduce`] for each of `N` values, a power of two, in about `N` shuffles for all of them. Lane `l`
/// gets the result for value `l * N / 32`.
#[inline(always)]
pub fn reduce_each<T: WarpShuffleValue, const N: usize>(
    mut values: [T; N],
    combine: impl Fn(T, T) -> T,
) -> T {
    const { assert!(N.is_power_of_two() && N <= WARP_SIZE as usize) };
    // At each step a lane keeps half of its values, and hands the other half to a partner.
    for step in 1..N.ilog2() + 1 {
        let (half, partner) = (N >> step, WARP_SIZE >> step);
        for index in 0..N / 2 {
            if index < half {
                let (low, high) = (values[index], values[index + half]);
                let (kept, given) =
                    if warp::lane_id() & partner == 0 { (low, high) } else { (high, low) };
                values[index] = combine(kept, shuffle_xor(given, partner));
            }
        }
    }
    reduce_runs(values[0], WARP_SIZE / N as u32, combine)
}

/// The sum of `value` over this lane and those below it.
#[inline(always)]
pub fn inclusive_sum<T: WarpShuffleValue + core::ops::Add<Output = T>>(value: T) -> T {
    inclusive_scan(value, T::add)
}

/// `value` combined over this lane and those below it.
#[inline(always)]
pub fn inclusive_scan<T: WarpShuffleValue>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    for step in 0..WARP_SIZE.ilog2() {
        let below = shuffle_up(value, 1 << step);
        if warp::lane_id() >= 1 << step {
            value = combine(value, below);
        }
    }
    value
}
