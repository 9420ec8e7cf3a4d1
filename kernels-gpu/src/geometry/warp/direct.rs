//! The warp that reads each tap straight from global memory.

use super::{
    Frame, Job, Map, Position, offset,
    sampler::{Distance, Nearest, Sampler, pick},
};
use crate::geometry::{
    filter::{Cubic, Lanczos, Linear, MAX_TAPS},
    sample::{EMPTY_SUM, Sample, add_tap},
};
use core::array::from_fn;
use cuda_std::{bits::opaque, kernel, thread};

const THREADS: usize = 256;
/// The rows and columns that a block's threads cover at once.
const SHEET: [u32; 2] = [8, 32];
/// The rows and columns of a warp's part. A compact patch touches few cache lines at any angle.
const PATCH: [u32; 2] = [4, 8];
/// The pixels of a thread: a sheet apart in an image, and a slice apart in a volume.
const STEPS: u32 = 8;
/// The pixels whose loads are in flight together, away from the border.
const BATCH: usize = 2;

/// The output pixels of a block along z, y and x, for `axes` spatial axes.
pub const fn tile(axes: usize) -> [u32; 3] {
    if axes == 2 { [1, STEPS * SHEET[0], SHEET[1]] } else { [STEPS, SHEET[0], SHEET[1]] }
}

/// Warps images (`D = 2`) or volumes (`D = 3`).
///
/// # Safety
/// The arrays match `job`, and there is a block for each [`tile`] of each output plane.
#[kernel(
    threads = THREADS,
    blocks = if S::TAPS <= 2 { 3 } else { 2 },
    each(T = [u8, u16, f32], S = [Nearest, Linear, Cubic, Lanczos, Distance], D = [2, 3])
)]
pub unsafe fn direct<T: Sample, S: Sampler, const D: usize>(
    input: *const T,
    output: *mut T,
    maps: *const Map,
    fills: *const f32,
    job: Job<Map>,
) {
    let (frame, (plane, corner)) = (&job.frame, job.my_tile::<D>());
    let sides = frame.output.sides.map(|side| side as u32);
    let (patch, lane) = (thread::thread_idx_x() / 32, thread::thread_idx_x() % 32);
    let patches = SHEET[1] / PATCH[1];
    let mut point = [
        corner[0],
        corner[1] + patch / patches * PATCH[0] + lane / PATCH[1],
        corner[2] + patch % patches * PATCH[1] + lane % PATCH[1],
    ];
    if point[1] >= sides[1] || point[2] >= sides[2] {
        return;
    }
    let (along, spacing) = if D == 2 { (1, SHEET[0]) } else { (0, 1) };
    let end = (point[along] + STEPS * spacing).min(sides[along]);
    let strides = frame.output.strides();
    let [image, source, channel] = frame.source_of(plane);
    // SAFETY: the point stays inside the output, and the plane and image are the job's.
    unsafe {
        let (map, from) =
            (job.map(maps, image), input.add(source as usize * frame.input.plane_len()));
        let mut to =
            output.add(plane as usize * frame.output.plane_len() + offset::<D>(point, strides));
        let (locate, to_next) =
            (|point| locate::<D>(&map, frame, point), spacing as usize * strides[along]);
        // Filters whose unrolled taps would be large do without this short cut.
        if S::TAPS <= 2
            && (D == 2 || S::SUMS_TO_ONE)
            && !frame.far
            && frame.input.plane_len() <= u32::MAX as usize
        {
            let steps = from_fn(|axis| map.step(axis, along) * i64::from(spacing));
            let count = (end - point[along]).div_ceil(spacing);
            let done =
                walk_inside::<T, S, D>(frame, from, locate(point), steps, count, to, to_next);
            point[along] += done * spacing;
            to = to.wrapping_add(done as usize * to_next);
        }
        while point[along] < end {
            any_pixel::<T, S, D>(frame, from, locate(point), fills.add(channel as usize), to);
            point[along] += spacing;
            to = to.wrapping_add(to_next);
        }
    }
}

#[inline(always)]
fn locate<const D: usize>(map: &Map, frame: &Frame, point: [u32; 3]) -> [Position; 3] {
    from_fn(|axis| if axis < 3 - D { Position(0) } else { map.position::<D>(frame, axis, point) })
}

#[inline(always)]
fn is_inside<S: Sampler, const D: usize>(frame: &Frame, positions: [Position; 3]) -> bool {
    (3 - D..3)
        .fold(true, |inside, axis| inside & frame.holds(positions[axis].pixel(), axis, S::TAPS))
}

#[inline(always)]
fn terms<S: Sampler, const D: usize>(positions: [Position; 3]) -> [[f32; MAX_TAPS]; 3] {
    let mut terms = [[S::NEUTRAL; MAX_TAPS]; 3];
    for axis in 3 - D..3 {
        terms[axis] = S::terms(positions[axis].fraction());
    }
    terms
}

/// A weighted sum, and the total of its weights.
struct Blend(f32, f32);

impl Blend {
    const EMPTY: Self = Self(EMPTY_SUM, EMPTY_SUM);

    #[inline(always)]
    fn add<T: Sample, S: Sampler>(&mut self, terms: [f32; 3], value: f32) {
        let weight = S::weight(terms);
        *self = Self(add_tap::<T>(self.0, weight, value), self.1 + weight);
    }

    #[inline(always)]
    fn finish<T: Sample, S: Sampler>(self) -> T {
        T::from_f32(self.0 * S::scale(self.1))
    }
}

/// Writes up to `count` pixels, `steps` apart in the input and `to_next` in the output, for as long
/// as all their taps are inside. Says how many.
///
/// # Safety
/// The filter has one or two taps, `plane` has fewer than 2^32 samples, and the pixels are in the
/// output.
#[inline(always)]
unsafe fn walk_inside<T: Sample, S: Sampler, const D: usize>(
    frame: &Frame,
    plane: *const T,
    start: [Position; 3],
    steps: [i64; 3],
    count: u32,
    to: *mut T,
    to_next: usize,
) -> u32 {
    let strides = frame.input.strides().map(|stride| stride as u32);
    let advance =
        |from: [Position; 3], count: u32| from_fn(|axis| from[axis].advance(steps[axis], count));
    let mut done = if is_inside::<S, D>(frame, start) { count - count % BATCH as u32 } else { 0 };
    while done > 0 && !is_inside::<S, D>(frame, advance(start, done - 1)) {
        done -= BATCH as u32;
    }
    // Channels are the outer loop: sharing a batch's weights among them takes too many registers.
    let mut channel = 0;
    while channel < strides[2] {
        let (mut positions, mut first) = (start, 0);
        while first < done {
            let mut samples = [T::default(); BATCH];
            for index in 0..BATCH {
                let (terms, mut blend) = (terms::<S, D>(positions), Blend::EMPTY);
                let corner = (3 - D..3).fold(channel, |sum, axis| {
                    sum + positions[axis].pixel() as u32 * strides[axis]
                });
                for tap in 0..S::TAPS.pow(D as u32) {
                    let [z, y, x] =
                        [tap / S::TAPS / S::TAPS, tap / S::TAPS % S::TAPS, tap % S::TAPS];
                    let step =
                        z as u32 * strides[0] + y as u32 * strides[1] + x as u32 * strides[2];
                    // SAFETY: the pixel lies between two whose taps are all inside.
                    let sample = unsafe { *plane.add((corner + step) as usize) };
                    blend.add::<T, S>([terms[0][z], terms[1][y], terms[2][x]], sample.to_f32());
                }
                samples[index] = blend.finish::<T, S>();
                positions = advance(positions, 1);
            }
            for index in 0..BATCH {
                // SAFETY: the caller vouches for the pixel.
                unsafe {
                    *to.add((first as usize + index) * to_next + channel as usize) = samples[index]
                };
            }
            first = opaque(first + BATCH as u32);
        }
        channel = opaque(channel + 1);
    }
    done
}

/// Writes one pixel, wherever its taps are.
///
/// # Safety
/// `plane` is a plane of the input, `fill` has its channels' values, and `to` is an output pixel.
#[inline(always)]
unsafe fn any_pixel<T: Sample, S: Sampler, const D: usize>(
    frame: &Frame,
    plane: *const T,
    positions: [Position; 3],
    fill: *const f32,
    to: *mut T,
) {
    let (strides, terms) = (frame.input.strides(), terms::<S, D>(positions));
    let first: [i32; 3] = from_fn(|axis| positions[axis].first_tap(S::TAPS));
    let is_hidden =
        (3 - D..3).fold(false, |hidden, axis| hidden | frame.hides(first[axis], axis, S::TAPS));
    let resolve = |axis: usize, tap: u32| {
        frame.border.resolve(first[axis] + tap as i32, frame.input.sides[axis] as i32)
    };
    let mut columns = [None; MAX_TAPS];
    for x in 0..S::TAPS {
        columns[x] = resolve(2, x as u32);
    }
    let mut channel = 0;
    while channel < strides[2] {
        // SAFETY: the caller vouches for the channel.
        let (fill, mut blend) = (unsafe { *fill.add(channel) }, Blend::EMPTY);
        let mut row = 0;
        while !is_hidden && row < S::TAPS.pow(D as u32 - 1) as u32 {
            let (z, y) =
                if D == 2 { (0, row) } else { (row / S::TAPS as u32, row % S::TAPS as u32) };
            let start = if D == 2 { Some(0) } else { resolve(0, z) }.zip(resolve(1, y));
            let start =
                start.map(|(z, y)| plane.wrapping_add(channel + offset::<D>([z, y, 0], strides)));
            for x in 0..S::TAPS {
                let value = match (start, columns[x]) {
                    (Some(start), Some(x)) => {
                        // SAFETY: the border rule has put the tap inside the plane.
                        unsafe { *start.add(x as usize * strides[2]) }.to_f32()
                    }
                    _ => fill,
                };
                blend.add::<T, S>(
                    [pick::<S>(terms[0], z), pick::<S>(terms[1], y), terms[2][x]],
                    value,
                );
            }
            row = opaque(row + 1);
        }
        // SAFETY: the caller vouches for the pixel.
        unsafe {
            *to.add(channel) = if is_hidden { T::from_f32(fill) } else { blend.finish::<T, S>() }
        };
        channel = opaque(channel as u32 + 1) as usize;
    }
}
