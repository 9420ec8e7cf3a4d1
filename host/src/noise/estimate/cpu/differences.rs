//! Reads the differences of a host array where it lies, whatever its type and strides.

use crate::{
    DType, Result,
    array::{Run, Source, Strided, Walk, copy_run},
    device::prefetch,
    noise::estimate::residue::Residue,
    vectorised,
};
use kernels_gpu::{array::read_as_f32, noise::estimate::Sampling, with_constant};
use std::ops::Range;

/// The most differences that are worked out together.
pub const RUN: usize = 256;

/// The corners of a volume's difference.
const CORNERS: usize = 8;

/// The chosen differences of an image.
pub struct Differences<'a> {
    image: &'a Source<'a>,
    sampling: Sampling,
    /// Goes through the first corners of all places.
    places: Walk,
    /// The bytes from the first corner to each. Every bit of its number is a step along one axis.
    corners: Vec<isize>,
    residue: Option<Residue>,
}

/// Where the samples of some differences are gathered, corner by corner.
pub type Samples = [[f32; RUN]; CORNERS];

impl<'a> Differences<'a> {
    /// Those along `axes`, the last first, that `sampling` chooses of an `image` on the host.
    pub fn new(
        image: &'a Source<'a>,
        axes: &[usize],
        sampling: Sampling,
        residue: Option<Residue>,
    ) -> Result<Self> {
        let (mut firsts, mut corners) = (image.strided().clone(), vec![0]);
        assert!(firsts.gpu.is_none());
        for &axis in axes {
            let step = firsts.strides[axis] * firsts.dtype.size() as isize;
            firsts.shape[axis] -= 1;
            corners.extend(corners.clone().into_iter().map(|corner| corner + step));
        }
        let places = Walk::new(&firsts, &Strided::dense(0, DType::U8, &firsts.shape, None))?;
        assert!(sampling.place(sampling.count - 1) < places.len);
        Ok(Self { image, sampling, places, corners, residue })
    }

    /// How many are chosen.
    pub fn len(&self) -> usize {
        self.sampling.count
    }

    /// Fills `sizes` with the bits of at most [`RUN`] chosen differences, from number `first` on.
    pub fn measure_run(&self, first: usize, samples: &mut Samples, sizes: &mut [u32]) {
        let indices = first..first + sizes.len();
        assert!(indices.end <= self.len());
        if self.len() == self.places.len && self.places.sides[0] >= RUN / 16 {
            self.gather_all(indices, samples);
        } else {
            self.gather(indices, samples);
        }
        self.finish(samples, sizes);
    }

    /// The same for any chosen ones, in rising order.
    pub fn measure(&self, indices: &[usize], samples: &mut Samples, sizes: &mut [u32]) {
        assert!(indices.is_sorted() && indices.last() < Some(&self.len()));
        self.gather(indices.iter().copied(), samples);
        self.finish(samples, sizes);
    }

    /// The first corner at `place`, and the places that follow it at equal steps.
    #[inline(always)]
    fn row_from(&self, place: usize) -> (*const u8, Range<usize>) {
        let (address, side) = (self.image.strided().address as *const u8, self.places.sides[0]);
        (address.wrapping_offset(self.places.offsets(place).0), place..place + side - place % side)
    }

    fn gather(&self, indices: impl ExactSizeIterator<Item = usize>, samples: &mut Samples) {
        let (mut firsts, len) = ([std::ptr::null(); RUN], indices.len());
        let (mut start, mut row) = (std::ptr::null(), 0..0);
        // The other corners are in lines that earlier places have read.
        let far = self.corners[self.corners.len() - 1];
        for (index, first) in indices.zip(&mut firsts) {
            let place = self.sampling.place(index);
            if place >= row.end {
                (start, row) = self.row_from(place);
            }
            let along = (place - row.start) as isize * self.places.from_strides[0];
            *first = start.wrapping_offset(along);
            prefetch(first.wrapping_offset(far));
        }
        for (&corner, samples) in self.corners.iter().zip(samples) {
            with_constant!(self.image.dtype(), TYPE => {
                for (first, sample) in firsts[..len].iter().zip(samples) {
                    // SAFETY: every corner of a place is an element of the image.
                    *sample = unsafe { read_as_f32(first.offset(corner), TYPE) };
                }
            });
        }
    }

    /// [`gather`](Self::gather) where every place is chosen, so that whole vectors can be read.
    fn gather_all(&self, places: Range<usize>, samples: &mut Samples) {
        let mut done = 0;
        while done < places.len() {
            let (first, row) = self.row_from(places.start + done);
            let len = row.len().min(places.len() - done);
            for (&corner, samples) in self.corners.iter().zip(&mut *samples) {
                let from = Run {
                    first: first.wrapping_offset(corner).cast_mut(),
                    stride: self.places.from_strides[0],
                    dtype: self.image.dtype(),
                };
                let to = Run::dense(samples[done..][..len].as_mut_ptr(), DType::F32);
                // SAFETY: every corner of the row's places is an element of the image.
                unsafe { copy_run(from, to, len) };
            }
            done += len;
        }
    }

    fn finish(&self, samples: &Samples, sizes: &mut [u32]) {
        match self.corners.len() {
            CORNERS => self.sizes::<2, 4>(samples, sizes),
            4 => self.sizes::<2, 0>(samples, sizes),
            2 => self.sizes::<0, 0>(samples, sizes),
            // A single pixel has no differences.
            _ => sizes.fill(f32::NAN.to_bits()),
        }
    }

    /// `Y` and `Z` are the corners a step along the second and third axes, or 0 without them.
    fn sizes<const Y: usize, const Z: usize>(&self, samples: &Samples, sizes: &mut [u32]) {
        vectorised!(|_| {
            let (mut numbered, residue) = (self.sampling, self.residue);
            numbered.steps = [1, Y, Z];
            for (index, bits) in (0..RUN).zip(sizes) {
                let mut corners = [0.0; CORNERS];
                for corner in 0..2 + Y + Z {
                    corners[corner] = samples[corner][index];
                }
                let size = numbered.magnitude(0, |corner| corners[corner % CORNERS]);
                let size = residue.map_or(size, |residue| residue.sift(size, samples[0][index]));
                *bits = size.to_bits();
            }
        });
    }
}
