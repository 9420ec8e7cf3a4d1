//! Exchanges between the 32 lanes of a warp.
//!
//! The `unsafe` functions share one condition: the caller is in `mask`, and every lane in `mask`
//! makes the same call with the same mask.

#[cfg(not(target_os = "cuda"))]
use crate::emulation::exchange;

/// The number of lanes in a warp.
pub const WARP_SIZE: u32 = 32;

/// The mask that names every lane.
pub const FULL_MASK: u32 = u32::MAX;

/// This thread's index in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    crate::thread::thread_idx_x() % WARP_SIZE
}

/// Waits for the lanes in `mask`, and orders their memory accesses.
///
/// # Safety
/// See the [module](self).
#[inline(always)]
pub unsafe fn sync_warp(mask: u32) {
    core::cfg_select! {
        // SAFETY: the caller's condition is the instruction's.
        target_os = "cuda" => unsafe { nvvm!("bar.warp.sync", (mask => u32)) },
        _ => { exchange("sync_warp", mask, []); }
    }
}

/// A value that can cross lanes, as one or two 32-bit words.
pub trait WarpShuffleValue: Copy {
    /// The value's bits, zero-extended.
    fn into_words(self) -> u64;
    /// The inverse of [`into_words`](Self::into_words).
    fn from_words(words: u64) -> Self;
}

macro_rules! shuffle_values {
    ($($type:ty: $bits:ty),*) => {$(
        impl WarpShuffleValue for $type {
            #[inline(always)]
            fn into_words(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }
            #[inline(always)]
            fn from_words(words: u64) -> Self {
                Self::from_ne_bytes((words as $bits).to_ne_bytes())
            }
        }
    )*};
}
shuffle_values!(u8: u8, u16: u16, u32: u32, i32: u32, f32: u32, u64: u64, i64: u64, f64: u64);

macro_rules! shuffles {
    ($($doc:literal $name:ident = $mode:literal, $clamp:literal, |$lane:ident, $by:ident, $width:ident| $source:expr;)*) => {$(
        #[doc = $doc]
        ///
        /// Lanes form groups of `width`, a power of two. Where the source would lie outside the
        /// group, the result is the caller's own value and `false`.
        ///
        /// # Safety
        /// See the [module](self).
        #[inline(always)]
        pub unsafe fn $name<T: WarpShuffleValue>(mask: u32, value: T, $by: u32, $width: u32) -> (T, bool) {
            let $lane = lane_id();
            let source: u32 = $source;
            let inside = source / $width == $lane / $width;
            let (low, high) = (value.into_words() as u32, (value.into_words() >> 32) as u32);
            let (low, high) = core::cfg_select! {
                // SAFETY: the caller's condition is the instruction's.
                target_os = "cuda" => unsafe {
                    let limits = (WARP_SIZE - $width) << 8 | $clamp;
                    let low = nvvm!(concat!("shfl.sync.", $mode, ".i32"), (mask => u32, low => u32, $by => u32, limits => u32) -> u32);
                    match size_of::<T>() {
                        8 => (low, nvvm!(concat!("shfl.sync.", $mode, ".i32"), (mask => u32, high => u32, $by => u32, limits => u32) -> u32)),
                        _ => (low, 0),
                    }
                },
                _ => {{
                    let words = exchange(stringify!($name), mask, [low, high]);
                    let from = if inside { source } else { $lane } as usize;
                    (words[0][from], words[1][from])
                }}
            };
            (T::from_words(u64::from(high) << 32 | u64::from(low)), inside)
        }
    )*};
}

shuffles! {
    "The value of the lane `delta` below this one."
    warp_shuffle_up = "up", 0, |lane, delta, width| lane.wrapping_sub(delta);
    "The value of the lane `delta` above this one."
    warp_shuffle_down = "down", 31, |lane, delta, width| lane + delta;
    "The value of lane `lane_id() ^ lane_mask`, with `lane_mask` below `width`."
    warp_shuffle_xor = "bfly", 31, |lane, lane_mask, width| lane ^ lane_mask;
    "The value of lane `idx % width` of this lane's group."
    warp_shuffle_idx = "idx", 31, |lane, idx, width| lane / width * width + idx % width;
}

/// The lanes of `mask` for which `test` holds on the word that they sent.
#[cfg(not(target_os = "cuda"))]
fn lanes_where(name: &'static str, mask: u32, word: u32, test: impl Fn(u32) -> bool) -> u32 {
    let words = &exchange(name, mask, [word])[0];
    words.iter().rev().fold(0, |lanes, &word| lanes << 1 | u32::from(test(word))) & mask
}

/// One bit for each lane in `mask` whose `predicate` holds.
///
/// # Safety
/// See the [module](self).
#[inline(always)]
pub unsafe fn warp_vote_ballot(mask: u32, predicate: bool) -> u32 {
    core::cfg_select! {
        // SAFETY: the caller's condition is the instruction's.
        target_os = "cuda" => unsafe { nvvm!("vote.ballot.sync", (mask => u32, predicate => bool) -> u32) },
        _ => lanes_where("warp_vote_ballot", mask, predicate.into(), |word| word != 0),
    }
}

/// One bit for each lane in `mask` that holds the same `value` as this one.
///
/// # Safety
/// See the [module](self).
#[inline(always)]
pub unsafe fn warp_match_any(mask: u32, value: u32) -> u32 {
    core::cfg_select! {
        // SAFETY: the caller's condition is the instruction's.
        target_os = "cuda" => unsafe { nvvm!("match.any.sync.i32", (mask => u32, value => u32) -> u32) },
        _ => lanes_where("warp_match_any", mask, value, |word| word == value),
    }
}
