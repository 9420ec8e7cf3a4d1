//! Folding tiles and taps into rows, and scoring the windows of correlated rows.

use super::Complex;
use crate::Pixel;
use crate::matching::{
    THREADS,
    range::Range,
    resolve::Weighing,
    search::{Search, contains, flatten, unflatten, volume},
    term::{Moments, Term, Terms},
};
use cuda_std::{
    kernel,
    memory::{assume_global, load_wide, store_wide},
    thread,
};

/// How the windows of each frame are split into tiles. Tiles are numbered on through the frames.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiling {
    /// The number of tiles along each axis.
    pub counts: [usize; 3],
    /// The windows of a tile along each axis. Those of the last tile may run past the map.
    pub windows: [usize; 3],
    /// The pixels under those windows.
    pub pixels: [usize; 3],
    /// The number of complex points that a tile is folded into.
    pub length: usize,
}

impl Tiling {
    /// The frame of a tile, and its first window.
    #[inline(always)]
    pub fn origin(&self, tile: usize) -> (usize, [usize; 3]) {
        let at = unflatten(self.counts, tile % volume(self.counts));
        (tile / volume(self.counts), core::array::from_fn(|axis| at[axis] * self.windows[axis]))
    }

    /// The factor of point `index` in a folded row whose length is a power of two.
    #[inline(always)]
    fn twist(&self, index: usize) -> Complex {
        Complex::root(index, self.length.trailing_zeros() + 2)
    }

    /// Point `index` of the folded row of `value`, which takes a place in the tile or past its end.
    #[inline(always)]
    fn fold(&self, index: usize, value: impl Fn([usize; 3]) -> f64) -> Complex {
        let [re, im] =
            [index, index + self.length].map(|index| value(unflatten(self.pixels, index)));
        Complex { re, im } * self.twist(index)
    }
}

/// Folds the tiles from `first` on, which are the grid's y. Values are taken from the centre of
/// their frame's range, and then squared if `squared`.
///
/// # Safety
/// `image` starts at the channel and has the size of `search`. `ranges` holds a range for each
/// frame, and `rows` has room for `tiling.length` points a tile.
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
pub unsafe fn fold_tiles<T: Pixel>(
    image: *const T,
    search: Search,
    tiling: Tiling,
    first: usize,
    ranges: *const Range,
    squared: bool,
    rows: *mut Complex,
) {
    let (index, tile) = (thread::index_x(), thread::block_idx_y() as usize);
    if index >= tiling.length {
        return;
    }
    let (frame, [z, y, x]) = tiling.origin(first + tile);
    // SAFETY: `search` keeps every place inside the frame.
    unsafe {
        let centre = ranges.add(frame).read().centre();
        let value = |at: [usize; 3]| {
            let pixel = image
                .add(search.row(frame, z + at[0], y + at[1]) + search.column(x + at[2]))
                .read();
            let distance = f64::from(pixel.to_f32()) - centre;
            if squared { distance * distance } else { distance }
        };
        store_wide(rows.add(tile * tiling.length + index), tiling.fold(index, value));
    }
}

/// Folds a template's taps or weights, scaled to make up for the transforms.
///
/// # Safety
/// `taps` fills the template of `search`, and `row` has room for `tiling.length` points.
#[kernel(threads = THREADS)]
pub unsafe fn fold_taps(taps: *const f64, search: Search, tiling: Tiling, row: *mut Complex) {
    let (index, sides, scale) = (thread::index_x(), search.template, 1.0 / tiling.length as f64);
    if index < tiling.length {
        // SAFETY: only places inside the template are read.
        unsafe {
            let value =
                |at| if contains(sides, at) { *taps.add(flatten(sides, at)) * scale } else { 0.0 };
            store_wide(row.add(index), tiling.fold(index, value));
        }
    }
}

/// The correlated rows of some tiles. Without a mask the last two are null.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Correlations {
    /// The values with the taps.
    pub covariances: *const Complex,
    /// The values with the weights.
    pub means: *const Complex,
    /// The squared values with the weights.
    pub squares: *const Complex,
}

/// Writes the terms of the tiles from `first` on, which are the grid's y.
///
/// # Safety
/// `rows` and `moments` hold those tiles, `ranges` is what they were folded with, and `terms`
/// starts at the channel and has the size of `search`.
#[kernel(threads = THREADS)]
#[expect(clippy::too_many_arguments)]
pub unsafe fn finish_tiles(
    rows: Correlations,
    moments: *const Moments,
    ranges: *const Range,
    search: Search,
    tiling: Tiling,
    first: usize,
    weighing: Weighing,
    terms: Terms,
) {
    // SAFETY: the terms are in global memory.
    unsafe { assume_global(terms.scores) };
    let (index, tile) = (thread::index_x(), thread::block_idx_y() as usize);
    if index >= tiling.length {
        return;
    }
    let (frame, origin) = tiling.origin(first + tile);
    let untwist = tiling.twist(index).conjugate();
    // SAFETY: only windows inside both the tile and the map are read and written.
    unsafe {
        let range = ranges.add(frame).read();
        let unfold = |row: *const Complex| {
            if row.is_null() {
                Complex::default()
            } else {
                assume_global(row);
                load_wide(row.add(tile * tiling.length + index)) * untwist
            }
        };
        let [covariances, means, squares] =
            [rows.covariances, rows.means, rows.squares].map(unfold);
        for half in 0..2 {
            let part = |point: Complex| if half == 0 { point.re } else { point.im };
            let within = unflatten(tiling.pixels, index + half * tiling.length);
            let at = core::array::from_fn(|axis| origin[axis] + within[axis]);
            if !contains(tiling.windows, within) || !contains(search.scores, at) {
                continue;
            }
            let whole = load_wide(
                moments.add(tile * volume(tiling.windows) + flatten(tiling.windows, within)),
            );
            let term = if rows.means.is_null() {
                Term::transformed(part(covariances), whole, weighing.flatness, range.radius())
            } else {
                let weighted = Moments::around(range.centre(), part(means), part(squares));
                Term::masked(
                    part(covariances),
                    weighted,
                    whole,
                    weighing.least_variance,
                    range.radius(),
                )
            };
            terms.write(search.window(frame, at), term);
        }
    }
}
