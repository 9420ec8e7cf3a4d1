//! The warp that first copies what a tile can see into shared memory.
//!
//! Along a turned row, each lane's taps lie in other cache lines than its neighbour's. Shared
//! memory serves them several times faster than the cache does.

use super::{
    Frame, Job, Place, Position, Window,
    sampler::{Distance, Nearest, Sampler},
    taps::Taps,
    walk::{Stop, Walk},
    window::View,
};
use crate::geometry::{
    alpha::{RGBA, unpremultiply_pixel},
    chunk::CHUNK,
    filter::{Cubic, Lanczos, Linear},
    quad::write_packed,
    sample::Sample,
};
use core::array::from_fn;
use cuda_std::{bits::opaque, kernel, math::fma, shared::dynamic_shared_mem, thread};

/// The most threads in a block. A launch may have fewer, in whole warps.
pub const MAX_THREADS: u32 = 256;
/// The most bytes in a pixel.
pub const MAX_PIXEL_BYTES: usize = 64;

/// Warps images (`D = 2`) or volumes (`D = 3`). A thread makes whole pixels of `C` interleaved
/// channels, or with `C = 0` single samples of any pixels.
///
/// Each value in `fills` is 16 bytes of its pixel's samples, from that channel on and round again.
///
/// # Safety
/// The arrays match `job`, whose maps are near and whose strides fit. There is a block for each
/// tile of each output plane, with shared memory for any of the windows and a chunk. A job with
/// alpha has a `C` of 0 or 4, and a filter that is not separable has `C = 0` and `D = 2`.
#[kernel(
    threads = MAX_THREADS,
    blocks = if D == 3 || S::TAPS == 6 { 3 } else { 4 },
    each(T = [u8, u16, f32], S = [Nearest, Lanczos, Distance], C = [0], D = [2]),
    each(T = [u8, u16], S = [Cubic], C = [0], D = [2]),
    each(T = [u8], S = [Cubic], C = [3, 4], D = [2]),
    each(T = [u8], S = [Lanczos], C = [3], D = [2]),
    each(T = [u8, u16, f32], S = [Cubic], C = [0], D = [3])
)]
pub unsafe fn staged<T: Sample, S: Sampler, const C: usize, const D: usize>(
    input: *const T,
    output: *mut T,
    windows: *const Window,
    fills: *const T,
    job: Job<Window>,
) {
    // SAFETY: the conditions are the caller's.
    unsafe { warp_tile::<T, S, C, D>(input, output, windows, fills, &job) }
}

/// [`staged`] for the cases that wait for memory, and so are worth a variant with sm_80's copies.
///
/// # Safety
/// As for [`staged`].
#[kernel(
    threads = MAX_THREADS,
    blocks = if D == 3 { 3 } else { 4 },
    arch = [80],
    each(T = [u8, u16, f32], S = [Linear], C = [0], D = [2, 3]),
    each(T = [u8], S = [Linear], C = [3, 4], D = [2]),
    each(T = [f32], S = [Cubic], C = [0], D = [2])
)]
pub unsafe fn staged_async<T: Sample, S: Sampler, const C: usize, const D: usize>(
    input: *const T,
    output: *mut T,
    windows: *const Window,
    fills: *const T,
    job: Job<Window>,
) {
    // SAFETY: the conditions are the caller's.
    unsafe { warp_tile::<T, S, C, D>(input, output, windows, fills, &job) }
}

/// # Safety
/// As for [`staged`].
#[inline(always)]
unsafe fn warp_tile<T: Sample, S: Sampler, const C: usize, const D: usize>(
    input: *const T,
    output: *mut T,
    windows: *const Window,
    fills: *const T,
    job: &Job<Window>,
) {
    let shared = dynamic_shared_mem::<u8>().wrapping_add(opaque(0) as usize);
    let frame = &Frame { far: false, ..job.frame };
    let Place { image, channel, planes, corner } = job.place::<D>(thread::block_idx_x());
    // SAFETY: the image and its channels are the job's.
    let (window, fills) =
        unsafe { (&job.map(windows, image), fills.byte_add((channel * CHUNK) as usize)) };
    let mut origin = [Position(0); 3];
    let (mut first, mut is_empty) = ([0; 3], false);
    for axis in 3 - D..3 {
        let position = window.map.position::<D>(frame, axis, corner);
        let least = position.advance(window.to_least[axis], 1).pixel();
        // Shifted so that a position's pixel is its first tap's place in the window.
        origin[axis] = position.advance(-i64::from(least) << 32, 1);
        first[axis] = least - (S::TAPS as i32 - 1) / 2;
        is_empty |= frame.hides(first[axis], axis, window.sides[axis] as usize);
    }
    let [from, to] = job.strides;
    let walk = Walk {
        tile: to
            .pixel::<T, D>(to.plane(output, planes[1]), corner.map(|place| place as i32))
            .cast_mut(),
        sides: from_fn(|axis| job.tile[axis].min(frame.output.sides[axis] as u32 - corner[axis])),
        strides: to.along,
        origin,
        steps: &window.steps,
        lane_bits: job.lane_bits,
        columns: (C == 0).then_some(job.channels),
    };
    let shown = fills.wrapping_byte_add(frame.input.channels() * CHUNK as usize);
    // SAFETY: the channel has its chunk.
    let shown = |channel: u32| unsafe { *shown.byte_add((channel * CHUNK) as usize) };
    if is_empty {
        return walk.for_each::<D>(|Stop { channel, to, .. }| {
            // SAFETY: the stop is inside the output.
            (0..C.max(1)).for_each(|more| unsafe { *to.add(more) = shown(channel + more as u32) });
        });
    }
    let view = View::<T, D>::new(job, window, from.plane(input, planes[0]), fills, first);
    // SAFETY: the launch has given the window its room.
    unsafe { view.copy(shared) };
    thread::sync_threads();

    let pixel_bytes = if C == 0 { from.along[2] } else { (C * size_of::<T>()) as u32 };
    let taps = |stop: &Stop<T>| {
        let start = view.skew() + stop.channel * size_of::<T>() as u32;
        Taps::new::<C, D>(
            shared,
            start,
            [window.pitches[0], window.pitches[1], pixel_bytes],
            stop.positions,
        )
    };
    let has_alpha = S::TAPS > 1 && matches!(C, 0 | RGBA) && frame.alpha;
    // A tap of weight zero can turn a float's sum into NaN, and then it is redone.
    let mut met_nan = false;
    // SAFETY: the window holds every tap of the tile, whose stops are inside the output.
    unsafe {
        if !has_alpha {
            walk.for_each::<D>(|stop| {
                let sums = taps(&stop).sums::<T, S, C, D, false>();
                met_nan |= sums[0].is_nan();
                write::<T, C>(stop.to, sums.map(|sum| fma(sum, T::SECOND_GAIN, T::BIAS)));
            });
        } else if C == RGBA {
            walk.for_each::<D>(|stop| {
                let sums = taps(&stop).sums::<T, S, C, D, true>();
                write::<T, C>(
                    stop.to,
                    unpremultiply_pixel::<T>(sums.map(|sum| sum * T::SECOND_GAIN)),
                );
            });
        }
        let is_doubtful =
            !T::IS_INTEGER && S::TAPS > 1 && (met_nan || job.rounds_fill && !view.is_inside());
        if C == 0 && (has_alpha || is_doubtful) {
            walk.for_each::<D>(|stop| {
                let hides = |axis: usize| {
                    frame.hides(first[axis] + stop.positions[axis].pixel(), axis, S::TAPS)
                };
                let is_whole = |axis: usize| stop.positions[axis].fraction() == 0.0;
                let is_redone = has_alpha || !S::IS_SEPARABLE;
                if !T::IS_INTEGER && (3 - D..3).fold(false, |any, axis| any | hides(axis)) {
                    *stop.to = shown(stop.channel);
                } else if (3 - D..3).fold(is_redone, |any, axis| any | is_whole(axis)) {
                    let to_alpha =
                        if has_alpha { job.channels.value - 1 - stop.channel } else { 0 };
                    *stop.to = taps(&stop).blend::<T, S, D>(to_alpha);
                }
            });
        }
    }
}

/// Writes the [truncated](Sample::truncate) `sums` of a pixel, or with `C = 0` of one sample.
///
/// # Safety
/// `to` is that place in the output.
#[inline(always)]
unsafe fn write<T: Sample, const C: usize>(to: *mut T, sums: [f32; RGBA]) {
    // SAFETY: the caller vouches for the place, and a pixel of four samples is aligned to them.
    unsafe {
        match C {
            RGBA => write_packed(to, T::pack(sums)),
            _ => (0..C.max(1)).for_each(|channel| *to.add(channel) = T::truncate(sums[channel])),
        }
    }
}
