//! The rows of a box, and the copy of a tile with its margin.

use crate::array::parts;
use kernels_gpu::sfego::{place::Place, tile::Patch};
use ndarray::{ArrayViewMut3, Axis};

/// A dense array of `sides`.
pub fn view<V>(values: &mut [V], sides: [usize; 3]) -> ArrayViewMut3<'_, V> {
    ArrayViewMut3::from_shape(sides, values).expect("the values fill the sides")
}

/// The row `y` of the slice `z` of a box.
#[inline(always)]
pub fn row<'a, V>(array: &'a mut ArrayViewMut3<V>, z: usize, y: usize) -> &'a mut [V] {
    parts::row(array.index_axis_mut(Axis(0), z), y)
}

/// Fills `copy` with the `patch` of `array` round a tile's origin, and `outside` beyond the array.
#[inline(always)]
pub fn copy_patch<T: Copy, V: Copy>(
    copy: &mut [V],
    patch: &Patch,
    (array, origin): (&[T], &Place),
    outside: V,
    convert: impl Fn(T) -> V,
) {
    let ([depth, height, width], [front, top, left]) = (patch.sides, patch.margin);
    let [start, end] = origin.room[2].map(|end| (end + left).clamp(0, width) as usize);
    for z in -front..depth - front {
        for y in -top..height - top {
            let row = &mut copy[patch.index([z, y, -left])..][..width as usize];
            let Some(first) = origin.index([z, y, start as i32 - left]) else {
                row.fill(outside);
                continue;
            };
            if end - start < row.len() {
                row.fill(outside);
            }
            let (to, from) = (&mut row[start..end], &array[first..][..end - start]);
            for x in 0..to.len() {
                to[x] = convert(from[x]);
            }
        }
    }
}

/// The `N` values of `values` from `start + offset` on.
#[inline(always)]
pub fn lanes<V, const N: usize>(values: &[V], start: usize, offset: i32) -> &[V; N] {
    let start = start.wrapping_add_signed(offset as isize);
    values[start..].first_chunk().expect("offsets stay inside a tile's margin")
}
