//! Counts the red pixels in small cells, so that the search can skip where no pupil can be.

use super::{
    area::Frame,
    colour::{Colour, read_rgb},
};
use crate::{Pixel, block::warp::reduce_runs};
use cuda_std::{kernel, thread};

/// The least level of a pupil. Its core has a pixel at least this red, a *seed*.
pub const LEAST_LEVEL: f32 = 0.35;

/// The share of a pupil's level above which a pixel is *strong*.
pub const STRONG: f32 = 0.6;

/// Keeps the census's limits below the check's, however those round.
pub const SLACK: f32 = 0.999;

/// The pixels along a side of a cell.
pub const CELL: usize = 8;

/// The bit of a cell that says that it has a seed. Those below count the pixels that may be strong.
pub const SEEDED: u8 = 1 << 7;

/// A cell with a colour that is not finite.
pub const NOT_FINITE: u8 = u8::MAX;

/// What a pixel adds to the sum of its cell.
#[inline(always)]
pub fn marks<T: Pixel>(rgb: [T; 3]) -> u32 {
    let colour = Colour::of(rgb);
    let redness = colour.redness();
    u32::from(redness > SLACK * STRONG * LEAST_LEVEL)
        | u32::from(redness > SLACK * LEAST_LEVEL) << 8
        | u32::from(!T::IS_INTEGER && !colour.is_finite()) << 16
}

/// The cell whose pixels' [`marks`] add up to `sum`.
#[inline(always)]
pub fn cell(sum: u32) -> u8 {
    match sum {
        0..0x100 => sum as u8,
        0x100..0x1_0000 => sum as u8 | SEEDED,
        _ => NOT_FINITE,
    }
}

impl Frame {
    /// The rows and columns of cells.
    #[inline(always)]
    pub fn cells(&self) -> [usize; 2] {
        [self.height.div_ceil(CELL), self.width.div_ceil(CELL)]
    }
}

/// Writes every [`cell`].
///
/// # Safety
/// `image` has the shape `frame`. There are [`CELL`] threads, and room in `cells`, for each cell.
#[kernel(threads = 256, each(T = [u8, u16, f32]))]
pub unsafe fn red_eye_census<T: Pixel>(image: *const T, frame: Frame, cells: *mut u8) {
    let (index, [rows, columns]) = (thread::index_x(), frame.cells());
    let padded_width = columns.max(1) * CELL;
    let (top, x) = (index / padded_width * CELL, index % padded_width);
    let mut sum = 0;
    for row in 0..CELL {
        let pixel = (top + row).min(frame.height - 1) * frame.width + x.min(frame.width - 1);
        // SAFETY: the pixel is in the frame.
        let marks = marks(unsafe { read_rgb(image, pixel * frame.channels) });
        sum += if (top + row < frame.height) & (x < frame.width) { marks } else { 0 };
    }
    let sum = reduce_runs(sum, CELL as u32, u32::wrapping_add);
    if index.is_multiple_of(CELL) && index / CELL < rows * columns {
        // SAFETY: the cell exists.
        unsafe { *cells.add(index / CELL) = cell(sum) };
    }
}
