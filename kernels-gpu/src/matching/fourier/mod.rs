//! Correlation by double-precision Fourier transforms, for any rank, type, mask and template.
//!
//! A tile of the padded image is read as one long row, and the template is laid out in a row with
//! the same strides. Their one-dimensional correlation holds the tile's windows, whatever the rank.
//!
//! A real row of length 2N is folded into N complex numbers, `x[j] + i x[j + N]`, and their
//! polynomial is evaluated at the N-th roots of i. Products of such values correlate the real rows,
//! except that the terms which wrap round, and belong to no window, change sign. So half-length
//! transforms need no untangling.
//!
//! [`measure_windows`] first finds the variance of every window. Then [`correlate`] makes one pass
//! over each small tile, or a few over each large one, of which the first reads the image and the
//! last writes the scores.

mod complex;
mod correlate;
mod ends;
mod fold;
mod lines;
mod passes;
mod tiles;
mod unfold;
mod windows;

pub use complex::Complex;
pub use correlate::{Inlet, Outlet, Step, correlate};
pub use ends::{Arrays, Origin};
pub use lines::{Cores, Lines, Reach};
pub use passes::{BLOCK_POINTS, LEAST_POINTS, Pass};
pub use tiles::{Group, Tiling, find_doubts};
pub use windows::{Span, measure_windows, merge_chunks, slide};
