//! What a tile can see, and its copy with the border.

use super::{LANES, Tile};
use crate::device::prefetch;
use kernels_gpu::geometry::warp::{Frame, Position};

const CACHE_LINE: usize = 64;

/// The box of input pixels that a tile can see. Pairs are for y and x.
pub struct Window {
    pub first: [i32; 2],
    pub sides: [usize; 2],
    /// The position of the tile's first pixel, shifted so that its pixel is its first tap's place.
    origin: [Position; 2],
    /// For each input axis, the steps down and across the output.
    pub steps: [[i64; 2]; 2],
}

impl Window {
    /// The window of `tile`, unless its sides are too long to count with.
    pub fn of<T>(frame: &Frame, tile: &Tile<T>, taps: usize) -> Option<Self> {
        let steps = [1, 2].map(|axis| [tile.map.step(axis, 1), tile.map.step(axis, 2)]);
        let origin = [1, 2].map(|axis| tile.map.position::<2>(frame, axis, tile.corner));
        let mut window = Self { first: [0; 2], sides: [0; 2], origin, steps };
        let [bottom, right] = tile.sides.map(|side| side as u32 - 1);
        let corners =
            [[0, 0], [0, right], [bottom, 0], [bottom, right]].map(|[y, x]| window.positions(y, x));
        for axis in 0..2 {
            let pixels = corners.iter().map(|corner| corner[axis].pixel());
            let (least, most) = (pixels.clone().min()?, pixels.max()?);
            window.first[axis] = least - (taps as i32 - 1) / 2;
            window.sides[axis] = usize::from(u16::try_from(most - least).ok()?) + taps;
            window.origin[axis] = origin[axis].advance(-i64::from(least) << 32, 1);
        }
        Some(window)
    }

    #[inline(always)]
    pub fn positions(&self, y: u32, x: u32) -> [Position; 2] {
        let position = |axis: usize| {
            self.origin[axis].advance(self.steps[axis][0], y).advance(self.steps[axis][1], x)
        };
        [position(0), position(1)]
    }

    /// Fetches part `index` of `count` of the next tile's window, so that its copy need not wait.
    #[inline(always)]
    pub fn prefetch_next<Pixel>(&self, frame: &Frame, plane: &[Pixel], index: usize, count: usize) {
        let [_, height, width] = frame.input.sides;
        let [top, left] = [0, 1].map(|axis| {
            let shift = Position(0).advance(self.steps[axis][1], LANES as u32).pixel();
            self.first[axis] as isize + shift as isize
        });
        let share = self.sides[0].div_ceil(count);
        let [start, end] =
            [left, left + self.sides[1] as isize].map(|x| x.clamp(0, width as isize) as usize);
        for y in index * share..self.sides[0].min((index + 1) * share) {
            let y = y.wrapping_add_signed(top);
            if y < height {
                let row = plane[y * width..][start..end].as_ptr_range();
                let lines = row.start.addr() / CACHE_LINE..row.end.addr().div_ceil(CACHE_LINE);
                lines.for_each(|line| prefetch(row.start.with_addr(line * CACHE_LINE)));
            }
        }
    }

    pub fn copy<Pixel: Copy>(
        &self,
        frame: &Frame,
        plane: &[Pixel],
        fill: Pixel,
        room: &mut [Pixel],
    ) {
        let ([_, height, width], left) = (frame.input.sides, self.first[1]);
        let [start, end] =
            [-left, width as i32 - left].map(|x| x.clamp(0, self.sides[1] as i32) as usize);
        for (y, copy) in
            (self.first[0]..).zip(room.chunks_exact_mut(self.sides[1]).take(self.sides[0]))
        {
            let Some(y) = frame.border.resolve(y, height as i32) else {
                copy.fill(fill);
                continue;
            };
            let row = &plane[y as usize * width..][..width];
            copy[start..end]
                .copy_from_slice(&row[left.clamp(0, width as i32) as usize..][..end - start]);
            for x in (0..start).chain(end..copy.len()) {
                copy[x] = frame
                    .border
                    .resolve(left + x as i32, width as i32)
                    .map_or(fill, |x| row[x as usize]);
            }
        }
    }
}
