//! Disjoint parts of an array on the host, for threads to fill.

use ndarray::{ArrayViewMut, ArrayViewMut2, Axis, Dim, RemoveAxis};

/// A box of an array with `N` axes, after the place at which it starts.
pub type Part<'a, T, const N: usize> = ([usize; N], ArrayViewMut<'a, T, Dim<[usize; N]>>);

/// The parts of `whole` that are `len` long on `axis`, each after the place at which it starts.
#[inline]
pub fn cut<T, D: RemoveAxis>(
    whole: ArrayViewMut<'_, T, D>,
    axis: Axis,
    len: usize,
) -> impl Iterator<Item = (usize, ArrayViewMut<'_, T, D>)> {
    (0..).step_by(len).zip(whole.into_axis_chunks_iter_mut(axis, len))
}

/// Cuts `whole` into boxes of at most `sides`, in row-major order.
pub fn boxes<T, const N: usize>(
    whole: ArrayViewMut<T, Dim<[usize; N]>>,
    sides: [usize; N],
) -> std::vec::IntoIter<Part<T, N>>
where
    Dim<[usize; N]>: RemoveAxis,
{
    let mut boxes = vec![([0; N], whole)];
    for (axis, side) in sides.into_iter().enumerate() {
        let smaller = boxes.into_iter().flat_map(|(mut corner, whole)| {
            cut(whole, Axis(axis), side).map(move |(start, part)| {
                corner[axis] = start;
                (corner, part)
            })
        });
        boxes = smaller.collect();
    }
    boxes.into_iter()
}

/// `samples` as rows of `row_len`, of which it is a multiple.
pub fn as_rows<T>(samples: &mut [T], row_len: usize) -> ArrayViewMut2<'_, T> {
    ArrayViewMut2::from_shape([samples.len() / row_len, row_len], samples).expect("the rows fit")
}

/// Row `index` of a box.
#[inline(always)]
pub fn row<T>(samples: ArrayViewMut2<'_, T>, index: usize) -> &mut [T] {
    samples.index_axis_move(Axis(0), index).into_slice().expect(DENSE_ROWS)
}

/// The rows of a box.
#[inline(always)]
pub fn rows_of<'a, T>(samples: &'a mut ArrayViewMut2<T>) -> impl Iterator<Item = &'a mut [T]> {
    samples.outer_iter_mut().map(|row| row.into_slice().expect(DENSE_ROWS))
}

const DENSE_ROWS: &str = "a row's samples are neighbours";
