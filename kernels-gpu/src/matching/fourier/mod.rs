//! Correlation by double-precision Fourier transforms, for any rank, type, mask and template.
//!
//! A tile of the padded image is read as one long row, and the template is laid out in a row with
//! the same strides. Their one-dimensional correlation holds the tile's windows, whatever the rank.
//!
//! A real row of length 2N is folded into N complex numbers, `(x[j] + i x[j + N]) e^(2 pi i j / 4N)`.
//! A cyclic correlation of folded rows is a correlation of the real ones in which only the terms that
//! wrap round, and belong to no window, change sign. So half-length transforms need no untangling.

mod complex;
mod finish;
mod passes;
mod tiles;
mod transforms;
mod windows;

pub use complex::Complex;
pub use finish::{LastPass, finish_tiles};
pub use passes::{BLOCK_POINTS, Pass};
pub use tiles::{Findings, GATHER_ITEMS, Places, Tiling, gather};
pub use transforms::{Way, fold_taps, fold_tiles, transform, unfold};
pub use windows::{Lines, merge_chunks, slide};
