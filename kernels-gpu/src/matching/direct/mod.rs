//! Exact correlation on integer tensor cores.
//!
//! Pixels become unsigned *levels* of one to three byte *digits*: integers as they are, and floats
//! rounded on a scale of the tile's own. Each image digit meets each template digit in banded matrix
//! products, and window sums are integers too, so the only error is the rounding of floats to levels.
//!
//! The kernels differ in where the window sums come from:
//!
//! | Kernel | Takes | Window sums |
//! |---|---|---|
//! | [`match_directly`] | any types in 2D, and bytes in 3D | Prefix sums of columns |
//! | [`match_narrow`], [`match_colours`] | bytes, in 2D, with a small template | Products with a band of ones |
//! | [`match_banded`] | bytes, in 2D, with a very wide template or a mask of zeros and ones | Products with a band of ones, or with the mask |
//! | [`match_weighted`] | bytes, with any other mask or template | Products with the weights |

mod banded;
mod bands;
mod blends;
mod general;
mod layout;
mod levels;
mod load;
mod narrow;
mod outlet;
mod pool;
mod product;
mod strips;
mod summary;
mod sums;
mod template;
mod weighted;

use super::report::Report;
pub use banded::{banded_layout, match_banded};
pub use general::{BYTE_ROWS, SHORT_ROWS, WIDE_ROWS, general_layout, match_directly, slim_layout};
pub use layout::Layout;
pub use levels::{Levels, Sum};
pub use narrow::{colour_layout, match_colours, match_narrow, narrow_layout};
pub use pool::{Entry, Pool};
pub use summary::Summary;
pub use template::{Fragment, prepare_template};
pub use weighted::{match_weighted, weighted_layout};
