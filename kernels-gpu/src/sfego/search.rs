//! The search for a voxel's direction in 3D.
//!
//! The candidates are visited along a path of small turns, each together with its opposite. From
//! one stop to the next only a thin wedge of neighbours changes sides, so the exact sums of the two
//! half balls are updated and never made afresh. The neighbours in a stop's dividing plane stay in
//! whichever sum they were in, and are taken off for that stop alone.

use super::{
    sum::{FixedPoint, Group, Sum, Summable},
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
#[inline(always)]
pub fn patch(radius: usize, words: usize) -> Patch {
    Patch::dense([words, TILE[1], TILE[2]], 3, radius)
}

/// A score is an exact fraction that is rounded twice, so equal ones may differ by this share.
const ROUNDING: f32 = 2.5 * f32::EPSILON;

/// The offsets in a tile, 16 bits each, of two neighbours in the front sum, whose opposites are in
/// the back sum. The centre fills up a list of odd length.
///
/// A table lists the whole front sum, then the lists of each [`Stop`], and has one to spare.
pub type Move = i32;

/// A candidate and its opposite.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Stop {
    /// The candidate's offset in a tile.
    pub tip: i32,
    /// The moves in its three lists: those that change sides to get here, those in its plane that
    /// stay, and those in its plane that then change sides.
    pub moves: [u16; 3],
    /// How often the fillers leave the centre in each half's sum.
    pub centres: i16,
    /// The places of the candidate and of its opposite in the order that breaks ties.
    pub ranks: [u16; 2],
}

/// For the front and back halves, 16 bits each: twice the neighbours inside the volume, plus 1 if
/// the half's own candidate is among them.
pub type Census = u32;

/// The sides of a small volume that has a voxel of every [`Census`] that one of `sides` has.
#[inline(always)]
pub fn census_sides(sides: [usize; 3], radius: usize) -> [usize; 3] {
    sides.map(|side| side.min(2 * radius + 1))
}

/// The index in that small volume of the voxel that has the census of the one at `at`.
#[inline(always)]
pub fn census_index(sides: [usize; 3], radius: usize, at: [usize; 3]) -> u32 {
    let (small, mut index) = (census_sides(sides, radius), 0);
    for axis in 0..3 {
        let left = sides[axis].saturating_sub(at[axis]).max(1);
        let own = if left <= radius { small[axis] - left } else { at[axis].min(radius) };
        index = index * small[axis] as u32 + own as u32;
    }
    index
}

/// The gradient of a voxel from its best score and that candidate's unit vector.
#[inline(always)]
pub fn gradient(score: f32, fixed: FixedPoint, unit: [f32; 4]) -> [f32; 4] {
    unit.map(|component| component * score * fixed.unit)
}

/// The values of the `P` voxels in `words`, or their sums.
#[inline(always)]
fn unpack<const WORDS: usize, const P: usize>(words: [i32; WORDS]) -> [i32; P] {
    let mut values = [0; P];
    for p in 0..P {
        let word = words[p % WORDS];
        values[p] = if P == WORDS { word } else { word >> (p / WORDS * 16) & 0xffff };
    }
    values
}

/// The sums of a list of `count` moves, and of its opposites.
#[inline(always)]
fn list_sums<S: Sum + From<i32>, const WORDS: usize, const P: usize>(
    mut count: u32,
    next_move: &mut impl FnMut() -> Move,
    at: &impl Fn(i32) -> [i32; WORDS],
) -> [[S; P]; 2] {
    // The moves that a word can add up: 16 bits hold 256 bytes, and 32 bits two of fixed point.
    let stretch = if size_of::<S>() == 4 { 128 } else { 1 };
    let mut sums = [[S::default(); P]; 2];
    while count > 0 {
        let mut words = [[0; WORDS]; 2];
        for _ in 0..count.min(stretch) {
            let both = next_move();
            let (a, b) = (both << 16 >> 16, both >> 16);
            let loaded = [[at(a), at(b)], [at(-a), at(-b)]];
            for side in 0..2 {
                for i in 0..WORDS {
                    words[side][i] =
                        words[side][i].plus(loaded[side][0][i]).plus(loaded[side][1][i]);
                }
            }
        }
        for side in 0..2 {
            let values = unpack::<WORDS, P>(words[side]);
            for p in 0..P {
                sums[side][p] = sums[side][p].plus(values[p].into());
            }
        }
        count -= count.min(stretch);
    }
    sums
}

/// Finds the best score of `P` voxels, and the rank of the first candidate to reach it.
///
/// The first list of `moves` has `opening` of them. `at` reads the neighbours at an offset, with 0
/// for those outside the volume, and `census` their counts at the stop with the given index.
#[inline(always)]
pub fn search<S: Sum + From<i32>, const WORDS: usize, const P: usize>(
    stops: impl Iterator<Item = Stop>,
    (moves, opening): (impl Fn(u32) -> Move, u32),
    census: impl Fn(usize) -> [Census; P],
    at: impl Fn(i32) -> [i32; WORDS],
) -> ([f32; P], [u32; P]) {
    let (mut scores, mut ranks) = ([f32::NEG_INFINITY; P], [0; P]);
    let (mut next, mut made, centres) = (moves(0), 0, unpack::<WORDS, P>(at(0)));
    let next_move = &mut || {
        made += 1;
        core::mem::replace(&mut next, moves(made))
    };
    let [mut front, mut back] = list_sums::<S, WORDS, P>(opening, next_move, &at);
    for (index, stop) in stops.enumerate() {
        let censuses = census(index);
        let crossing = list_sums::<S, WORDS, P>(stop.moves[0].into(), next_move, &at);
        let staying = list_sums::<S, WORDS, P>(stop.moves[1].into(), next_move, &at);
        let turning = list_sums::<S, WORDS, P>(stop.moves[2].into(), next_move, &at);
        let tips: [[i32; P]; 2] = [unpack(at(stop.tip)), unpack(at(-stop.tip))];
        for p in 0..P {
            // Each side's whole half, and that half without its candidate.
            let groups = |side: usize, sum: S| {
                let census = censuses[p] >> (16 * side) & 0xffff;
                let (count, has_tip) = ((census >> 1) as i32, (census & 1) as i32);
                let centres_in_sum = S::from(centres[p]).times(count + i32::from(stop.centres));
                let sum = sum.minus(staying[side][p]).minus(turning[side][p]).minus(centres_in_sum);
                let tip = tips[side][p].minus(centres[p]).times(has_tip).into();
                (Group { sum, count }, Group { sum: sum.minus(tip), count: count - has_tip })
            };
            let [before, after] =
                [crossing[0][p].minus(crossing[1][p]), turning[0][p].minus(turning[1][p])];
            let (ahead, behind) =
                (groups(0, front[p].minus(before)), groups(1, back[p].plus(before)));
            (front[p], back[p]) =
                (front[p].minus(before.plus(after)), back[p].plus(before.plus(after)));
            let mut offer = |score: f32, rank: u32| {
                let (lead, doubt) = (score - scores[p], score.abs() * ROUNDING);
                let wins = (lead > doubt) | ((lead >= -doubt) & (rank < ranks[p]));
                scores[p] = if wins { score } else { scores[p] };
                ranks[p] = if wins { rank } else { ranks[p] };
            };
            offer(ahead.1.contrast(behind.0), stop.ranks[0].into());
            offer(behind.1.contrast(ahead.0), stop.ranks[1].into());
        }
    }
    (scores, ranks)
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
    patch.visit::<_, 3, 2>(read, |_, value| own = FixedPoint::exponent(value).max(own));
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
/// those sides and the tiles' radius. There is room as [`Tiles::room`] asks.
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
        let (room, origin) = (tiles.room::<i32, SHARED>(patch(radius, WORDS)), tiles.place());
        let read = |offset| origin.index(offset).map_or(0.0, |index| (*volume.add(index)).to_f32());
        let fixed = FixedPoint::new::<T>(
            #[inline(always)]
            || largest_exponent(&room.patch, read),
        );
        room.fill::<3, 2>(|[z, y, x]| {
            let word = |z| fixed.word(read([z, y, x]));
            if WORDS < TILE[0] { word(z + WORDS as i32) << 16 | word(z) } else { word(z) }
        });
        let census_len: usize = census_sides(sides, radius).iter().product();
        let census_indices: [u32; TILE[0]] = core::array::from_fn(|p| {
            census_index(sides, radius, [z + p, y + row as usize, x + lane as usize])
        });
        let (scores, ranks) = search::<T::BallSum, WORDS, { TILE[0] }>(
            (0..tables.stop_count as usize).map(|index| load_wide(tables.stops.add(index))),
            (|index| *tables.moves.add(index as usize), tables.opening),
            |stop| census_indices.map(|own| *tables.censuses.add(stop * census_len + own as usize)),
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
