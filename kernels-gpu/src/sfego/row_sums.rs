//! Running sums along the rows of an image.

use super::sum::{Sum, Summable};
use crate::block::warp::{shuffle, shuffle_up};
use cuda_std::{kernel, thread, warp::lane_id};

/// The loads that a thread has in flight.
const LOADS: usize = 8;

/// Writes the sum of the pixels to the left of every position of a row, and of the whole row.
///
/// # Safety
/// `image` has `height` rows of `width`, and `sums` of `width + 1`. There is a warp for each row.
#[kernel(threads = 128, each(T = [u8, u16, f32]))]
pub unsafe fn sfego_row_sums<T: Summable>(
    image: *const T,
    sums: *mut <T as Summable>::RowSum,
    height: usize,
    width: usize,
) {
    let (row, lane) = (thread::index_x() / 32, lane_id());
    if row >= height {
        return;
    }
    let (mut start, mut carried) = (0, T::RowSum::default());
    // SAFETY: the row exists, and each column is tested.
    unsafe {
        let (pixels, sums) = (image.add(row * width), sums.add(row * (width + 1)));
        if lane == 0 {
            *sums = carried;
        }
        while start < width {
            let xs: [usize; LOADS] = core::array::from_fn(|i| start + 32 * i + lane as usize);
            let values = xs.map(|x| if x < width { *pixels.add(x) } else { T::default() });
            for i in 0..LOADS {
                let mut sum = T::RowSum::from(values[i]);
                for distance in [1, 2, 4, 8, 16] {
                    let before = shuffle_up(sum, distance);
                    sum = if lane >= distance { sum.plus(before) } else { sum };
                }
                if xs[i] < width {
                    *sums.add(xs[i] + 1) = carried.plus(sum);
                }
                carried = carried.plus(shuffle(sum, 31));
            }
            start += 32 * LOADS;
        }
    }
}
