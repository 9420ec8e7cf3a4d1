//! Warps a stretch of pixels at a time: part of a row, or several short ones. Only gathering the
//! taps is not done by vector instructions.

mod blend;
mod gather;
mod offsets;
mod staged;
mod stretch;

use super::{Run, WarpFilter, with_sampler};
use crate::{
    Result,
    array::parts::{boxes, cut, rows_of},
    device::Cpu,
    geometry::{engine::Sample, pieces::piece_width},
};
use blend::blend;
use gather::Gathered;
use kernels_gpu::geometry::warp::{Frame, Map, sampler::Sampler};
use ndarray::{ArrayViewMut3, ArrayViewMut4, Axis};
use staged::{Room, Staged};
use stretch::Stretch;

/// The pixels in a stretch.
const LANES: usize = 64;
/// The lanes of a vector.
const VECTOR: usize = 16;
/// The sides of a tile in an image and in a volume. A task is a line of tiles, so that their taps stay
/// in cache.
const TILES: [[usize; 3]; 2] = [[1, 64, LANES], [16, 8, LANES]];
/// The side of a volume's tile whose window is copied. A cube has the smallest.
const CUBE: usize = 16;
/// The fewest rows, in all slices, for which a window is copied in an image and in a volume.
const LEAST_STAGED_ROWS: [usize; 2] = [8, 32];

/// One value for each pixel of a stretch.
type Lanes<T> = [T; LANES];

/// The same on cache lines of their own, which no vector then straddles.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned<T>(Lanes<T>);

/// A box in one plane of the output, at most a stretch across.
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
    /// The slices, rows and columns.
    sides: [usize; 3],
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
    let gathering = match staged::choose::<T>(filter, axes, channels, alpha).is_some() {
        true => 0.55 * (axes - 1) as f64 + 0.04 * words,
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
    let channels = frame.output.interleaved;
    let staged = staged::choose::<T>(run.filter, run.axes, channels, frame.alpha);
    let staged = staged.filter(|_| !frame.far);
    let scratch = || Scratch {
        stretch: with_sampler!(run.filter, S => Stretch::new::<S>(run.axes)),
        weigh: with_sampler!(run.filter, S => Stretch::weigh::<S> as fn(&mut Stretch)),
        gathered: Gathered::new::<T>(frame, run.axes, run.taps),
        samples: vec![T::default(); LANES * channels],
        room: Box::new([0; _]),
    };
    let shape @ [planes, .., row_len] =
        [frame.output.planes(), depth, height, frame.output.row_len()];
    let out = ArrayViewMut4::from_shape(shape, out).expect("the rows fit");
    let [slices, rows, columns] =
        if staged.is_some() && run.axes == 3 { [CUBE; 3] } else { TILES[run.axes - 2] };
    // A flat tile is wider, to fill a stretch, and a narrow one taller.
    let columns = columns.max(LANES / height);
    let (rows, unit) = (rows * (columns * channels / row_len).clamp(1, 4), columns * channels);
    let bands = planes * depth.div_ceil(slices) * height.div_ceil(rows);
    let tasks = boxes(out, [1, slices, rows, piece_width(cpu, bands, row_len, unit)]);
    cpu.for_each_with(tasks, scratch, |scratch, ([plane, front, top, left], samples)| {
        let (index, channel) = (plane / frame.output.planar, plane % frame.output.planar);
        for (start, mut out) in cut(samples.remove_axis(Axis(0)), Axis(2), unit) {
            let (slices, rows, len) = out.dim();
            let tile = Tile {
                map: &run.maps[index % run.maps.len()],
                plane: &image[frame.source_of(index, channel) * frame.input.plane_len()..],
                fill: &run.fill[channel..][..channels],
                shown_fill: &run.shown_fill[channel..][..channels],
                corner: [front, top, (left + start) / channels].map(|place| place as u32),
                sides: [slices, rows, len / channels],
            };
            let (room, least) = (&mut scratch.room, LEAST_STAGED_ROWS[run.axes - 2]);
            if !staged.is_some_and(|staged| {
                warp_staged(staged, room, frame, &tile, least, out.view_mut())
            }) {
                warp_tile(frame, &tile, scratch, out);
            }
        }
    })
}

/// Warps `tile` by the short cut, in parts of at `least` so many rows if its window is too large.
/// Says whether it could.
fn warp_staged<T: Sample>(
    staged: Staged<T>,
    room: &mut Room,
    frame: &Frame,
    tile: &Tile<T>,
    least: usize,
    mut out: ArrayViewMut3<T>,
) -> bool {
    if staged(room, frame, tile, out.view_mut()) {
        return true;
    }
    let [slices, rows, _] = tile.sides;
    let axis = usize::from(rows > slices);
    slices * rows >= 2 * least
        && cut(out, Axis(axis), tile.sides[axis].div_ceil(2)).all(|(start, out)| {
            let mut half = *tile;
            half.corner[axis] += start as u32;
            half.sides[axis] = out.len_of(Axis(axis));
            warp_staged(staged, room, frame, &half, least, out)
        })
}

/// Warps any `tile`.
fn warp_tile<T: Sample>(
    frame: &Frame,
    tile: &Tile<T>,
    scratch: &mut Scratch<T>,
    mut out: ArrayViewMut3<T>,
) {
    let (&Tile { corner: [front, top, left], sides: [.., width], .. }, channels) =
        (tile, tile.fill.len());
    let Scratch { stretch, weigh, gathered, samples, .. } = scratch;
    stretch.lay_out(tile.map, width);
    for (z, slice) in (front..).zip(out.outer_iter_mut()) {
        for (row, mut out) in cut(slice, Axis(0), LANES / width) {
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
}
