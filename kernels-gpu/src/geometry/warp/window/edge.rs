//! The chunks of a window that reach past the image, where the border rule holds.

use super::View;
use crate::geometry::{
    chunk::{CHUNK, Chunk, start_of_chunk},
    sample::Sample,
    stepped,
};
use core::array::from_fn;
use cuda_std::{
    bits::{mad_wide, opaque},
    memory::{load_wide, store_wide},
};

impl<T: Sample, const D: usize> View<'_, T, D> {
    /// Writes the chunk `along` bytes into the row at `y` and `place`, whatever it holds. It `is_whole`
    /// if it lies within the sides of an aligned image.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), and the chunk is in the window.
    #[inline(always)]
    pub(super) unsafe fn write_chunk(
        &self,
        shared: *mut u8,
        at: [u32; 3],
        is_constant: bool,
        is_whole: bool,
    ) {
        let ([y, place, along], from) = (at, self.source(at));
        let offset = self.offset(y, place).wrapping_add(along);
        let byte = along as i32 - (offset % CHUNK) as i32;
        let has_row = (D == 2 || self.holds(1, y)) & self.holds(3 - D, place);
        let kept = self
            .bytes_inside()
            .map(|end| if has_row { (end - byte).clamp(0, CHUNK as i32) as u32 } else { 0 });
        // SAFETY: the caller vouches for the copy, and the input's chunk is read only if it can be.
        unsafe {
            let to = shared.add((offset & !(CHUNK - 1)) as usize);
            if is_constant && (kept[0] >= kept[1] || self.is_readable(from)) {
                self.fill_round(to, start_of_chunk(from), kept, byte);
            } else {
                self.extend(
                    to.cast(),
                    if D == 2 { [0, place] } else { [place, y] },
                    byte,
                    is_whole,
                );
            }
        }
    }

    /// The pixel, from the window's first, and the channel at `byte`, which is at least -15.
    #[inline(always)]
    fn sample_at(&self, byte: i32) -> (i32, u32) {
        // Counting from a chunk's worth of pixels earlier keeps the division unsigned.
        let sample = (byte + (CHUNK * self.strides.along[2]) as i32) as u32 / size_of::<T>() as u32;
        let [x, channel] = self.channels.divide(sample);
        (x as i32 - CHUNK as i32, channel)
    }

    /// The chunk of fill that starts at `byte` of a row.
    #[inline(always)]
    pub(super) fn fill(&self, byte: i32) -> Chunk {
        // SAFETY: there is a chunk for each channel.
        unsafe { load_wide(self.fills.cast::<Chunk>().add(self.sample_at(byte).1 as usize)) }
    }

    /// Writes a chunk of the fill, but for the `kept` range of bytes, which come from `from`.
    ///
    /// # Safety
    /// `to` is a chunk of shared memory, and `from` one of the input unless nothing is kept.
    #[inline(always)]
    unsafe fn fill_round(&self, to: *mut u8, from: *const u8, kept: [u32; 2], byte: i32) {
        // SAFETY: the caller vouches for both chunks.
        unsafe {
            let Chunk(mut words) = self.fill(byte);
            if kept[0] < kept[1] {
                let (Chunk(image), bits) =
                    (load_wide(from.cast()), (1_u32 << kept[1]) - (1 << kept[0]));
                words = from_fn(|word| {
                    // Spreads four bits over four bytes.
                    let mask = (((bits >> (4 * word) & 15) * 0x0020_4081) & 0x0101_0101) * 0xff;
                    image[word] & mask | words[word] & !mask
                });
            }
            store_wide(to.cast(), words);
        }
    }

    /// Writes a chunk by any border rule. Unless it `is_whole`, as a chunk of some row, that takes a
    /// sample at a time.
    ///
    /// # Safety
    /// `to` is a chunk of shared memory.
    #[inline(always)]
    unsafe fn extend(&self, to: *mut T, [z, y]: [u32; 2], byte: i32, is_whole: bool) {
        let resolve = |axis: usize, index: i32| {
            self.frame.border.resolve(self.first[axis] + index, self.side(axis))
        };
        let row = if D == 2 { Some(0) } else { resolve(0, z as i32) }.zip(resolve(1, y as i32));
        let row = row.map(|(z, y)| self.strides.pixel::<T, D>(self.plane, [z as i32, y as i32, 0]));
        if let Some(row) = row
            && is_whole
        {
            let first = mad_wide(self.first[2], self.strides.along[2] as i32, byte.into());
            // SAFETY: the caller vouches for both chunks.
            return unsafe {
                store_wide(to.cast::<Chunk>(), load_wide(row.byte_offset(first as isize).cast()))
            };
        }
        let mut index = 0;
        while index < CHUNK / size_of::<T>() as u32 {
            let (x, channel) = self.sample_at(byte + (index * size_of::<T>() as u32) as i32);
            let pixel = row
                .zip(resolve(2, x))
                .map_or(self.fills, |(row, x)| stepped(row, x, self.strides.along[2]));
            // SAFETY: the border rule gives a pixel of the plane, and the caller vouches for `to`.
            unsafe { *to.add(index as usize) = *pixel.add(channel as usize) };
            index = opaque(index + 1);
        }
    }
}
