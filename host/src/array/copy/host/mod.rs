//! Reordering and converting between two arrays on the host.

mod run;
mod turn;
mod weave;

pub use run::{Run, copy_run};

use super::{Strided, walk::Walk};
use crate::{
    Result,
    device::{CACHE_LINE, Cpu},
};
use run::{RUN, Scratch};
use turn::{SIDE, turn};
use weave::weaver;

const ELEMENTS_A_TASK: usize = 1 << 18;

/// An axis this short is taken for interleaved channels.
const MOST_CHANNELS: usize = 8;

/// A short axis that is taken out of the walk, and the bytes along it in the source and the target.
#[derive(Clone, Copy)]
struct Channels {
    count: usize,
    steps: [isize; 2],
}

impl Channels {
    /// A few interleaved channels would make every run tiny. Takes them out of `walk`, if it has any.
    fn take(walk: &mut Walk) -> Self {
        let nearest = walk.nearest_in_source();
        if walk.sides[nearest] <= MOST_CHANNELS && walk.sides[0] > MOST_CHANNELS {
            walk.swap(0, nearest);
            walk.swap(1, nearest.max(1));
        }
        if walk.sides[0] > MOST_CHANNELS || walk.sides[1] <= walk.sides[0] {
            return Self { count: 1, steps: [0; 2] };
        }
        let count = std::mem::replace(&mut walk.sides[0], 1);
        let steps = [walk.from_strides[0], walk.to_strides[0]];
        walk.len /= count;
        walk.sides.rotate_left(1);
        walk.from_strides.rotate_left(1);
        walk.to_strides.rotate_left(1);
        Self { count, steps }
    }

    /// The runs of each channel, given those of the first.
    fn of(self, [from, to]: [Run; 2]) -> impl Iterator<Item = [Run; 2]> {
        (0..self.count)
            .map(move |index| [from.moved(index, self.steps[0]), to.moved(index, self.steps[1])])
    }
}

/// # Safety
/// As for [`super::copy`], with both arrays on the host.
pub unsafe fn copy(cpu: &Cpu, from: &Strided, to: &Strided) -> Result<()> {
    let mut walk = Walk::new(from, to)?;
    let channels = Channels::take(&mut walk);
    let nearest = walk.nearest_in_source();
    walk.swap(1, nearest.max(1));
    let is_turned = nearest > 0
        && walk.from_strides[0].unsigned_abs() >= CACHE_LINE
        && walk.sides[1] > MOST_CHANNELS
        && walk.sides[0] * walk.sides[1] >= SIDE * SIDE / 4;
    let runs = |(from_offset, to_offset): (isize, isize)| {
        [(from, from_offset, walk.from_strides[0]), (to, to_offset, walk.to_strides[0])].map(
            |(array, offset, stride)| Run {
                first: (array.address as *mut u8).wrapping_offset(offset),
                stride,
                dtype: array.dtype,
            },
        )
    };
    // SAFETY: the walk and its channels describe the caller's arrays.
    unsafe {
        match is_turned {
            true => by_tiles(cpu, &walk, channels, runs),
            false => by_runs(cpu, &walk, channels, runs),
        }
    }
}

/// Copies a run at a time. `runs` gives those along the walk's first axis, from a pair of offsets.
unsafe fn by_runs(
    cpu: &Cpu,
    walk: &Walk,
    channels: Channels,
    runs: impl Fn((isize, isize)) -> [Run; 2] + Sync,
) -> Result<()> {
    let share = ELEMENTS_A_TASK / channels.count;
    cpu.for_each((0..walk.len).step_by(share), |mut index| {
        let end = walk.len.min(index + share);
        while index < end {
            let len = (walk.sides[0] - index % walk.sides[0]).min(end - index).min(RUN);
            // SAFETY: the runs end with their axis, and no other task has them.
            unsafe { copy_pixels(runs(walk.offsets(index)), channels, len) };
            index += len;
        }
    })
}

/// The same a tile at a time, where the source's neighbours lie along the walk's second axis.
unsafe fn by_tiles(
    cpu: &Cpu,
    walk: &Walk,
    channels: Channels,
    runs: impl Fn((isize, isize)) -> [Run; 2] + Sync,
) -> Result<()> {
    let mut tiles = *walk;
    for axis in 0..2 {
        tiles.sides[axis] = walk.sides[axis].div_ceil(SIDE);
        tiles.from_strides[axis] *= SIDE as isize;
        tiles.to_strides[axis] *= SIDE as isize;
    }
    let count: usize = tiles.sides.iter().product();
    let (share, pitches) =
        (ELEMENTS_A_TASK / (SIDE * SIDE), [walk.from_strides[1], walk.to_strides[1]]);
    cpu.for_each_with((0..count).step_by(share), turn::room, |room, first| {
        for tile in first..count.min(first + share) {
            let place = [tile % tiles.sides[0], tile / tiles.sides[0] % tiles.sides[1]];
            let sides = [0, 1].map(|axis| SIDE.min(walk.sides[axis] - place[axis] * SIDE));
            for runs in channels.of(runs(tiles.offsets(tile))) {
                // SAFETY: the tile ends with its axes, and no other task has it.
                unsafe { turn(room, runs, pitches, sides) };
            }
        }
    })
}

/// Copies at most [`RUN`] pixels, given the `runs` of their first channel.
unsafe fn copy_pixels(runs @ [from, to]: [Run; 2], channels: Channels, len: usize) {
    let size = to.dtype.size() as isize;
    let is_woven = channels.steps[1] == size && to.stride == size * channels.count as isize;
    // SAFETY: the caller vouches for the runs, and each plane is filled before it is read.
    unsafe {
        match weaver(to.dtype, channels.count).filter(|_| is_woven) {
            None => channels.of(runs).for_each(|[from, to]| copy_run(from, to, len)),
            Some(weave) if from.is_dense() && from.dtype == to.dtype => {
                weave(from.first, channels.steps[0], to.first, len)
            }
            Some(weave) => {
                let mut planes = [Scratch::uninit(); weave::MOST_PLANES];
                for ([from, _], plane) in channels.of(runs).zip(&mut planes) {
                    copy_run(from, Run::dense(plane.as_mut_ptr(), to.dtype), len);
                }
                weave(planes.as_ptr().cast(), size_of::<Scratch>() as isize, to.first, len)
            }
        }
    }
}
