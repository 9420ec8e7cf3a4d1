//! The warp that reads each tap straight from global memory.

use super::{
    Frame, Job, Map, Position,
    sampler::{Distance, Nearest, Sampler},
};
use crate::geometry::{
    filter::{Cubic, Lanczos, Linear, MAX_TAPS},
    sample::{EMPTY_SUM, Sample, add_tap},
    tile_of_block,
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

/// The output pixels of a block along z, y and x, for `axes` spatial axes.
pub const fn tile(axes: usize) -> [u32; 3] {
    if axes == 2 { [1, STEPS * SHEET[0], SHEET[1]] } else { [STEPS, SHEET[0], SHEET[1]] }
}

/// Warps images (`D = 2`) or volumes (`D = 3`).
///
/// # Safety
/// The arrays match `job`, and there is a block for each [`tile`] of each output plane.
#[kernel(threads = THREADS, blocks = if S::TAPS <= 2 { 6 - D } else { 1 }, each(T = [u8, u16, f32], S = [Nearest, Linear, Cubic, Lanczos, Distance], D = [2, 3]))]
pub unsafe fn direct<T: Sample, S: Sampler, const D: usize>(
    input: *const T,
    output: *mut T,
    maps: *const Map,
    fills: *const f32,
    job: Job,
) {
    let (frame, tile) = (&job.frame, const { tile(D) });
    let sides = frame.output.sides.map(|side| side as u32);
    let [slab, tile_y, tile_x] = tile_of_block(job.tiles);
    let slabs = if D == 2 { 1 } else { sides[0].div_ceil(tile[0]) };
    let (patch, lane) = (thread::thread_idx_x() / 32, thread::thread_idx_x() % 32);
    let patches = SHEET[1] / PATCH[1];
    let mut point = [
        slab % slabs * tile[0],
        tile_y * tile[1] + patch / patches * PATCH[0] + lane / PATCH[1],
        tile_x * tile[2] + patch % patches * PATCH[1] + lane % PATCH[1],
    ];
    if point[1] >= sides[1] || point[2] >= sides[2] {
        return;
    }
    let (along, spacing) = if D == 2 { (1, SHEET[0]) } else { (0, 1) };
    let end = (point[along] + STEPS * spacing).min(sides[along]);
    let (plane, strides) = (slab / slabs, frame.output.strides());
    let [image, source, channel] = frame.source_of(plane);
    // SAFETY: the point stays inside the output, and the plane and image are the job's.
    unsafe {
        let (map, from) =
            (job.map(maps, image), input.add(source as usize * frame.input.plane_len()));
        let mut to =
            output.add(plane as usize * frame.output.plane_len() + offset::<D>(point, strides));
        while point[along] < end {
            let positions = from_fn(|axis| map.position::<D>(frame, axis.max(3 - D), point));
            pixel::<T, S, D>(frame, from, positions, fills.add(channel as usize), to);
            point[along] += spacing;
            to = to.wrapping_add(spacing as usize * strides[along]);
        }
    }
}

#[inline(always)]
fn offset<const D: usize>(point: [u32; 3], strides: [usize; 3]) -> usize {
    (3 - D..3).map(|axis| point[axis] as usize * strides[axis]).sum()
}

/// Writes the interleaved samples of one pixel.
///
/// # Safety
/// `plane` is a plane of the input, `fill` has its channels' values, and `to` is an output pixel.
#[inline(always)]
unsafe fn pixel<T: Sample, S: Sampler, const D: usize>(
    frame: &Frame,
    plane: *const T,
    positions: [Position; 3],
    fill: *const f32,
    to: *mut T,
) {
    let (strides, channels) = (frame.input.strides(), frame.input.interleaved as u32);
    let terms = from_fn(|axis| {
        if axis < 3 - D { [S::NEUTRAL; MAX_TAPS] } else { S::terms(positions[axis].fraction()) }
    });
    let holds = |axis: usize| axis < 3 - D || frame.holds(positions[axis].pixel(), axis, S::TAPS);

    // SAFETY: taps are read only where they are inside, or where the border rule has put them.
    unsafe {
        // Longer filters do without this short cut, whose unrolled taps would be large.
        if S::TAPS <= 2 && holds(0) & holds(1) & holds(2) {
            let corner =
                plane.add(offset::<D>(from_fn(|axis| positions[axis].pixel() as u32), strides));
            return for_each_channel(
                channels,
                #[inline(always)]
                |channel| {
                    *to.add(channel) = blend::<T, S, D, _>(
                        &terms,
                        S::TAPS as u32,
                        #[inline(always)]
                        |z, y| {
                            let row = corner.add(channel).add(offset::<D>([z, y, 0], strides));
                            move |x: usize| (*row.add(x * strides[2])).to_f32()
                        },
                    );
                },
            );
        }
        let first: [i32; 3] = from_fn(|axis| positions[axis].first_tap(S::TAPS));
        let hides = |axis: usize| axis >= 3 - D && frame.hides(first[axis], axis, S::TAPS);
        if hides(0) | hides(1) | hides(2) {
            return for_each_channel(channels, |channel| {
                *to.add(channel) = T::from_f32(*fill.add(channel))
            });
        }
        let resolve = |axis: usize, tap: u32| match axis < 3 - D {
            true => Some(0),
            false => frame.border.resolve(first[axis] + tap as i32, frame.input.sides[axis] as i32),
        };
        let mut columns = [None; MAX_TAPS];
        for x in 0..S::TAPS {
            columns[x] = resolve(2, x as u32);
        }
        for_each_channel(
            channels,
            #[inline(always)]
            |channel| {
                let fill = *fill.add(channel);
                *to.add(channel) = blend::<T, S, D, _>(
                    &terms,
                    opaque(S::TAPS as u32),
                    #[inline(always)]
                    |z, y| {
                        let row = resolve(0, z).zip(resolve(1, y));
                        let row = row
                            .map(|(z, y)| plane.add(channel).add(offset::<D>([z, y, 0], strides)));
                        move |x: usize| {
                            row.zip(columns[x]).map_or(fill, |(row, x)| {
                                (*row.add(x as usize * strides[2])).to_f32()
                            })
                        }
                    },
                );
            },
        );
    }
}

/// A loop that tests at its end, as there is always a channel.
#[inline(always)]
fn for_each_channel(channels: u32, mut visit: impl FnMut(usize)) {
    let mut channel = 0;
    loop {
        visit(channel as usize);
        channel += 1;
        if channel >= channels {
            break;
        }
    }
}

/// The weighted sum of `taps` taps along each axis. `row` gives what reads those at one z and y.
#[inline(always)]
fn blend<T: Sample, S: Sampler, const D: usize, Read: Fn(usize) -> f32>(
    terms: &[[f32; MAX_TAPS]; 3],
    taps: u32,
    row: impl Fn(u32, u32) -> Read,
) -> T {
    // Indexing by a number that is not a constant would move the terms to local memory.
    let pick = |terms: [f32; MAX_TAPS], tap: u32| {
        (0..S::TAPS).fold(0, |bits, other| {
            bits | if other as u32 == tap { terms[other].to_bits() } else { 0 }
        })
    };
    let (mut sum, mut total) = (EMPTY_SUM, EMPTY_SUM);
    for z in 0..if D == 3 { taps } else { 1 } {
        for y in 0..taps {
            let (read, along_z, along_y) = (row(z, y), pick(terms[0], z), pick(terms[1], y));
            for x in 0..S::TAPS {
                let weight =
                    S::weight([f32::from_bits(along_z), f32::from_bits(along_y), terms[2][x]]);
                sum = add_tap::<T>(sum, weight, read(x));
                total += weight;
            }
        }
    }
    T::from_f32(sum * S::scale(total))
}
