//! The pixels of a staged tile that each thread takes.

use super::Position;
use crate::geometry::{Divisor, stepped};
use core::array::from_fn;
use cuda_std::{bits::opaque, thread};

/// A tile of the output, and the positions of its pixels.
pub(super) struct Walk<'a, T> {
    /// The first pixel.
    pub tile: *mut T,
    /// The pixels along z, y and x that are inside the output.
    pub sides: [u32; 3],
    /// The bytes of the output along z, y and x.
    pub strides: [u32; 3],
    /// The position of the first pixel.
    pub origin: [Position; 3],
    /// For each input axis, the step along each output axis.
    pub steps: &'a [[i64; 3]; 3],
    /// The logarithm of the threads that take neighbouring columns.
    pub lane_bits: u32,
    /// The columns of a pixel, if each channel is a column of its own.
    pub columns: Option<Divisor>,
}

/// A pixel, or one channel of it.
#[derive(Clone, Copy)]
pub(super) struct Stop<T> {
    pub positions: [Position; 3],
    pub channel: u32,
    pub to: *mut T,
}

impl<T: Copy> Walk<'_, T> {
    /// Calls `visit` at each of this thread's stops. Threads cover a sheet of the tile, and each
    /// walks along the slowest axis from one or more starts.
    #[inline(always)]
    pub fn for_each<const D: usize>(&self, mut visit: impl FnMut(Stop<T>)) {
        let Self { sides, strides, origin, steps, .. } = *self;
        let (lanes, rows) = (1 << self.lane_bits, thread::block_dim_x() >> self.lane_bits);
        let (along, pace) = if D == 2 { (1, rows) } else { (0, 1) };
        let (lane, mut y) =
            (thread::thread_idx_x() & (lanes - 1), thread::thread_idx_x() >> self.lane_bits);
        let (mut column, columns) =
            (lane, sides[2] * self.columns.map_or(1, |columns| columns.value));
        while (y < sides[1]) & (column < columns) {
            let [x, channel] = self.columns.map_or([column, 0], |columns| columns.divide(column));
            let first = stepped(
                stepped(self.tile.wrapping_add(channel as usize), y, strides[1]),
                x,
                strides[2],
            );
            let mut positions: [Position; 3] =
                from_fn(|axis| origin[axis].advance(steps[axis][1], y).advance(steps[axis][2], x));
            let (mut place, count) = (0, if D == 2 { sides[1] - y } else { sides[0] });
            while opaque(place) < count {
                visit(Stop {
                    positions,
                    channel,
                    to: stepped(first, place, strides[along]).cast_mut(),
                });
                positions = from_fn(|axis| positions[axis].advance(steps[axis][along], pace));
                place += pace;
            }
            column += lanes;
            if D == 3 && column >= columns {
                (column, y) = (lane, y + rows);
            }
        }
    }
}
