//! The search for a voxel's direction in 3D.
//!
//! The candidates are visited along a path of small turns, each together with its opposite. From
//! one stop to the next only a thin wedge of neighbours changes sides, so the sums of the two half
//! balls are updated and never made afresh. They are exact, and hold differences from the centre.

use super::{
    place::Place,
    sum::{FixedPoint, Group, Sum, Summable},
    tile::{ROWS, THREADS, Tiles, thread_position},
};
use cuda_std::{
    kernel,
    memory::{assume_global, load_wide, store_wide},
    thread,
};

/// The voxels of a tile. Each thread takes one in every slice.
pub const TILE: [usize; 3] = [4, ROWS, 32];

/// A score is an exact fraction that is rounded twice, so equal ones may differ by this share.
const ROUNDING: f32 = 2.5 * f32::EPSILON;

/// Two offsets in a tile; each stands for its opposite too. The offset 0 fills an empty place.
///
/// In a *swap*, the first joins the front half from the dividing plane and the second leaves it for
/// that plane. In a *flip*, both cross from the back half to the front.
pub type Move = [i32; 2];

/// A candidate and its opposite. The table of moves has one to spare, as the search reads ahead.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Stop {
    /// The candidate's offset in a tile.
    pub tip: i32,
    /// The neighbours in each half, away from the volume's faces.
    pub half: i32,
    /// The swaps that lead here from the stop before, and the flips that follow them.
    pub moves: [u16; 2],
    /// The places of the candidate and of its opposite in the order that breaks ties.
    pub ranks: [u16; 2],
}

// SAFETY: the fields are plain numbers, and leave no gaps.
unsafe impl bytemuck::NoUninit for Stop {}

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

/// Finds the best score of `P` voxels, and the rank of the first candidate to reach it.
///
/// `at` reads their neighbours at an offset, with 0 for those outside the volume, and
/// `census` their counts at the stop with the given index.
#[inline(always)]
pub fn search<S: Sum + From<i32>, const P: usize>(
    stops: impl Iterator<Item = Stop>,
    moves: impl Fn(u32) -> Move,
    census: impl Fn(usize) -> [Census; P],
    at: impl Fn(i32) -> [i32; P],
) -> ([f32; P], [u32; P]) {
    let (mut scores, mut ranks) = ([f32::NEG_INFINITY; P], [0; P]);
    let [mut front, mut back, mut flipped] = [[S::default(); P]; 3];
    let (mut next, mut made, centres) = (moves(0), 0, at(0));
    let mut take_move = || {
        made += 1;
        let [first, second] = core::mem::replace(&mut next, moves(made));
        [at(first), at(-first), at(second), at(-second)]
    };
    for (index, stop) in stops.enumerate() {
        let censuses = census(index);
        for _ in 0..u32::from(stop.moves[0]) {
            let [joins, joins_back, leaves, leaves_back] = take_move();
            for p in 0..P {
                front[p] = front[p].plus(joins[p].minus(leaves[p]).into());
                back[p] = back[p].plus(joins_back[p].minus(leaves_back[p]).into());
            }
        }
        for _ in 0..u32::from(stop.moves[1]) {
            let [first, first_back, second, second_back] = take_move();
            for p in 0..P {
                let change = first[p].minus(first_back[p]).plus(second[p].minus(second_back[p]));
                flipped[p] = flipped[p].plus(change.into());
            }
        }
        let (front_tips, back_tips) = (at(stop.tip), at(-stop.tip));
        for p in 0..P {
            let split = |sum: S, tip: i32, census: Census| {
                let (count, has_tip) = ((census >> 1) as i32, (census & 1) as i32);
                // The sum has had the centre taken off for the missing neighbours too.
                let whole =
                    Group { sum: sum.plus(S::from(centres[p]).times(stop.half - count)), count };
                let tip =
                    Group { sum: tip.minus(centres[p]).times(has_tip).into(), count: has_tip };
                (whole, whole.minus(tip))
            };
            let ahead = split(front[p].plus(flipped[p]), front_tips[p], censuses[p] & 0xffff);
            let behind = split(back[p].minus(flipped[p]), back_tips[p], censuses[p] >> 16);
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
    pub stop_count: usize,
    /// The moves of all stops, in order.
    pub moves: *const Move,
    /// For each stop, a volume of [`census_sides`].
    pub censuses: *const Census,
    /// The unit vector of each rank, as (y, x, z, 0).
    pub units: *const [f32; 4],
}

/// The largest exponent in this block's tile and margin. The whole block must make the call.
#[inline(always)]
fn largest_exponent(tiles: &Tiles, read: impl Fn(&Place, [i32; 3]) -> f32) -> u32 {
    let (mut own, mut largest) = (0, 0);
    tiles.visit(TILE, 3, read, |_, value| own = FixedPoint::exponent(value).max(own));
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
#[kernel(threads = THREADS, blocks = if T::IS_INTEGER { 3 } else { 2 }, each(T = [u8, u16, f32], SHARED = [true, false]))]
pub unsafe fn sfego_search<T: Summable, const SHARED: bool>(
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
        let room = tiles.room::<i32, SHARED>(TILE, 3);
        let read = |origin: &Place, offset| {
            origin.index(offset).map_or(0.0, |index| (*volume.add(index)).to_f32())
        };
        let fixed = FixedPoint::new::<T>(
            #[inline(always)]
            || largest_exponent(&tiles, read),
        );
        room.fill(|origin, offset| fixed.word(read(origin, offset)));
        let census_len: usize = census_sides(sides, radius).iter().product();
        let census_indices: [u32; TILE[0]] = core::array::from_fn(|p| {
            census_index(sides, radius, [z + p, y + row as usize, x + lane as usize])
        });
        let (scores, ranks) = search::<T::BallSum, { TILE[0] }>(
            (0..tables.stop_count).map(|index| load_wide(tables.stops.add(index))),
            |index| load_wide(tables.moves.add(index as usize)),
            |stop| census_indices.map(|own| *tables.censuses.add(stop * census_len + own as usize)),
            |offset| room.words(offset, room.slice),
        );
        let origin = Place::new(sides, [z, y, x]);
        for p in 0..TILE[0] {
            if let Some(index) = origin.index([p as i32, row, lane]) {
                let unit = load_wide(tables.units.add(ranks[p] as usize));
                store_wide(field.add(index), gradient(scores[p], fixed, unit));
            }
        }
    }
}
