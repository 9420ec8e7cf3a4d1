//! Long sums, split among the lanes of a warp.

use crate::block::warp::shuffle_xor;
use core::ops::Add;
use cuda_std::warp::WarpShuffleValue;

/// The sum of `value` over each aligned team of `size` lanes, a power of two, in a fixed order.
///
/// Every lane of the warp must make the same call.
#[inline(always)]
pub fn sum<T: WarpShuffleValue + Add<Output = T>>(mut value: T, size: u32) -> T {
    let mut distance = size / 2;
    while distance > 0 {
        value = value + shuffle_xor(value, distance);
        distance /= 2;
    }
    value
}
