//! Warps a stretch of pixels at a time: part of a row, or several short ones. Only gathering the
//! taps is not done by vector instructions.

mod blend;
mod gather;
mod staged;
mod stretch;
mod window;

use super::{Run, WarpFilter, with_sampler};
use crate::{
    Result,
    device::Cpu,
    geometry::{
        engine::Sample,
        pieces::{cut, piece_width, rows_of},
    },
};
use blend::blend;
use gather::Gathered;
use kernels_gpu::geometry::warp::{Frame, Map, sampler::Sampler};
use ndarray::{ArrayViewMut2, ArrayViewMut3, Axis};
use staged::{Room, Staged};
use stretch::Stretch;

/// The pixels in a stretch.
const LANES: usize = 64;
/// The lanes of a vector.
const VECTOR: usize = 16;
/// The slices and rows of a task in an image and in a volume. It takes them a stretch across at a
/// time, so that their taps stay in cache.
const BANDS: [[usize; 2]; 2] = [[1, 64], [16, 8]];
/// The fewest rows for which a window is copied.
const LEAST_STAGED_ROWS: usize = 8;

/// One value for each pixel of a stretch.
type Lanes<T> = [T; LANES];

/// The same on cache lines of their own, which no vector then straddles.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned<T>(Lanes<T>);

/// Some rows of a stretch, in one slice of the output.
#[derive(Clone, Copy)]
struct Tile<'a, T> {
    map: &'a Map,
    /// The input, from the plane that the tile shows on.
    plane: &'a [T],
    /// The fill value of each interleaved channel.
    fill: &'a [f32],
    /// What a pixel that meets only the fill shows.
    shown_fill: &'a [f32],
    /// The first pixel's z, y and x.
    corner: [u32; 3],
    /// The rows and columns.
    sides: [usize; 2],
}

/// What a thread keeps from tile to tile.
struct Scratch<T> {
    stretch: Stretch,
    weigh: fn(&mut Stretch),
    gathered: Gathered,
    /// The samples of a stretch.
    samples: Vec<T>,
    room: Box<Room>,
}

/// The time for a pixel on one core, beside that for memory.
pub fn pixel_nanos<T: Sample>(
    filter: WarpFilter,
    axes: usize,
    channels: usize,
    alpha: bool,
) -> f64 {
    let (taps, is_separable) = with_sampler!(filter, S => (S::TAPS, S::IS_SEPARABLE));
    let rows = taps.pow(axes as u32 - 1);
    let words = (rows * (taps * channels).div_ceil(T::PER_WORD)) as f64;
    let gathering = match axes == 2 && staged::choose::<T>(filter, channels, alpha).is_some() {
        true => 0.55 + 0.04 * words,
        false => 1.1 * axes as f64 + 0.53 * words,
    };
    // A turned tile reads its input in an order that the caches cannot foresee.
    let waiting = 0.66 * (channels * size_of::<T>()) as f64;
    gathering + waiting + (rows * taps * channels) as f64 * if is_separable { 0.155 } else { 0.57 }
}

pub fn warp<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [T], run: &Run) -> Result<()> {
    let (frame, [depth, height, _]) = (&run.frame, run.frame.output.sides);
    let (image, out) =
        (&image[run.skipped[0]..], &mut out[run.skipped[1]..][..frame.output.samples()]);
    let (channels, staged) = (
        frame.output.interleaved,
        staged::choose::<T>(run.filter, frame.input.interleaved, frame.alpha),
    );
    let staged = staged.filter(|_| run.axes == 2 && !frame.far);
    let scratch = || Scratch {
        stretch: with_sampler!(run.filter, S => Stretch::new::<S>(run.axes)),
        weigh: with_sampler!(run.filter, S => Stretch::weigh::<S> as fn(&mut Stretch)),
        gathered: Gathered::new::<T>(frame, run.axes, run.taps),
        samples: vec![T::default(); LANES * channels],
        room: Box::new([0; _]),
    };
    let out = ArrayViewMut3::from_shape(
        [frame.output.planes() * depth, height, frame.output.row_len()],
        out,
    );
    let tasks = boxes(cpu, out.expect("the rows fit"), BANDS[run.axes - 2], LANES * channels);
    cpu.for_each_with(tasks.into_iter(), scratch, |scratch, ([first, top, left], samples)| {
        for (start, mut samples) in cut(samples, Axis(2), LANES * channels) {
            for (slice, mut out) in (first..).zip(samples.outer_iter_mut()) {
                let (index, channel) =
                    (slice / depth / frame.output.planar, slice / depth % frame.output.planar);
                let tile = Tile {
                    map: &run.maps[index % run.maps.len()],
                    plane: &image[frame.source_of(index, channel) * frame.input.plane_len()..],
                    fill: &run.fill[channel..][..channels],
                    shown_fill: &run.shown_fill[channel..][..channels],
                    corner: [slice % depth, top, (left + start) / channels]
                        .map(|place| place as u32),
                    sides: [out.nrows(), out.ncols() / channels],
                };
                let room = &mut scratch.room;
                if !staged
                    .is_some_and(|staged| warp_staged(staged, room, frame, &tile, out.view_mut()))
                {
                    warp_tile(frame, &tile, scratch, out);
                }
            }
        }
    })
}

/// Cuts `out` into boxes of so many slices and rows, each after its corner. If those are too few for
/// the threads, they are also cut across, at multiples of `unit` samples.
fn boxes<'a, T>(
    cpu: &Cpu,
    out: ArrayViewMut3<'a, T>,
    [slices, rows]: [usize; 2],
    unit: usize,
) -> Vec<([usize; 3], ArrayViewMut3<'a, T>)> {
    let (depth, height, row_len) = out.dim();
    let width = piece_width(cpu, depth.div_ceil(slices) * height.div_ceil(rows), row_len, unit);
    let mut boxes = Vec::new();
    for (z, slab) in cut(out, Axis(0), slices) {
        for (y, band) in cut(slab, Axis(1), rows) {
            boxes.extend(cut(band, Axis(2), width).map(|(x, samples)| ([z, y, x], samples)));
        }
    }
    boxes
}

/// Warps `tile` by the short cut, in parts if its window is too large. Says whether it could.
fn warp_staged<T: Sample>(
    staged: Staged<T>,
    room: &mut Room,
    frame: &Frame,
    tile: &Tile<T>,
    mut out: ArrayViewMut2<T>,
) -> bool {
    let (&Tile { corner: [z, top, left], sides: [rows, len], .. }, half) =
        (tile, tile.sides[0] / 2);
    if staged(room, frame, tile, out.view_mut()) {
        return true;
    }
    let (above, below) = out.split_at(Axis(0), half);
    let upper = Tile { sides: [half, len], ..*tile };
    let lower = Tile { corner: [z, top + half as u32, left], sides: [rows - half, len], ..*tile };
    half >= LEAST_STAGED_ROWS
        && warp_staged(staged, room, frame, &upper, above)
        && warp_staged(staged, room, frame, &lower, below)
}

/// Warps any `tile`.
fn warp_tile<T: Sample>(
    frame: &Frame,
    tile: &Tile<T>,
    scratch: &mut Scratch<T>,
    out: ArrayViewMut2<T>,
) {
    let (&Tile { corner: [z, top, left], sides: [_, width], .. }, channels) =
        (tile, tile.fill.len());
    let Scratch { stretch, weigh, gathered, samples, .. } = scratch;
    stretch.lay_out(tile.map, width);
    for (row, mut out) in cut(out, Axis(0), LANES / width) {
        let (len, samples) = (out.nrows() * width, &mut samples[..out.len()]);
        stretch.locate(frame, tile.map, [z, top + row as u32, left]);
        let unseen = gathered.gather(frame, stretch, len, tile.plane, tile.fill);
        if unseen.count_ones() < len as u32 {
            weigh(stretch);
            blend(stretch, gathered, channels, frame.alpha, samples);
        }
        for (channel, &fill) in tile.shown_fill.iter().enumerate() {
            let fill = T::from_f32(fill);
            gather::set_bits(unseen).for_each(|lane| samples[lane * channels + channel] = fill);
        }
        let rows = rows_of(&mut out).zip(samples.chunks(width * channels));
        rows.for_each(|(out, row)| out.copy_from_slice(row));
    }
}
