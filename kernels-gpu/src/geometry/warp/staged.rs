//! The warp that first copies what a tile can see into shared memory.
//!
//! Along a turned row, each lane's taps lie in other cache lines than its neighbour's. Shared
//! memory serves them several times faster than the cache does.

use super::{
    Frame, Job, Position, Window, offset,
    sampler::{Sampler, pick},
    window::View,
};
use crate::geometry::{
    chunk::CHUNK,
    filter::{Cubic, Kernel, Lanczos, Linear, MAX_TAPS, weights},
    sample::{EMPTY_SUM, Sample, add_tap},
};
use core::array::from_fn;
use cuda_std::{
    bits::{funnel_shift_right, opaque},
    kernel,
    math::fma,
    shared::dynamic_shared_mem,
    thread,
};

/// The most threads in a block. A launch may have fewer, in whole warps.
pub const MAX_THREADS: u32 = 256;

/// The output pixels along x that neighbouring threads take, for `axes` spatial axes. A volume's
/// tiles are this wide.
pub const fn lanes_across(axes: usize) -> u32 {
    if axes == 2 { 32 } else { 16 }
}

/// Warps images (`D = 2`) or volumes (`D = 3`) of `C` interleaved channels.
///
/// `fills` has, for each channel of an image, 16 bytes of fill samples that start with it.
///
/// # Safety
/// The arrays match `job`, whose maps are near. There is a block for each tile of each output
/// plane, with shared memory for any of the windows and a chunk.
#[kernel(
    threads = MAX_THREADS,
    blocks = if D == 3 { 2 } else if K::SUPPORT < 3 { 4 } else { 3 },
    arch = [80],
    each(T = [u8, u16, f32], K = [Linear, Cubic], C = [1], D = [2]),
    each(T = [u8, f32], K = [Linear, Cubic], C = [3], D = [2]),
    each(T = [u8, f32], K = [Linear], C = [4], D = [2]),
    each(T = [u8], K = [Lanczos], C = [1, 3], D = [2]),
    each(T = [f32], K = [Lanczos], C = [1], D = [2]),
    each(T = [u16, f32], K = [Linear], C = [1], D = [3])
)]
pub unsafe fn staged<T: Sample, K: Kernel, const C: usize, const D: usize>(
    input: *const T,
    output: *mut T,
    windows: *const Window,
    fills: *const T,
    job: Job<Window>,
) {
    let shared = dynamic_shared_mem::<u8>().wrapping_add(opaque(0) as usize);
    let (frame, (plane, corner)) = (&Frame { far: false, ..job.frame }, job.my_tile::<D>());
    let [image, source, channel] = frame.source_of(plane);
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
        first[axis] = least - (K::TAPS as i32 - 1) / 2;
        is_empty |= frame.hides(first[axis], axis, window.sides[axis] as usize);
    }
    let view = View::<T, C, D> {
        frame,
        window,
        plane: input.wrapping_add(source as usize * frame.input.plane_len()),
        fills,
        first,
    };
    if !is_empty {
        // SAFETY: the launch has given the window its room.
        unsafe { view.copy(shared) };
    }
    thread::sync_threads();

    let tile = output.wrapping_add(
        plane as usize * frame.output.plane_len() + offset::<D>(corner, frame.output.strides()),
    );
    let sides = from_fn(|axis| job.tile[axis].min(frame.output.sides[axis] as u32 - corner[axis]));
    let walk = Walk { tile, sides, strides: frame.output.strides(), origin, steps: &window.steps };
    // SAFETY: the window holds every tap of the tile, whose pixels are inside the output.
    unsafe {
        if !is_empty {
            walk.my_pixels::<D>(|positions, to| {
                let sums = sample::<T, K, C, D>(shared, view.skew(), window.pitches, positions);
                (0..C).for_each(|channel| *to.add(channel) = T::truncate(sums[channel]));
            });
        }
        // Weights add up to 1 only nearly, which a float would show where it should be the fill.
        if is_empty || !T::IS_INTEGER && !view.is_inside() {
            let fill: [T; C] = from_fn(|channel| *fills.add(channel));
            walk.my_pixels::<D>(|positions, to| {
                let hides =
                    |axis: usize| frame.hides(first[axis] + positions[axis].pixel(), axis, K::TAPS);
                if T::IS_INTEGER || (3 - D..3).fold(false, |any, axis| any | hides(axis)) {
                    (0..C).for_each(|channel| *to.add(channel) = fill[channel]);
                }
            });
        }
    }
}

/// A tile of the output, and the positions of its pixels.
struct Walk<'a, T> {
    tile: *mut T,
    sides: [u32; 3],
    strides: [usize; 3],
    origin: [Position; 3],
    steps: &'a [[i64; 3]; 3],
}

impl<T> Walk<'_, T> {
    /// Calls `visit` with the position and address of each of this thread's pixels. Threads cover a
    /// sheet of the tile, and each walks along the slowest axis from one or more starts.
    #[inline(always)]
    fn my_pixels<const D: usize>(&self, visit: impl Fn([Position; 3], *mut T)) {
        let (Self { sides, strides, origin, steps, .. }, across) = (self, lanes_across(D));
        let (sheet, along, aside) = ([1, thread::block_dim_x() / across, across], 3 - D, 4 - D);
        let mut start = [0, thread::thread_idx_x() / across, thread::thread_idx_x() % across];
        while (start[1] < sides[1]) & (start[2] < sides[2]) {
            let at_start = |axis: usize| {
                (3 - D..3)
                    .fold(origin[axis], |position, by| position.advance(steps[axis][by], start[by]))
            };
            let (mut positions, mut place): ([Position; 3], _) = (from_fn(at_start), start[along]);
            let mut to = self.tile.wrapping_add(offset::<D>(start, *strides));
            loop {
                visit(positions, to);
                place = opaque(place + sheet[along]);
                if place >= sides[along] {
                    break;
                }
                positions =
                    from_fn(|axis| positions[axis].advance(steps[axis][along], sheet[along]));
                to = to.wrapping_add(sheet[along] as usize * strides[along]);
            }
            start[aside] += sheet[aside];
        }
    }
}

/// The last sums of the pixel whose first tap is at `positions` in a copy that starts at `skew`.
///
/// # Safety
/// The copy in `shared` holds every tap.
#[inline(always)]
unsafe fn sample<T: Sample, K: Kernel, const C: usize, const D: usize>(
    shared: *const u8,
    skew: u32,
    pitches: [u32; 2],
    positions: [Position; 3],
) -> [f32; C] {
    let pitches = [pitches[0], pitches[1], (C * size_of::<T>()) as u32];
    let corner =
        (3 - D..3).fold(skew, |sum, axis| sum + positions[axis].pixel() as u32 * pitches[axis]);
    let fractions: [f32; 3] = from_fn(|axis| positions[axis].fraction());
    // Only a whole position has weights of zero, so others need no check for them.
    let is_whole = (3 - D..3).fold(false, |any, axis| any | (fractions[axis] == 0.0));
    // SAFETY: the caller vouches for the taps.
    let sums = unsafe {
        match !T::IS_INTEGER && is_whole {
            true => filter::<T, f32, K, C, D>(shared, corner, pitches, fractions),
            false => filter::<T, u8, K, C, D>(shared, corner, pitches, fractions),
        }
    };
    from_fn(|channel| fma(sums[channel], T::SECOND_GAIN, T::BIAS))
}

/// The weighted sums of the taps from the byte `corner` on, with zero weights treated as for `Z`.
///
/// # Safety
/// As for [`sample`].
#[inline(always)]
unsafe fn filter<T: Sample, Z: Sample, K: Kernel, const C: usize, const D: usize>(
    shared: *const u8,
    corner: u32,
    pitches: [u32; 3],
    fractions: [f32; 3],
) -> [f32; C] {
    let (through, down) = (weights::<K>(fractions[0]), weights::<K>(fractions[1]));
    let across = weights::<K>(fractions[2]).map(|weight| weight * T::FIRST_GAIN);
    let (mut sums, mut row) = ([EMPTY_SUM; C], 0);
    while row < K::TAPS.pow(D as u32 - 1) as u32 {
        let [z, y] = if D == 2 { [0, row] } else { [row / K::TAPS as u32, row % K::TAPS as u32] };
        let weight = pick::<K>(down, y) * if D == 2 { 1.0 } else { pick::<K>(through, z) };
        // SAFETY: the caller vouches for the row.
        let run =
            unsafe { read_run::<T>(shared, corner + z * pitches[0] + y * pitches[1], K::TAPS * C) };
        for channel in 0..C {
            let sum = (0..K::TAPS)
                .fold(EMPTY_SUM, |sum, x| add_tap::<Z>(sum, across[x], run[x * C + channel]));
            sums[channel] = add_tap::<Z>(sums[channel], weight, sum);
        }
        // Unrolled, the longest filter and the rare case would be large.
        row = if K::TAPS == MAX_TAPS || !Z::IS_INTEGER && K::TAPS > 2 {
            opaque(row + 1)
        } else {
            row + 1
        };
    }
    sums
}

const MAX_RUN: usize = 4 * MAX_TAPS;

/// `count` raw samples in a row, from a byte `offset` in shared memory.
///
/// # Safety
/// The samples, and the word after them, are in shared memory.
#[inline(always)]
unsafe fn read_run<T: Sample>(shared: *const u8, offset: u32, count: usize) -> [f32; MAX_RUN] {
    let mut values = [0.0; MAX_RUN];
    // SAFETY: the caller vouches for every word that holds one of the samples, and one more.
    unsafe {
        if !T::IS_INTEGER || count <= 2 {
            let samples = shared.add(offset as usize).cast::<T>();
            for index in 0..count {
                values[index] = (*samples.add(index)).raw();
            }
        } else {
            // Loads limit the kernel, so small samples come by the word and are shifted into place.
            let words = shared.add((offset & !3) as usize).cast::<u32>();
            for index in 0..count {
                let word = words.add(index / T::PER_WORD);
                values[index] = T::unpack(
                    funnel_shift_right(*word, *word.add(1), offset * 8),
                    index % T::PER_WORD,
                );
            }
        }
    }
    values
}
