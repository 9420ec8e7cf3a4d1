//! Makes pixels of planes.

use crate::{DType, vectorised};

pub const MOST_PLANES: usize = 5;

/// Makes so many pixels of the planes that start at the first address and lie so many bytes apart.
///
/// # Safety
/// Those elements are live, and the two arrays lie apart.
pub type Weave = unsafe fn(*const u8, isize, *mut u8, usize);

/// The loop for so many `planes`, if there is one.
pub fn weaver(dtype: DType, planes: usize) -> Option<Weave> {
    let loops: [Weave; MOST_PLANES - 1] =
        with_bits!(dtype, T => [weave::<T, 2>, weave::<T, 3>, weave::<T, 4>, weave::<T, 5>]);
    loops.get(planes.checked_sub(2)?).copied()
}

unsafe fn weave<T: Copy, const PLANES: usize>(
    from: *const u8,
    apart: isize,
    to: *mut u8,
    len: usize,
) {
    // SAFETY: the caller's conditions.
    vectorised!(|_| unsafe {
        // Copies, which the stores cannot be taken to change.
        let (from, to, apart) = (from.cast::<T>(), to.cast::<T>(), apart);
        for index in 0..len {
            let pixel: [T; PLANES] =
                std::array::from_fn(|plane| *from.byte_offset(plane as isize * apart).add(index));
            for (plane, sample) in pixel.into_iter().enumerate() {
                *to.add(index * PLANES + plane) = sample;
            }
        }
    })
}
