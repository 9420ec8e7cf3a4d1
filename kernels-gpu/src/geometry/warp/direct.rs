//! The warp that reads each tap straight from global memory.

use super::{
    Frame, Job, Map, Place, Position, offset,
    sampler::{Distance, Nearest, Sampler, blend, terms},
};
use crate::geometry::{
    filter::{Cubic, Lanczos, Linear, MAX_TAPS},
    sample::{EMPTY_SUM, Sample, add_tap},
};
use core::array::from_fn;
use cuda_std::{bits::opaque, kernel, thread};

/// The threads in a block, and the teams of a tile. A team's lanes take a pixel's channels in turn.
pub const THREADS: usize = 256;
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

/// Warps images (`D = 2`) or volumes (`D = 3`). The less usual filters take an image as one slice.
///
/// # Safety
/// The arrays match `job`, and there is a block for each lane of each [`tile`] of each output plane.
#[kernel(
    threads = THREADS,
    blocks = if S::TAPS <= 2 { 3 } else { 2 },
    each(T = [u8, u16, f32], S = [Nearest, Linear], D = [2, 3]),
    each(T = [u8, u16, f32], S = [Cubic, Lanczos, Distance], D = [3])
)]
pub unsafe fn direct<T: Sample, S: Sampler, const D: usize>(
    input: *const T,
    output: *mut T,
    maps: *const Map,
    fills: *const T,
    job: Job<Map>,
) {
    let (frame, team) = (&job.frame, thread::index_x() >> job.lane_bits);
    let Place { image, channel, planes, corner } = job.place::<D>((team / THREADS) as u32);
    let sides = frame.output.sides.map(|side| side as u32);
    let (patch, lane) = ((team % THREADS / 32) as u32, (team % 32) as u32);
    let patches = SHEET[1] / PATCH[1];
    let point = [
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
    let lanes = 1 << job.lane_bits;
    // SAFETY: the point stays inside the output, and the planes and image are the job's.
    unsafe {
        let map = job.map(maps, image);
        let (locate, to_next) =
            (|point| locate::<D>(&map, frame, point), spacing as usize * strides[along]);
        let mut inner = thread::index_x() & (lanes - 1);
        while inner < strides[2] {
            let (mut point, from) = (point, job.strides[0].plane(input, planes[0]).add(inner));
            let mut to = job.strides[1]
                .plane(output, planes[1])
                .add(offset::<D>(point, strides) + inner)
                .cast_mut();
            // Filters whose unrolled taps would be large do without this short cut.
            if S::TAPS.pow(D as u32) <= 4
                && !frame.far
                && !frame.alpha
                && frame.input.plane_len() <= u32::MAX as usize
            {
                let steps = from_fn(|axis| map.step(axis, along) * i64::from(spacing));
                let count = (end - point[along]).div_ceil(spacing);
                let done =
                    walk_inside::<T, S, D>(frame, from, locate(point), steps, count, to, to_next);
                point[along] += done * spacing;
                to = to.wrapping_add(done as usize * to_next);
            }
            let fill = fills.add(channel as usize + inner);
            let to_alpha = if frame.alpha { (strides[2] - 1 - inner) as u32 } else { 0 };
            while point[along] < end {
                *to = any_sample::<T, S, D>(frame, from, locate(point), fill, to_alpha);
                point[along] += spacing;
                to = to.wrapping_add(to_next);
            }
            inner += lanes;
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

/// Writes one channel of up to `count` pixels, `steps` apart in the input and `to_next` in the output, for as long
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
    mut to: *mut T,
    to_next: usize,
) -> u32 {
    let strides = frame.input.strides().map(|stride| stride as u32);
    let advance =
        |from: [Position; 3], count: u32| from_fn(|axis| from[axis].advance(steps[axis], count));
    let mut done = if is_inside::<S, D>(frame, start) { count - count % BATCH as u32 } else { 0 };
    while done > 0 && !is_inside::<S, D>(frame, advance(start, done - 1)) {
        done -= BATCH as u32;
    }
    let (mut positions, mut first) = (start, 0);
    while first < done {
        let mut samples = [T::default(); BATCH];
        for index in 0..BATCH {
            let (terms, mut sum, mut total) = (terms::<S, D>(positions), EMPTY_SUM, EMPTY_SUM);
            let corner: u32 =
                (3 - D..3).map(|axis| positions[axis].pixel() as u32 * strides[axis]).sum();
            for tap in 0..S::TAPS.pow(D as u32) {
                let [z, y, x] = [tap / S::TAPS / S::TAPS, tap / S::TAPS % S::TAPS, tap % S::TAPS];
                let step = z as u32 * strides[0] + y as u32 * strides[1] + x as u32 * strides[2];
                // SAFETY: the pixel lies between two whose taps are all inside.
                let sample = unsafe { *plane.add((corner + step) as usize) };
                let weight = S::weight([terms[0][z], terms[1][y], terms[2][x]]);
                (sum, total) = (add_tap::<T>(sum, weight, sample.to_f32()), total + weight);
            }
            samples[index] = T::from_f32(sum * S::scale(total));
            positions = advance(positions, 1);
        }
        for index in 0..BATCH {
            // SAFETY: the caller vouches for the pixel.
            unsafe { *to = samples[index] };
            to = to.wrapping_add(to_next);
        }
        first = opaque(first + BATCH as u32);
    }
    done
}

/// One sample, wherever its taps are. A colour's alpha is `to_alpha` channels on.
///
/// # Safety
/// `plane` is that channel's first sample in a plane of the input, and `fill` its place in the fills.
#[inline(always)]
unsafe fn any_sample<T: Sample, S: Sampler, const D: usize>(
    frame: &Frame,
    plane: *const T,
    positions: [Position; 3],
    fill: *const T,
    to_alpha: u32,
) -> T {
    let strides = frame.input.strides();
    let first: [i32; 3] = from_fn(|axis| positions[axis].first_tap(S::TAPS));
    if (3 - D..3).fold(false, |hidden, axis| hidden | frame.hides(first[axis], axis, S::TAPS)) {
        // SAFETY: what the fill shows comes after every channel's value.
        return unsafe { *fill.add(frame.input.channels()) };
    }
    let resolve = |axis: usize, tap: u32| {
        frame.border.resolve(first[axis] + tap as i32, frame.input.sides[axis] as i32)
    };
    let mut columns = [None; MAX_TAPS];
    for x in 0..S::TAPS {
        columns[x] = resolve(2, x as u32);
    }
    let row = |[z, y]: [u32; 2]| {
        let start = if D == 2 { Some(0) } else { resolve(0, z) }.zip(resolve(1, y));
        start.map(|(z, y)| plane.wrapping_add(offset::<D>([z, y, 0], strides)))
    };
    // On a slice, the filters that are 0 at other integers weight no other slice.
    let (taps, is_on_slice) =
        (S::TAPS as u32, D == 3 && S::TAPS > 2 && positions[0].fraction() == 0.0);
    let rows = if is_on_slice {
        (taps / 2 - 1) * taps..taps / 2 * taps
    } else {
        0..taps.pow(D as u32 - 1)
    };
    blend::<T, S, D, _>(positions, rows, to_alpha, row, |row, x, channel| {
        let tap =
            row.zip(columns[x]).map_or(fill, |(row, x)| row.wrapping_add(x as usize * strides[2]));
        // SAFETY: the border rule has put the tap inside the plane, or it is the fill.
        unsafe { *tap.add(channel as usize) }
    })
}
