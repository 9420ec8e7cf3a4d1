//! Copies the taps of a stretch of pixels to where vector instructions can reach them.

use super::{Aligned, LANES, Lanes, Stretch, VECTOR};
use crate::{geometry::engine::Sample, vectorised};
use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Simd, prelude::*, u32x16};
use kernels_gpu::geometry::{filter::MAX_TAPS, warp::Frame};

/// The words of a pixel that are copied together.
const GROUP: usize = 4;

/// The taps of a stretch. Those of one pixel in one input row are neighbours in memory, and are
/// moved as whole words.
pub struct Gathered {
    /// For each row of taps, each of its words.
    words: Vec<Aligned<u32>>,
    row_words: usize,
    /// The bytes from a pixel's first tap to each of those words.
    places: Vec<usize>,
    /// The bytes from there to the end of the furthest word.
    reach: usize,
}

impl Gathered {
    pub fn new<T: Sample>(frame: &Frame, axes: usize, taps: usize) -> Self {
        let ([slice, row, pixel], rows) = (frame.input.strides(), taps.pow(axes as u32 - 1));
        let row_words = (taps * pixel).div_ceil(T::PER_WORD);
        let starts =
            (0..rows).map(|index| (index / taps * slice + index % taps * row) * size_of::<T>());
        let places: Vec<_> =
            starts.flat_map(|start| (start..).step_by(4).take(row_words)).collect();
        let reach = places.iter().max().map_or(0, |furthest| furthest + 4);
        Self { words: vec![Aligned([0; LANES]); places.len()], row_words, places, reach }
    }

    /// The words of a row of taps.
    #[inline(always)]
    pub fn row(&self, index: usize) -> &[Aligned<u32>] {
        &self.words[index * self.row_words..]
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
        let starts = (bytes.len() + 1).saturating_sub(self.reach);
        let (mut offsets, wanted) = (Aligned([0; LANES]), u64::MAX >> (LANES - len));
        let [inside, unseen] = classify(frame, stretch, size_of::<T>(), starts, &mut offsets.0);
        let groups = self.words.chunks_mut(GROUP).zip(self.places.chunks(GROUP));
        for (words, places) in groups.filter(|_| inside != 0) {
            // SAFETY: some offset is below `starts`, so 0 is too. All are, and no word passes `reach`.
            unsafe {
                match words.len() {
                    1 => copy_words::<1>(bytes, &offsets.0, places, words),
                    2 => copy_words::<2>(bytes, &offsets.0, places, words),
                    3 => copy_words::<3>(bytes, &offsets.0, places, words),
                    _ => copy_words::<GROUP>(bytes, &offsets.0, places, words),
                }
            }
        }
        for lane in set_bits(wanted & !inside & !unseen) {
            self.gather_at_border(frame, stretch, lane, plane, fill);
        }
        unseen & wanted
    }

    #[inline(always)]
    fn gather_at_border<T: Sample>(
        &mut self,
        frame: &Frame,
        stretch: &Stretch,
        lane: usize,
        plane: &[T],
        fill: &[f32],
    ) {
        // An offset that puts any sum of three past the plane.
        const OUTSIDE: usize = usize::MAX / 4;
        let (strides, taps, mut offsets) =
            (frame.input.strides(), stretch.taps, [[0; MAX_TAPS]; 3]);
        for axis in stretch.axes.clone() {
            for (index, offset) in (stretch.firsts[axis].0[lane]..).zip(&mut offsets[axis][..taps])
            {
                let pixel = frame.border.resolve(index, frame.input.sides[axis] as i32);
                *offset = pixel.map_or(OUTSIDE, |pixel| pixel as usize * strides[axis]);
            }
        }
        let (depth, mut first) = (if stretch.axes.len() == 3 { taps } else { 1 }, 0);
        for slice in &offsets[0][..depth] {
            for row in &offsets[1][..taps] {
                let mut index = first;
                for column in &offsets[2][..taps] {
                    for (place, &fill) in (slice + row + column..).zip(fill) {
                        let word: &mut [T] =
                            cast_slice_mut(&mut self.words[index / T::PER_WORD].0[lane..=lane]);
                        word[index % T::PER_WORD] =
                            plane.get(place).copied().unwrap_or(T::from_f32(fill));
                        index += 1;
                    }
                }
                first += self.row_words * T::PER_WORD;
            }
        }
    }
}

/// A bit for each pixel whose taps are all inside and begin at a byte below `starts`, which goes
/// in `offsets`; and a bit for each pixel that sees only the fill. Other offsets stay 0.
fn classify(
    frame: &Frame,
    stretch: &Stretch,
    sample_bytes: usize,
    starts: usize,
    offsets: &mut Lanes<usize>,
) -> [u64; 2] {
    vectorised!(|simd| {
        // Copies, which the loops can keep in registers.
        let (frame, taps, starts) = (*frame, stretch.taps, starts);
        let (mut inside, mut unseen, mut bytes) = ([1; LANES], [0; LANES], [0_usize; LANES]);
        for axis in stretch.axes.clone() {
            let (firsts, stride) =
                (stretch.firsts[axis].0, frame.input.strides()[axis] * sample_bytes);
            for lane in 0..LANES {
                inside[lane] &= u32::from(frame.holds(firsts[lane], axis, taps));
                unseen[lane] |= u32::from(frame.hides(firsts[lane], axis, taps));
            }
            for lane in 0..LANES {
                bytes[lane] =
                    bytes[lane].wrapping_add((firsts[lane] as usize).wrapping_mul(stride));
            }
        }
        for lane in 0..LANES {
            inside[lane] &= u32::from(bytes[lane] < starts);
            offsets[lane] = bytes[lane] & (inside[lane] as usize).wrapping_neg();
        }
        [bits(simd, &inside), bits(simd, &unseen)]
    })
}

/// A bit for each flag that is 1.
#[inline(always)]
fn bits<S: Simd>(simd: S, flags: &Lanes<u32>) -> u64 {
    let mut bits = 0;
    for start in (0..LANES / VECTOR).map(|vector| vector * VECTOR) {
        bits |=
            u32x16::from_slice(simd, &flags[start..][..VECTOR]).simd_eq(1).to_bitmask() << start;
    }
    bits
}

/// Copies the first `N` of the `words`. Inlined, this would become gather instructions, which are
/// slower than plain loads.
///
/// # Safety
/// `bytes` has a word at each of the `places` past each of the `offsets`.
#[inline(never)]
unsafe fn copy_words<const N: usize>(
    bytes: &[u8],
    offsets: &Lanes<usize>,
    places: &[usize],
    words: &mut [Aligned<u32>],
) {
    let (places, words) = (&places[..N], &mut words[..N]);
    for lane in 0..LANES {
        for index in 0..N {
            // SAFETY: the caller vouches for the word.
            words[index].0[lane] = unsafe {
                bytes.as_ptr().add(places[index] + offsets[lane]).cast::<u32>().read_unaligned()
            };
        }
    }
}

/// The places of the bits of `mask` that are set.
#[inline]
pub fn set_bits(mask: u64) -> impl Iterator<Item = usize> {
    let masks = std::iter::successors(Some(mask), |mask| Some(mask & mask.wrapping_sub(1)));
    masks.take_while(|&mask| mask != 0).map(|mask| mask.trailing_zeros() as usize)
}
