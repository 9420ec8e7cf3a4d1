//! The pixels and filters that have a short cut. Each is compiled on its own.

use super::{SINGLY, Staged, warp_tile};
use crate::geometry::{WarpFilter, engine::Sample};
use kernels_gpu::geometry::{
    filter::{Cubic, Lanczos, Linear},
    warp::sampler::{Distance, Nearest, Sampler},
};

/// The short cut for so many `axes` and `channels` under a near map, if they have one.
pub fn choose<T: Sample>(
    filter: WarpFilter,
    axes: usize,
    channels: usize,
    alpha: bool,
) -> Option<Staged<T>> {
    macro_rules! cases {
        ($axes:literal, $alpha:literal: $(($bytes:pat, $filter:ident, $channels:literal, $words:expr)),*) => {$(
            if const { matches!(size_of::<T>(), $bytes) }
                && matches!((axes, filter, channels, alpha), ($axes, WarpFilter::$filter, $channels, $alpha))
            {
                const ROWS: usize = <$filter as Sampler>::TAPS.pow($axes - 1);
                return Some(warp_tile::<T, $filter, $axes, $channels, ROWS, { $words }, $alpha>);
            }
        )*};
    }
    // The axes, and whether there is alpha; then the bytes of a sample, the filter, the channels
    // and the words that hold a row of taps.
    cases!(2, false: (1, Linear, 1, 1), (1, Linear, 2, 1), (1, Linear, 3, 2), (1, Linear, 4, 2));
    cases!(2, false: (1, Cubic, 1, 1), (1, Cubic, 3, 4), (1, Cubic, 4, 4));
    cases!(2, true: (1, Linear, 4, 2), (1, Cubic, 4, 4));
    cases!(2, false: (2, Linear, 1, 1), (2, Cubic, 1, 2), (4, Linear, 1, 2), (4, Cubic, 1, 4));
    cases!(2, false: (1, Distance, 1, 1), (2, Distance, 1, 1), (4, Distance, 1, 2));
    cases!(2, false: (2.., Linear, 2, SINGLY), (2.., Linear, 3, SINGLY), (2.., Linear, 4, SINGLY));
    cases!(2, false: (1.., Cubic, 2, SINGLY), (2.., Cubic, 3, SINGLY), (2.., Cubic, 4, SINGLY));
    cases!(2, false: (1.., Lanczos, 3, SINGLY), (1.., Lanczos, 4, SINGLY));
    cases!(2, true: (2.., Linear, 4, SINGLY), (2.., Cubic, 4, SINGLY), (1.., Lanczos, 4, SINGLY));
    cases!(2, false: (1.., Nearest, 1, SINGLY), (1.., Nearest, 2, SINGLY));
    cases!(2, false: (1.., Nearest, 3, SINGLY), (1.., Nearest, 4, SINGLY));
    cases!(3, false: (1, Linear, 1, 1), (1, Linear, 3, 2), (2, Linear, 1, 1), (4, Linear, 1, 2));
    cases!(3, false: (1.., Nearest, 1, SINGLY));
    None
}
