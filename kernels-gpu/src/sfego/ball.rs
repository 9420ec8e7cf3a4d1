//! The search for a voxel's direction in 3D, by the two halves of a ball.
//!
//! The candidates are visited along a path of small turns, each together with its opposite. From
//! one stop to the next only a thin wedge of neighbours changes sides, so the exact sums of the two
//! half balls are updated and never made afresh. The neighbours in a stop's dividing plane stay in
//! whichever sum they were in, and are taken off for that stop alone.

use super::sum::{FixedPoint, Sum, Summable};
use cuda_std::bits::keep_rolled;

/// A score is an exact fraction that is rounded three times, so equal ones may differ by this share.
const ROUNDING: f32 = 3.0 * f32::EPSILON;

/// The offsets in a tile, 16 bits each, of two neighbours in the front sum, whose opposites are in
/// the back sum. The centre fills up a list of odd length.
///
/// A table lists the whole front sum. Then each [`Stop`] has its lists, and a move that starts with
/// its candidate. There is one to spare.
pub type Move = i32;

/// The most moves in a list of a [`Stop`]: 16 bits hold that many pairs of bytes.
pub const MOST_MOVES: u32 = 128;

/// A candidate and its opposite.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Stop {
    /// The moves in its three lists: those that change sides to get here, those in its plane that
    /// stay, and those in its plane that then change sides.
    pub moves: [u16; 3],
    /// How often the fillers leave the centre in each half's sum.
    pub centres: i16,
    /// The places of the candidate and of its opposite in the order that breaks ties.
    pub ranks: [u32; 2],
}

/// For the front and back halves, 16 bits each: twice the neighbours inside the volume, plus 1 if
/// the half's own candidate is among them.
pub type Census = u32;

/// The sides of a small volume that has a voxel of every [`Census`] that one of `sides` has.
#[inline(always)]
pub fn census_sides(sides: [usize; 3], radius: usize) -> [usize; 3] {
    let most = 2 * radius + 1;
    [sides[0].min(most), sides[1].min(most), sides[2].min(most)]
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
    let mut gradient = unit;
    for component in 0..4 {
        gradient[component] = unit[component] * score * fixed.unit;
    }
    gradient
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

/// The two offsets of a move.
#[inline(always)]
fn offsets(both: Move) -> [i32; 2] {
    [both << 16 >> 16, both >> 16]
}

/// The sums of a list of `count` moves, at most [`MOST_MOVES`], and of its opposites.
#[inline(always)]
fn list_sums<S: Sum + From<i32>, const WORDS: usize, const P: usize>(
    (count, is_short): (u32, bool),
    next_move: &mut impl FnMut() -> Move,
    at: &impl Fn(i32) -> [i32; WORDS],
) -> [[S; P]; 2] {
    // A word holds a whole list of integers, but only two values of fixed point.
    let is_wide = size_of::<S>() > size_of::<i32>();
    let (mut sums, mut words) = ([[S::default(); P]; 2], [[0; WORDS]; 2]);
    for _ in 0..count {
        if is_short {
            keep_rolled();
        }
        let [a, b] = offsets(next_move());
        for side in 0..2 {
            let (a, b) = if side == 0 { (at(a), at(b)) } else { (at(-a), at(-b)) };
            for i in 0..WORDS {
                if is_wide {
                    sums[side][i] = sums[side][i].plus(a[i].plus(b[i]).into());
                } else {
                    words[side][i] = words[side][i].plus(a[i]).plus(b[i]);
                }
            }
        }
    }
    for side in 0..2 {
        let values = unpack::<WORDS, P>(words[side]);
        for p in 0..P {
            sums[side][p] = sums[side][p].plus(values[p].into());
        }
    }
    sums
}

/// How a candidate's score follows from the sums of the half that it lies in and of the other.
#[derive(Clone, Copy)]
struct Scoring {
    /// The factors of the two sums and of the centre, over a common denominator.
    factors: [i32; 3],
    reciprocal: f32,
}

impl Scoring {
    /// For the candidate on one `side` of `stop`.
    #[inline(always)]
    fn new(stop: &Stop, census: Census, side: usize) -> Self {
        let both = census.rotate_right(16 * side as u32);
        let (own, other) = ((both & 0xffff) as i32, (both >> 16) as i32);
        let (own, other) = ((own >> 1) - (own & 1), other >> 1);
        // The centre stands in for an empty half, and is taken out where it only filled a list.
        let (mine, theirs, fillers) = (own.max(1), other.max(1), i32::from(stop.centres));
        let centre = theirs * (mine - own - fillers) - mine * (theirs - other - fillers);
        Self { factors: [theirs, -mine, centre], reciprocal: 1.0 / (mine * theirs) as f32 }
    }

    #[inline(always)]
    fn score<T: Summable>(self, own: T::BallSum, other: T::BallSum, centre: i32) -> f32 {
        let (sums, mut numerator) = ([own, other, centre.into()], T::Numerator::default());
        for index in 0..3 {
            numerator = numerator.plus(T::Numerator::from(sums[index]).times(self.factors[index]));
        }
        numerator.to_f32() * self.reciprocal
    }
}

/// The best candidate so far of each of `P` voxels.
pub struct Leads<const P: usize> {
    /// The best scores.
    pub scores: [f32; P],
    /// The rank of the first candidate to reach each.
    pub ranks: [u32; P],
}

impl<const P: usize> Leads<P> {
    /// Offers both candidates of `stop`, from the sums of its halves, its tips and the centres.
    #[inline(always)]
    fn offer_both<T: Summable>(
        &mut self,
        stop: &Stop,
        censuses: &[Census; P],
        halves: &[[T::BallSum; P]; 2],
        (tips, centres): (&[[i32; P]; 2], &[i32; P]),
    ) {
        for p in 0..P {
            for side in 0..2 {
                let own = halves[side][p].minus(tips[side][p].into());
                let scoring = Scoring::new(stop, censuses[p], side);
                self.offer(
                    p,
                    scoring.score::<T>(own, halves[1 - side][p], centres[p]),
                    stop.ranks[side],
                );
            }
        }
    }

    #[inline(always)]
    fn offer(&mut self, p: usize, score: f32, rank: u32) {
        let (lead, doubt) = (score - self.scores[p], score.abs() * ROUNDING);
        let wins = (lead > doubt) | ((lead >= -doubt) & (rank < self.ranks[p]));
        self.scores[p] = if wins { score } else { self.scores[p] };
        self.ranks[p] = if wins { rank } else { self.ranks[p] };
    }
}

/// Finds the best candidate of `P` voxels.
///
/// `next_move` reads the table, whose first list has `opening` moves. `at` reads the neighbours at an
/// offset, with 0 for those outside the volume. `census` gives their counts at the stop with
/// the given index. If they `are_alike`, only the first voxel's is used.
#[inline(always)]
pub fn search<T: Summable, const WORDS: usize, const P: usize>(
    stops: impl Iterator<Item = Stop>,
    (mut next_move, mut opening): (impl FnMut() -> Move, u32),
    (census, are_alike): (impl Fn(usize) -> [Census; P], bool),
    at: impl Fn(i32) -> [i32; WORDS],
) -> Leads<P> {
    let mut leads = Leads { scores: [f32::NEG_INFINITY; P], ranks: [0; P] };
    let (mut halves, centres) = ([[T::BallSum::default(); P]; 2], unpack::<WORDS, P>(at(0)));
    while opening > 0 {
        let sums = list_sums::<T::BallSum, WORDS, P>(
            (opening.min(MOST_MOVES), false),
            &mut next_move,
            &at,
        );
        for p in 0..P {
            (halves[0][p], halves[1][p]) =
                (halves[0][p].plus(sums[0][p]), halves[1][p].plus(sums[1][p]));
        }
        opening = opening.saturating_sub(MOST_MOVES);
    }
    for (index, stop) in stops.enumerate() {
        let censuses = census(index);
        let crossing =
            list_sums::<T::BallSum, WORDS, P>((stop.moves[0].into(), false), &mut next_move, &at);
        let staying =
            list_sums::<T::BallSum, WORDS, P>((stop.moves[1].into(), true), &mut next_move, &at);
        let turning =
            list_sums::<T::BallSum, WORDS, P>((stop.moves[2].into(), true), &mut next_move, &at);
        let [tip, _] = offsets(next_move());
        let tips: [[i32; P]; 2] = [unpack(at(tip)), unpack(at(-tip))];
        let mut strict = halves;
        for side in 0..2 {
            for p in 0..P {
                let sum = halves[side][p].minus(crossing[side][p]).plus(crossing[1 - side][p]);
                let unturned = sum.minus(turning[side][p]);
                strict[side][p] = unturned.minus(staying[side][p]);
                halves[side][p] = unturned.plus(turning[1 - side][p]);
            }
        }
        if are_alike {
            // The compiler works out the scorings once.
            leads.offer_both::<T>(&stop, &[censuses[0]; P], &strict, (&tips, &centres));
        } else {
            leads.offer_both::<T>(&stop, &censuses, &strict, (&tips, &centres));
        }
    }
    leads
}
