//! Copies a tile whose rows in the target are columns in the source.

use super::{
    run::{Run, copy_run},
    weave::weaver,
};

/// The most elements along a tile's side. It is a power of [`PLANES`].
pub const SIDE: usize = 64;
const PLANES: usize = 4;

/// Two tiles of any type, on whole cache lines.
#[repr(align(64))]
pub struct Room([[u64; SIDE * SIDE]; 2]);

pub fn room() -> Box<Room> {
    Box::new(Room([[0; _]; _]))
}

/// Copies `rows` runs of `columns` elements, which follow `from` and `to` at these `pitches`.
///
/// # Safety
/// As for [`copy_run`], and neither side is above [`SIDE`].
pub unsafe fn turn(
    room: &mut Room,
    [from, to]: [Run; 2],
    pitches: [isize; 2],
    [columns, rows]: [usize; 2],
) {
    let [mut tile, mut spare] = room.0.each_mut().map(|at| Run::dense(at.as_mut_ptr(), to.dtype));
    let (line, weave) = (SIDE as isize * tile.stride, weaver(to.dtype, PLANES));
    let (weave, pixels) = (weave.expect("four planes have a loop"), SIDE * SIDE / PLANES);
    // SAFETY: the caller vouches for the arrays, and the room holds two whole tiles.
    unsafe {
        for column in 0..columns {
            let from = Run { stride: pitches[0], ..from.moved(column, from.stride) };
            copy_run(from, tile.moved(column, line), rows);
        }
        // Each round moves the highest digit of an element's index to the end.
        for _ in 0..SIDE.ilog(PLANES) {
            weave(tile.first, pixels as isize * tile.stride, spare.first, pixels);
            (tile, spare) = (spare, tile);
        }
        for row in 0..rows {
            copy_run(tile.moved(row, line), to.moved(row, pitches[1]), columns);
        }
    }
}
