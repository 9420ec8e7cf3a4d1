//! How a brick's padded copy lies on a GPU, and the kernel that makes it.

use super::{
    brick::{Brick, PIXEL_THREADS, own_pixel},
    formula::Weighting,
};
use cuda_std::{atomic::atomic_store_relaxed_32_device, kernel};

/// The floats from one row of a [`Sheet`] to the next.
pub const ROW: usize = 32;

/// The rows of a sheet are a multiple of this.
pub const BAND: usize = 16;

/// One channel of a padded brick, as a tall image with each plane below the one before.
///
/// It is stored in strips of [`ROW`] columns. A thread that walks down a column then needs no
/// arithmetic for its addresses, which would otherwise cost more than the loads.
#[derive(Clone, Copy, Debug)]
pub struct Sheet {
    margin: [u32; 3],
    plane_rows: u32,
    rows: u32,
    columns: u32,
}

impl Sheet {
    /// The sheet of `brick`.
    #[inline(always)]
    pub fn of(brick: &Brick) -> Self {
        let [planes, plane_rows, columns] = brick.padded.map(|side| side as u32);
        Self {
            margin: brick.margin.map(|side| side as u32),
            plane_rows,
            rows: (planes * plane_rows).next_multiple_of(BAND as u32),
            columns: columns.next_multiple_of(ROW as u32),
        }
    }

    /// The floats that it takes.
    #[inline(always)]
    pub fn floats(&self) -> usize {
        (self.rows * self.columns) as usize
    }

    /// The floats from one plane to the next.
    #[inline(always)]
    pub fn plane_stride(&self) -> usize {
        (self.plane_rows * ROW as u32) as usize
    }

    /// The rows and columns between two pixels that are `offset` apart.
    #[inline(always)]
    pub fn step(&self, [z, y, x]: [i32; 3]) -> [i32; 2] {
        [z * self.plane_rows as i32 + y, x]
    }

    /// The row and column of a pixel, counted from the brick's first.
    #[inline(always)]
    pub fn place(&self, pixel: [i32; 3]) -> [i32; 2] {
        self.step([0, 1, 2].map(|axis| self.margin[axis] as i32 + pixel[axis]))
    }

    /// The index of the sample a `step` from `place`. A column outside the sheet reads its last.
    #[inline(always)]
    pub fn index(&self, place: [i32; 2], step: [i32; 2]) -> usize {
        let (row, width) = ((place[0] + step[0]) as u32, ROW as u32);
        let column = ((place[1] + step[1]) as u32).min(self.columns - 1);
        ((column / width * self.rows + row) * width + column % width) as usize
    }
}

/// The rows that a thread of [`nlm_pad`] copies, which share the cost of finding its column.
const PAD_ROWS: usize = 8;

/// The box that has a pixel for each thread of [`nlm_pad`].
#[inline(always)]
pub fn pad_threads(brick: &Brick) -> [usize; 3] {
    [brick.padded[0], brick.padded[1].div_ceil(PAD_ROWS), Sheet::of(brick).columns as usize]
}

/// Makes a brick's padded, scaled copy, and sets `flag` if a sample is NaN or infinite.
///
/// # Safety
/// The grid covers [`pad_threads`] as [`own_pixel`] says. `image` has the brick's layout, and
/// `padded` has room for a [`Sheet`] of each channel. `flag` is a word, or null.
#[kernel(threads = PIXEL_THREADS, blocks = 4)]
pub unsafe fn nlm_pad(
    image: *const f32,
    padded: *mut f32,
    flag: *mut u32,
    brick: Brick,
    weighting: Weighting,
) {
    let Some([z, band, x]) = own_pixel(pad_threads(&brick)) else { return };
    let (sheet, first_row) = (Sheet::of(&brick), band * PAD_ROWS);
    let mut from = [brick.source_offset(0, z) + brick.source_offset(2, x); PAD_ROWS];
    for row in 0..PAD_ROWS {
        from[row] += brick.source_offset(1, first_row + row);
    }
    let to = sheet.index([0, 0], sheet.step([z, first_row, x].map(|at| at as i32)));
    let mut are_finite = true;
    // SAFETY: mirrored coordinates are inside the image, and rows past the plane are not written.
    unsafe {
        for channel in 0..brick.image.channels {
            let mut samples = [0.0; PAD_ROWS];
            for row in 0..PAD_ROWS {
                samples[row] = *image.add(from[row] + channel * brick.image.channel_stride);
            }
            let to = padded.add(channel * sheet.floats() + to);
            for row in 0..PAD_ROWS {
                are_finite &= samples[row].is_finite();
                if first_row + row < brick.padded[1] {
                    *to.add(row * ROW) = weighting.scaled(samples[row]);
                }
            }
        }
        if !are_finite && !flag.is_null() {
            atomic_store_relaxed_32_device(flag, 1);
        }
    }
}
