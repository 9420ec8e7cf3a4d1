//! Disjoint pieces of an array, for threads to fill.

use ndarray::{ArrayViewMut, ArrayViewMut2, Axis, Dimension};

/// Cuts `view` into pieces of `size` along `axis`. The last may be shorter.
pub fn cut<T, D: Dimension>(
    view: ArrayViewMut<T, D>,
    axis: usize,
    size: usize,
) -> impl Iterator<Item = ArrayViewMut<T, D>> {
    let mut rest = Some(view);
    std::iter::from_fn(move || {
        let view = rest.take().filter(|view| !view.is_empty())?;
        let size = size.min(view.len_of(Axis(axis)));
        let (piece, others) = view.split_at(Axis(axis), size);
        rest = Some(others);
        Some(piece)
    })
}

/// Cuts `rows`, of `pitch` elements each, into strips of `width` columns, each with its first column.
pub fn strips<T>(
    rows: &mut [T],
    pitch: usize,
    width: usize,
) -> impl Iterator<Item = (usize, ArrayViewMut2<'_, T>)> {
    let rows = ArrayViewMut2::from_shape((rows.len() / pitch, pitch), rows)
        .expect("whole rows fit the slice");
    (0..).step_by(width).zip(cut(rows, 1, width))
}

/// Row `index` of a strip.
#[inline(always)]
pub fn row<'a, T>(strip: &'a mut ArrayViewMut2<T>, index: usize) -> &'a mut [T] {
    strip.row_mut(index).into_slice().expect("the rows of a strip are contiguous")
}
