//! Reordering and converting between two arrays on the host.

use super::{MOST_CHANNELS, Strided, nearest_in_source, walk};
use crate::{Result, device::Cpu, vectorised};
use kernels_gpu::{
    array::{Walk, read_as_f32, write_from_f32},
    with_constant,
};

/// The elements that the host converts at a time, few enough to stay in the first cache.
const RUN: usize = 1024;
const ELEMENTS_A_TASK: usize = 1 << 18;

/// # Safety
/// As for [`super::copy`], with both arrays on the host.
pub unsafe fn copy(cpu: &Cpu, from: &Strided, to: &Strided) -> Result<()> {
    let mut walk = walk(from, to)?;
    let nearest = nearest_in_source(&walk);
    if walk.sides[nearest] <= MOST_CHANNELS && walk.sides[0] > MOST_CHANNELS {
        walk.swap(0, nearest);
        walk.swap(1, nearest.max(1));
    }
    // A few interleaved channels would make every run tiny. Take them inside a longer axis instead.
    let mut channels = (1, 0, 0);
    if walk.sides[0] <= MOST_CHANNELS && walk.sides[1] > walk.sides[0] {
        channels = (walk.sides[0], walk.from_strides[0], walk.to_strides[0]);
        walk.len /= std::mem::replace(&mut walk.sides[0], 1);
        walk.sides.rotate_left(1);
        walk.from_strides.rotate_left(1);
        walk.to_strides.rotate_left(1);
    }
    // In a transposed source, let each run use the cache lines that the last one fetched.
    walk.swap(1, nearest_in_source(&walk).max(1));
    let (share, weave) = (ELEMENTS_A_TASK / channels.0, weaver(&walk, channels));
    cpu.for_each((0..walk.len).step_by(share), |mut index| {
        let end = walk.len.min(index + share);
        while index < end {
            let len = (walk.sides[0] - index % walk.sides[0]).min(end - index).min(RUN);
            let (from_offset, to_offset) = walk.offsets(index);
            let from = (from.address as *const u8).wrapping_offset(from_offset);
            let to = (to.address as *mut u8).wrapping_offset(to_offset);
            // SAFETY: the runs lie along the first axis of the walk, and no other task has them.
            unsafe {
                match weave {
                    Some((weave, plane)) => weave(from, to, plane, len),
                    None => (0..channels.0 as isize).for_each(|channel| {
                        let (from, to) =
                            (from.offset(channel * channels.1), to.offset(channel * channels.2));
                        copy_run(&walk, from, to, len)
                    }),
                }
            }
            index += len;
        }
    })
}

type Weave = unsafe fn(*const u8, *mut u8, isize, usize);

/// The loop for a plain change between planes and pixels of 2 to 4 `channels`, which are a count and
/// their strides in the source and the target. The distance between the planes comes with it.
fn weaver(
    walk: &Walk,
    (count, from_step, to_step): (usize, isize, isize),
) -> Option<(Weave, isize)> {
    let size = walk.to_type.size() as isize;
    if walk.from_type != walk.to_type || size > 4 || !(2..=4).contains(&count) {
        return None;
    }
    let (pixel, strides) = (size * count as isize, [walk.from_strides[0], walk.to_strides[0]]);
    let joins = strides == [size, pixel] && to_step == size;
    let splits = strides == [pixel, size] && from_step == size;
    let weave = with_type!(size, T => {
        let loops: [[Weave; 2]; 3] = [
            [weave::<T, 2, false>, weave::<T, 2, true>],
            [weave::<T, 3, false>, weave::<T, 3, true>],
            [weave::<T, 4, false>, weave::<T, 4, true>],
        ];
        loops[count - 2][usize::from(joins)]
    }; 1 => u8, 2 => u16, _ => u32);
    (joins || splits).then_some((weave, if joins { from_step } else { to_step }))
}

/// Copies `len` pixels out of planes that lie `plane` bytes apart if it `JOINS`, and else into them.
///
/// # Safety
/// Those elements are live, and the two arrays lie apart.
unsafe fn weave<T: Copy, const CHANNELS: usize, const JOINS: bool>(
    from: *const u8,
    to: *mut u8,
    plane: isize,
    len: usize,
) {
    // SAFETY: the caller's conditions.
    vectorised!(|_| unsafe {
        // Copies, which the stores cannot be taken to change.
        let (from, to, plane) = (from, to, plane);
        let place = |index: usize, channel: usize, is_planar: bool| match is_planar {
            true => channel as isize * plane + (index * size_of::<T>()) as isize,
            false => ((index * CHANNELS + channel) * size_of::<T>()) as isize,
        };
        for index in 0..len {
            let pixel: [T; CHANNELS] =
                std::array::from_fn(|channel| *from.offset(place(index, channel, JOINS)).cast());
            for (channel, sample) in pixel.into_iter().enumerate() {
                *to.offset(place(index, channel, !JOINS)).cast() = sample;
            }
        }
    })
}

/// Calls `each` with the index and byte offset of `len` elements. A gapless run gets a loop of its
/// own, which vectorises.
#[inline(always)]
fn along(len: usize, stride: isize, size: usize, mut each: impl FnMut(usize, isize)) {
    if stride == size as isize {
        (0..len).for_each(|index| each(index, (index * size) as isize));
    } else {
        (0..len).for_each(|index| each(index, index as isize * stride));
    }
}

/// Copies at most [`RUN`] elements along the walk's first axis.
unsafe fn copy_run(walk: &Walk, from: *const u8, to: *mut u8, len: usize) {
    let (from_stride, to_stride) = (walk.from_strides[0], walk.to_strides[0]);
    // SAFETY: the caller vouches for `len` elements at these strides, and `values` is read only
    // where it was written.
    unsafe {
        let size = walk.to_type.size();
        if walk.from_type == walk.to_type && [from_stride, to_stride] == [size as isize; 2] {
            return to.copy_from(from, len * size);
        } else if walk.from_type == walk.to_type {
            return with_type!(size, T => along(len, to_stride, size_of::<T>(), |index, offset| {
                *to.offset(offset).cast::<T>() = *from.offset(index as isize * from_stride).cast();
            }); 1 => u8, 2 => u16, 4 => u32, _ => u64);
        }
        let mut values = std::mem::MaybeUninit::<[f32; RUN]>::uninit();
        let values = values.as_mut_ptr().cast::<f32>();
        vectorised!(|_| {
            with_constant!(walk.from_type, FROM => along(len, from_stride, FROM.size(), |index, offset| {
                *values.add(index) = read_as_f32(from.offset(offset), FROM);
            }));
            with_constant!(walk.to_type, TO => along(len, to_stride, TO.size(), |index, offset| {
                write_from_f32(to.offset(offset), TO, *values.add(index));
            }));
        });
    }
}
