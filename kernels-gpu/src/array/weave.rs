//! Moves four narrow channels between planes and pixels, as work with alpha must.
//!
//! A pixel is one word here, where [`convert`](super::convert) would move it sample by sample.

use crate::geometry::alpha::RGBA;
use core::array::from_fn;
use cuda_std::{
    kernel,
    memory::{load_wide, store_wide},
    thread,
};

const THREADS: usize = 256;
const TURNS: usize = 4;
/// The pixels that a block moves.
pub const WOVEN_PIXELS: usize = THREADS * TURNS;

/// Copies images of `len` pixels from planes to pixels if it `JOINS`, and else the other way.
///
/// # Safety
/// The grid has a row for each image, with a block for every [`WOVEN_PIXELS`]. Both arrays are dense,
/// and the pixels are aligned to their size.
#[kernel(threads = THREADS, each(T = [u8, u16], JOINS = [false, true]))]
pub unsafe fn weave<T: Copy + 'static, const JOINS: bool>(from: *const T, to: *mut T, len: usize) {
    let image = thread::block_idx_y() as usize * RGBA * len;
    let first = thread::block_idx_x() as usize * WOVEN_PIXELS + thread::thread_idx_x() as usize;
    let (from, to) = (from.wrapping_add(image), to.wrapping_add(image));
    // SAFETY: reads are clamped to the image, and only one thread writes each of its pixels.
    unsafe {
        let pixels: [[T; RGBA]; TURNS] = from_fn(|turn| {
            let place = (first + turn * THREADS).min(len - 1);
            match JOINS {
                true => from_fn(|channel| *from.add(channel * len + place)),
                false => load_wide(from.add(RGBA * place).cast()),
            }
        });
        for turn in 0..TURNS {
            let (place, pixel) = (first + turn * THREADS, pixels[turn]);
            if place < len && JOINS {
                store_wide(to.add(RGBA * place).cast(), pixel);
            } else if place < len {
                (0..RGBA).for_each(|channel| *to.add(channel * len + place) = pixel[channel]);
            }
        }
    }
}
