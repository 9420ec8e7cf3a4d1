//! What a tile can see, and its copy with the border.

use super::{LANES, Tile};
use crate::device::{CACHE_LINE, prefetch};
use kernels_gpu::geometry::warp::{Frame, Position};

/// The pixels of most rows in a volume's window, at most.
const SHORT_ROW: usize = 32;

/// The box of input pixels that a tile with `D` axes can see. Triples are for z, y and x.
pub struct Window<const D: usize> {
    pub first: [i32; 3],
    pub sides: [usize; 3],
    /// The position of the tile's first pixel, shifted so that its pixel is its first tap's place.
    origin: [Position; 3],
    /// For each input axis, the steps along those of the output.
    pub steps: [[i64; 3]; 3],
}

impl<const D: usize> Window<D> {
    /// The window of `tile`, unless its sides are too long to count with.
    pub fn of<T>(frame: &Frame, tile: &Tile<T>, taps: usize) -> Option<Self> {
        let mut window =
            Self { first: [0; 3], sides: [1; 3], origin: [Position(0); 3], steps: [[0; 3]; 3] };
        for axis in 3 - D..3 {
            let origin = tile.map.position::<D>(frame, axis, tile.corner);
            let (mut least, mut most) = (origin, origin);
            for along in 3 - D..3 {
                let step = tile.map.step(axis, along);
                let end = if step < 0 { &mut least } else { &mut most };
                *end = end.advance(step, tile.sides[along] as u32 - 1);
                window.steps[axis][along] = step;
            }
            let (least, most) = (least.pixel(), most.pixel());
            window.first[axis] = least - (taps as i32 - 1) / 2;
            window.sides[axis] = usize::from(u16::try_from(most.checked_sub(least)?).ok()?) + taps;
            window.origin[axis] = origin.advance(-i64::from(least) << 32, 1);
        }
        Some(window)
    }

    /// The position on `axis` of the first pixel in the tile's row (`z`, `y`).
    #[inline(always)]
    pub fn position(&self, axis: usize, z: u32, y: u32) -> Position {
        self.origin[axis].advance(self.steps[axis][0], z).advance(self.steps[axis][1], y)
    }

    /// Fetches part `index` of `count` of the next tile's window in an image, so that its copy need
    /// not wait.
    #[inline(always)]
    pub fn prefetch_next<Pixel>(&self, frame: &Frame, plane: &[Pixel], index: usize, count: usize) {
        let [_, height, width] = frame.input.sides;
        let [top, left] = [1, 2].map(|axis| {
            let shift = Position(0).advance(self.steps[axis][2], LANES as u32).pixel();
            self.first[axis] as isize + shift as isize
        });
        let share = self.sides[1].div_ceil(count);
        let [start, end] =
            [left, left + self.sides[2] as isize].map(|x| x.clamp(0, width as isize) as usize);
        for y in index * share..self.sides[1].min((index + 1) * share) {
            let y = y.wrapping_add_signed(top);
            if y < height {
                let row = plane[y * width..][start..end].as_ptr_range();
                let lines = row.start.addr() / CACHE_LINE..row.end.addr().div_ceil(CACHE_LINE);
                lines.for_each(|line| prefetch(row.start.with_addr(line * CACHE_LINE)));
            }
        }
    }

    /// Fills the start of `room` with the window, and may spoil up to [`SHORT_ROW`] pixels more.
    #[inline(always)]
    pub fn copy<Pixel: Copy>(
        &self,
        frame: &Frame,
        plane: &[Pixel],
        fill: Pixel,
        room: &mut [Pixel],
    ) {
        let ([_, height, width], [front, top, left]) = (frame.input.sides, self.first);
        let resolve = |axis: usize, index: i32| {
            frame.border.resolve(index, frame.input.sides[axis] as i32).map(|at| at as usize)
        };
        let len = self.sides[2];
        let [start, end] = [-left, width as i32 - left].map(|x| x.clamp(0, len as i32) as usize);
        let skipped = left.clamp(0, width as i32) as usize;
        for z in 0..self.sides[0] {
            let slice = resolve(0, front + z as i32);
            for y in 0..self.sides[1] {
                let copy = &mut room[(z * self.sides[1] + y) * len..];
                let Some((slice, y)) = slice.zip(resolve(1, top + y as i32)) else {
                    copy[..len].fill(fill);
                    continue;
                };
                let row = &plane[(slice * height + y) * width..];
                // A constant length spares a call.
                match (copy[start..].first_chunk_mut::<SHORT_ROW>(), row[skipped..].first_chunk()) {
                    (Some(to), Some(from)) if D == 3 && end - start <= SHORT_ROW => *to = *from,
                    _ => copy[start..end].copy_from_slice(&row[skipped..][..end - start]),
                }
                for x in (0..start).chain(end..len) {
                    copy[x] = resolve(2, left + x as i32).map_or(fill, |x| row[x]);
                }
            }
        }
    }
}
