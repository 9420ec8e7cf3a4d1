//! Gives each voxel of a volume its gradient, from a tile of exact integers.

use super::{
    ball::{Census, Leads, Move, Stop, census_index, census_sides, gradient, search},
    sum::{FixedPoint, Summable},
    tile::{Patch, THREADS, Tiles, WARPS, thread_position},
};
use cuda_std::{
    kernel,
    memory::{assume_global, load_wide, store_wide},
    thread,
};

/// The voxels of a tile. Each thread takes one in every slice.
pub const TILE: [usize; 3] = [4, WARPS, 32];

/// The copy of a tile in which a thread's voxels make up this many `words`.
/// Bytes go two to a word, half the tile's depth apart.
///
/// If it `is_shared` memory, z runs fastest, so that a thread's words share one address. The odd
/// depth puts the lanes in different banks.
#[inline(always)]
pub fn patch(radius: usize, words: usize, is_shared: bool) -> Patch {
    let dense = Patch::dense([words, TILE[1], TILE[2]], 3, radius);
    let (depth, [_, height, width]) = (dense.sides[0] | 1, dense.sides);
    let (strides, len) = ([1, width * depth, depth], (height * width * depth) as usize);
    if is_shared { Patch { strides, len, ..dense } } else { dense }
}

/// The tables of one radius, on the GPU.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tables {
    /// The path.
    pub stops: *const Stop,
    /// The length of the path.
    pub stop_count: u32,
    /// The moves in the first list.
    pub opening: u32,
    /// The moves of all stops, in order.
    pub moves: *const Move,
    /// For each stop, a volume of [`census_sides`].
    pub censuses: *const Census,
    /// The unit vector of each rank, as (y, x, z, 0).
    pub units: *const [f32; 4],
}

/// The largest exponent in this block's tile and margin. The whole block must make the call.
#[inline(always)]
fn largest_exponent(patch: &Patch, read: impl Fn([i32; 3]) -> f32) -> u32 {
    let (mut own, mut largest) = (0, 0);
    patch.visit::<_, 2, 2>(read, |_, value| own = FixedPoint::exponent(value).max(own));
    // Bisecting by barriers needs no shared memory, of which a tile may leave none.
    for bit in (0..8).rev() {
        let reached = thread::sync_threads_count((own >= largest | 1 << bit).into());
        largest |= reached.min(1) << bit;
    }
    largest
}

/// Writes each voxel's gradient, as (y, x, z, 0).
///
/// # Safety
/// `volume` and `field` have the sides of the tiling, whose tile is [`TILE`]. The tables are for
/// those sides and the [`patch`] of the tiles' radius. There is room as [`Tiles::room`] asks.
#[kernel(threads = THREADS, blocks = 2, each(T = [u8], WORDS = [2], SHARED = [true, false]),
 each(T = [u16, f32], WORDS = [4], SHARED = [true, false]))]
pub unsafe fn sfego_search<T: Summable, const WORDS: usize, const SHARED: bool>(
    volume: *const T,
    field: *mut [f32; 4],
    tiles: Tiles,
    tables: Tables,
) {
    let (sides, radius, [z, y, x]) = (tiles.tiling.sides, tiles.radius as usize, tiles.origin());
    let [row, lane] = thread_position();
    // SAFETY: indices are inside the volume, and the tables' offsets stay inside the margin.
    unsafe {
        assume_global(tables.stops);
        assume_global(tables.moves);
        assume_global(tables.censuses);
        assume_global(tables.units);
        let (room, origin) =
            (tiles.room::<i32, SHARED>(patch(radius, WORDS, SHARED)), tiles.place());
        let read = |offset| origin.index(offset).map_or(T::default(), |index| *volume.add(index));
        let fixed = FixedPoint::new::<T>(
            #[inline(always)]
            || largest_exponent(&room.patch, |offset| read(offset).to_f32()),
        );
        room.fill::<2, 2>(|[z, y, x]| {
            let word = |z| read([z, y, x]).word(fixed);
            if WORDS < TILE[0] { word(z + WORDS as i32) << 16 | word(z) } else { word(z) }
        });
        let census_len: usize = census_sides(sides, radius).iter().product();
        let census_indices: [u32; TILE[0]] = core::array::from_fn(|p| {
            census_index(sides, radius, [z + p, y + row as usize, x + lane as usize])
        });
        let are_alike =
            census_indices[1..].iter().fold(true, |all, &own| all & (own == census_indices[0]));
        // Each move is read a turn ahead.
        let (mut moves, mut next) = (tables.moves, *tables.moves);
        let next_move = || {
            moves = moves.add(1);
            core::mem::replace(&mut next, *moves)
        };
        let census = |stop: usize| {
            let censuses = tables.censuses.add(stop * census_len);
            core::array::from_fn(|p| {
                if p > 0 && are_alike { 0 } else { *censuses.add(census_indices[p] as usize) }
            })
        };
        let Leads { scores, ranks } = search::<T, WORDS, { TILE[0] }>(
            (0..tables.stop_count as usize).map(|index| load_wide(tables.stops.add(index))),
            (next_move, tables.opening),
            (census, are_alike),
            room.reader([0, row, lane], room.patch.strides[0]),
        );

        for p in 0..TILE[0] {
            if let Some(index) = origin.index([p as i32, row, lane]) {
                let unit = load_wide(tables.units.add(ranks[p] as usize));
                store_wide(field.add(index), gradient(scores[p], fixed, unit));
            }
        }
    }
}
