//! The kernels of a transform. Its first pass also folds a real row, and its last unfolds one.
//!
//! Arrays of points are whole blocks long and hold at least one whole row, of `length` points.

use super::{
    Complex, Findings, Pass, Places,
    passes::{Block, SHARED, THREADS},
};
use crate::matching::search::{contains, flatten};
use cuda_std::{
    kernel,
    memory::{load_wide, store_wide},
};

/// The factor of point `index` of a folded row.
#[inline(always)]
fn twist(index: usize, length: usize) -> Complex {
    Complex::root(index, length.trailing_zeros() + 2)
}

/// Which row a point belongs to, and its index there.
#[inline(always)]
fn split(point: usize, length: usize) -> (usize, usize) {
    (point >> length.trailing_zeros(), point & (length - 1))
}

/// Runs the first pass on the rows of `value`, which takes a row and an index below `2 * length`.
///
/// # Safety
/// All threads make the call, and `target` has room for the grid's points.
#[inline(always)]
unsafe fn fold(
    pass: Pass,
    length: usize,
    value: impl Fn(usize, usize) -> f64,
    target: *mut Complex,
) {
    let block = Block::new(pass);
    // SAFETY: the caller's conditions.
    unsafe {
        block.load(|point| {
            let (row, index) = split(point, length);
            Complex { re: value(row, index), im: value(row, index + length) } * twist(index, length)
        });
        block.steps::<false>();
        block.store(|point, value| store_wide(target.add(point), value));
    }
}

/// Folds tiles, whose number and pixels are `sizes`. Values are taken from the centre of their tile's range,
/// and then squared if `squared`.
///
/// # Safety
/// `tiles` and `findings` hold those tiles, and `target` has room for the grid's points.
#[kernel(threads = THREADS, blocks = 3, shared = SHARED)]
pub unsafe fn fold_tiles(
    tiles: *const f32,
    findings: *const Findings,
    sizes: [usize; 2],
    squared: bool,
    pass: Pass,
    length: usize,
    target: *mut Complex,
) {
    let [count, size] = sizes;
    // SAFETY: indices stop at the last tile and its last pixel, which pad the rows harmlessly.
    unsafe {
        let value = |row: usize, index: usize| {
            let tile = row.min(count - 1);
            let distance = f64::from(*tiles.add(tile * size + index.min(size - 1)))
                - load_wide(&raw const (*findings.add(tile)).range).centre();
            if squared { distance * distance } else { distance }
        };
        fold(pass, length, value, target);
    }
}

/// Folds a template's taps or weights, laid out in the `places` of a tile and scaled to make up for
/// the transforms.
///
/// # Safety
/// `taps` fills a box of `sides`, and `target` has room for the grid's points.
#[kernel(threads = THREADS, blocks = 3, shared = SHARED)]
pub unsafe fn fold_taps(
    taps: *const f64,
    sides: [usize; 3],
    places: Places,
    pass: Pass,
    length: usize,
    target: *mut Complex,
) {
    let scale = 1.0 / length as f64;
    // SAFETY: only places inside the template are read.
    unsafe {
        let value = |_, index| {
            let at = places.of(index);
            let tap = *taps.add(if contains(sides, at) { flatten(sides, at) } else { 0 });
            if contains(sides, at) { tap * scale } else { 0.0 }
        };
        fold(pass, length, value, target);
    }
}

/// Which way a pass in the middle of a correlation goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Way {
    /// Towards the spectrum.
    Forward,
    /// Back from it.
    Inverse,
    /// Forward, through a product with the conjugate of a filter's spectrum, and back.
    Through,
}

/// Runs one pass from `source` to `target`, which may be the same array.
///
/// # Safety
/// Both arrays hold the grid's points. For [`Way::Through`], `filter` holds a row.
#[kernel(threads = THREADS, blocks = 3, shared = SHARED)]
pub unsafe fn transform(
    source: *const Complex,
    pass: Pass,
    way: Way,
    filter: *const Complex,
    length: usize,
    target: *mut Complex,
) {
    let block = Block::new(pass);
    // SAFETY: blocks own disjoint points, and all threads take the same branches.
    unsafe {
        block.load(|point| load_wide(source.add(point)));
        if way != Way::Inverse {
            block.steps::<false>();
        }
        if way == Way::Through {
            block.multiply(|point| load_wide(filter.add(split(point, length).1)).conjugate());
        }
        if way != Way::Forward {
            block.steps::<true>();
        }
        block.store(|point, value| store_wide(target.add(point), value));
    }
}

/// Undoes the first pass and the folding, into real rows of `2 * length`.
///
/// # Safety
/// `source` holds the grid's points, and `target` has room for twice as many numbers.
#[kernel(threads = THREADS, blocks = 3, shared = SHARED)]
pub unsafe fn unfold(source: *const Complex, pass: Pass, length: usize, target: *mut f64) {
    let block = Block::new(pass);
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        block.load(|point| load_wide(source.add(point)));
        block.steps::<true>();
        block.store(|point, value| {
            let (row, index) = split(point, length);
            let (Complex { re, im }, at) =
                (value * twist(index, length).conjugate(), 2 * length * row + index);
            (*target.add(at), *target.add(at + length)) = (re, im);
        });
    }
}
