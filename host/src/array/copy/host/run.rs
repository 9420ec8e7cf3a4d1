//! Copies evenly spaced elements.

use crate::{DType, vectorised};
use kernels_gpu::{
    array::{read_as_f32, write_from_f32},
    with_constant,
};
use std::mem::MaybeUninit;

/// The most elements of a run, few enough to stay in the first cache.
pub const RUN: usize = 1024;

/// Room for a run of any type.
pub type Scratch = MaybeUninit<[u64; RUN]>;

/// Elements that lie `stride` bytes apart.
#[derive(Clone, Copy)]
pub struct Run {
    pub first: *mut u8,
    pub stride: isize,
    pub dtype: DType,
}

impl Run {
    /// Elements without gaps.
    pub fn dense<T>(first: *mut T, dtype: DType) -> Self {
        Self { first: first.cast(), stride: dtype.size() as isize, dtype }
    }

    pub fn is_dense(self) -> bool {
        self.stride == self.dtype.size() as isize
    }

    /// The run that starts `count` times so many `bytes` on.
    pub fn moved(self, count: usize, bytes: isize) -> Self {
        Self { first: self.first.wrapping_offset(count as isize * bytes), ..self }
    }
}

/// Copies `len` elements: bit for bit if their types are equal, and otherwise through `f32`.
///
/// # Safety
/// Both runs have so many, at most [`RUN`]. They lie apart, and `to` is writable.
#[inline]
pub unsafe fn copy_run(from: Run, to: Run, len: usize) {
    // SAFETY: the caller's conditions are those of each.
    unsafe {
        if from.dtype != to.dtype {
            convert(from, to, len)
        } else if from.is_dense() && to.is_dense() {
            to.first.copy_from_nonoverlapping(from.first, len * to.dtype.size())
        } else {
            with_bits!(to.dtype, T => move_bits::<T>(from, to, len))
        }
    }
}

unsafe fn move_bits<T: Copy>(from: Run, to: Run, len: usize) {
    #[inline(always)]
    unsafe fn stepping<T: Copy>(from: *const T, to: *mut T, steps: [isize; 2], len: usize) {
        for index in 0..len as isize {
            // SAFETY: the caller vouches for the elements.
            unsafe { *to.offset(index * steps[1]) = *from.offset(index * steps[0]) };
        }
    }
    let steps = [from, to].map(|run| run.stride / size_of::<T>() as isize);
    let (from, to) = (from.first.cast::<T>(), to.first.cast::<T>());
    // Only constant steps vectorise. These are of a flip, and of one channel among a few.
    // SAFETY: the caller vouches for the elements.
    vectorised!(|_| unsafe {
        match steps {
            [-1, 1] => stepping(from, to, [-1, 1], len),
            [2, 1] => stepping(from, to, [2, 1], len),
            [3, 1] => stepping(from, to, [3, 1], len),
            [4, 1] => stepping(from, to, [4, 1], len),
            [5, 1] => stepping(from, to, [5, 1], len),
            _ => stepping(from, to, steps, len),
        }
    })
}

/// Closes the gaps of either run, so that converting vectorises.
unsafe fn convert(from: Run, to: Run, len: usize) {
    let mut scratch = Scratch::uninit();
    // SAFETY: the caller vouches for the runs, and the scratch is filled before it is read.
    unsafe {
        if from.is_dense() && to.is_dense() {
            return convert_dense(from, to, len);
        }
        let gapped = if from.is_dense() { to } else { from };
        let between = Run::dense(scratch.as_mut_ptr(), gapped.dtype);
        copy_run(from, between, len);
        copy_run(between, to, len);
    }
}

unsafe fn convert_dense(from: Run, to: Run, len: usize) {
    let mut values = MaybeUninit::<[f32; RUN]>::uninit();
    // SAFETY: the caller vouches for the runs, and `values` is read only where it was written.
    vectorised!(|_| unsafe {
        // Copies, which the stores cannot be taken to change.
        let (from, to, len, values) = (from, to, len, values.as_mut_ptr().cast::<f32>());
        with_constant!(from.dtype, FROM => for index in 0..len {
            *values.add(index) = read_as_f32(from.first.add(index * FROM.size()), FROM);
        });
        with_constant!(to.dtype, TO => for index in 0..len {
            write_from_f32(to.first.add(index * TO.size()), TO, *values.add(index));
        });
    });
}
