//! Copies the taps of a stretch of pixels to where vector instructions can reach them.

use super::{LANES, Lanes, Stretch};
use crate::{geometry::engine::Sample, vectorised};
use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use kernels_gpu::geometry::{filter::MAX_TAPS, warp::Frame};

/// The taps of a stretch. Those of one pixel in one input row are neighbours in memory, and are
/// moved as whole words.
pub struct Gathered {
    /// For each row of taps, each of its words.
    words: Vec<Lanes<u32>>,
    row_words: usize,
    /// The bytes from a pixel's first tap to each row of its taps.
    row_offsets: Vec<usize>,
}

impl Gathered {
    pub fn new<T: Sample>(frame: &Frame, axes: usize, taps: usize) -> Self {
        let ([slice, row, pixel], rows) = (frame.input.strides(), taps.pow(axes as u32 - 1));
        let row_words = (taps * pixel).div_ceil(T::PER_WORD);
        let row_offsets =
            (0..rows).map(|index| (index / taps * slice + index % taps * row) * size_of::<T>());
        Self {
            words: vec![[0; LANES]; rows * row_words],
            row_words,
            row_offsets: row_offsets.collect(),
        }
    }

    /// The words of each row of taps.
    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = &[Lanes<u32>]> {
        self.words.chunks_exact(self.row_words)
    }

    /// Gathers for the first `len` pixels, from the plane at the start of `plane`. Returns a bit
    /// for each of them that sees only the fill, and has been left out.
    pub fn gather<T: Sample>(
        &mut self,
        frame: &Frame,
        stretch: &Stretch,
        len: usize,
        plane: &[T],
        fill: &[f32],
    ) -> u64 {
        let bytes: &[u8] = cast_slice(plane);
        // The last word of a pixel may pass its last tap, but must not pass the array.
        let starts = (bytes.len() + 1)
            .saturating_sub(self.row_offsets[self.row_offsets.len() - 1] + 4 * self.row_words);
        let (mut offsets, wanted) = ([0; LANES], u64::MAX >> (LANES - len));
        let [inside, unseen] = classify(frame, stretch, size_of::<T>(), starts, &mut offsets);
        if inside != 0 {
            for (words, &row_offset) in
                self.words.chunks_exact_mut(self.row_words).zip(&self.row_offsets)
            {
                for (part, words) in words.chunks_mut(4).enumerate() {
                    let bytes = &bytes[row_offset + 16 * part..];
                    match words {
                        [a] => copy_words(bytes, &offsets, [a]),
                        [a, b] => copy_words(bytes, &offsets, [a, b]),
                        [a, b, c] => copy_words(bytes, &offsets, [a, b, c]),
                        [a, b, c, d] => copy_words(bytes, &offsets, [a, b, c, d]),
                        _ => unreachable!("a chunk has one to four words"),
                    }
                }
            }
        }
        for lane in set_bits(wanted & !inside & !unseen) {
            self.gather_at_border(frame, stretch, lane, plane, fill);
        }
        unseen & wanted
    }

    fn gather_at_border<T: Sample>(
        &mut self,
        frame: &Frame,
        stretch: &Stretch,
        lane: usize,
        plane: &[T],
        fill: &[f32],
    ) {
        let (strides, taps) = (frame.input.strides(), stretch.taps);
        let mut offsets = [[Some(0); MAX_TAPS]; 3];
        for axis in stretch.axes.clone() {
            for (index, offset) in
                (stretch.positions[axis][lane].first_tap(taps)..).zip(&mut offsets[axis][..taps])
            {
                let pixel = frame.border.resolve(index, frame.input.sides[axis] as i32);
                *offset = pixel.map(|pixel| pixel as usize * strides[axis]);
            }
        }
        for (slice, words) in offsets[0].iter().zip(self.words.chunks_mut(taps * self.row_words)) {
            for (row, words) in offsets[1].iter().zip(words.chunks_exact_mut(self.row_words)) {
                for (x, column) in offsets[2][..taps].iter().enumerate() {
                    let start = slice
                        .zip(*row)
                        .zip(*column)
                        .map(|((slice, row), column)| slice + row + column);
                    for (channel, &fill) in fill.iter().enumerate() {
                        let index = x * strides[2] + channel;
                        let word: &mut [T] =
                            cast_slice_mut(&mut words[index / T::PER_WORD][lane..=lane]);
                        word[index % T::PER_WORD] =
                            start.map_or_else(|| T::from_f32(fill), |start| plane[start + channel]);
                    }
                }
            }
        }
    }
}

/// A bit for each pixel whose taps are all inside and begin at a byte below `starts`, which goes
/// in `offsets`; and a bit for each pixel that sees only the fill.
fn classify(
    frame: &Frame,
    stretch: &Stretch,
    sample_bytes: usize,
    starts: usize,
    offsets: &mut Lanes<usize>,
) -> [u64; 2] {
    vectorised!(|_| {
        let (mut outside, mut unseen) = (0, 0);
        for axis in stretch.axes.clone() {
            let (positions, stride) =
                (&stretch.positions[axis], frame.input.strides()[axis] * sample_bytes);
            for lane in 0..LANES {
                let first = positions[lane].first_tap(stretch.taps);
                outside |= u64::from(!frame.holds(first, axis, stretch.taps)) << lane;
                unseen |= u64::from(frame.hides(first, axis, stretch.taps)) << lane;
                offsets[lane] = offsets[lane].wrapping_add((first as usize).wrapping_mul(stride));
            }
        }
        let mut inside = 0;
        for lane in 0..LANES {
            let is_inside = outside >> lane & 1 == 0 && offsets[lane] < starts;
            offsets[lane] = if is_inside { offsets[lane] } else { 0 };
            inside |= u64::from(is_inside) << lane;
        }
        [inside, unseen]
    })
}

fn copy_words<const N: usize>(bytes: &[u8], offsets: &Lanes<usize>, words: [&mut Lanes<u32>; N]) {
    for (lane, &offset) in offsets.iter().enumerate() {
        let run = &bytes[offset..offset + 4 * N];
        for index in 0..N {
            words[index][lane] = pod_read_unaligned(&run[4 * index..][..4]);
        }
    }
}

/// The places of the bits of `mask` that are set.
pub fn set_bits(mask: u64) -> impl Iterator<Item = usize> {
    let masks = std::iter::successors(Some(mask), |mask| Some(mask & mask.wrapping_sub(1)));
    masks.take_while(|&mask| mask != 0).map(|mask| mask.trailing_zeros() as usize)
}
