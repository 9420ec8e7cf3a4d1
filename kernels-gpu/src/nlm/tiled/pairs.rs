//! The inner loop of the tiled kernel: one thread's pixels against their neighbours, in registers.

use super::{
    stretch::Stretch,
    sums::Sums,
    tiling::Tiling,
    window::{MAX_WINDOWS, Squared, Taps, Window},
};
use crate::nlm::formula::Weighting;
use cuda_std::math::approx_exp2;

/// The most rows of samples that a thread holds.
const MAX_ROWS: usize = 22;

/// The most samples of one row that it holds: the planes of a volume, or the columns of an image.
const MAX_BREADTH: usize = 8;

/// A thread has two lines of pixels along y: two columns of an image, or two planes of a volume.
pub const LINES: usize = 2;

type Samples<const C: usize> = [[[f32; C]; MAX_BREADTH]; MAX_ROWS];

/// A patch along one axis.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Profile {
    /// Its weights, which only a tapered variant reads.
    pub taps: Taps,
    /// The share of the allowance that each sum along the first axis starts from, which is free.
    pub allowance_share: f32,
}

/// What a thread weighs its pairs with.
pub struct Scales {
    /// The patch along one axis.
    pub profile: Profile,
    /// How excesses become weights.
    pub weighting: Weighting,
    /// For each line 0, or infinity if its patches leave the warp and it is to get no weight.
    pub penalties: [f32; LINES],
}

/// A thread's pixels and those one offset away, for `D` axes, `C` channels and patch radius `P`.
///
/// Every index is a constant once loops are unrolled, so what a variant leaves unused costs nothing.
pub struct Pairs<const D: usize, const C: usize, const P: usize, const TAPERED: bool> {
    /// The samples under the thread's own patches.
    pub near: Samples<C>,
    /// The samples under its neighbours' patches.
    pub far: Samples<C>,
    /// The sums of its own pixels, by row and line.
    pub near_sums: [[Sums<C>; LINES]; MAX_WINDOWS],
    /// The sums of the neighbours.
    pub far_sums: [[Sums<C>; LINES]; MAX_WINDOWS],
    /// The rest of the patches, in a variant that stretches.
    pub stretch: Stretch,
}

impl<const D: usize, const C: usize, const P: usize, const TAPERED: bool> Pairs<D, C, P, TAPERED> {
    /// The shapes of this variant.
    pub const TILING: Tiling = Tiling::of(D, C, P, TAPERED);
    /// The pixels in a line.
    pub const ROWS: usize = Self::TILING.thread[1];
    /// The rows of samples before those of the pixels.
    const HELD: usize = Self::TILING.held_radius();
    /// The rows of samples.
    pub const SAMPLE_ROWS: usize = Self::ROWS + 2 * Self::HELD;
    /// The samples in each of those rows.
    pub const BREADTH: usize = LINES + 2 * Self::TILING.patch[0];

    /// Zeros, for a patch of this `radius`.
    #[inline(always)]
    pub fn new(radius: usize) -> Self {
        const { assert!(Self::SAMPLE_ROWS <= MAX_ROWS && Self::BREADTH <= MAX_BREADTH) };
        let (samples, sums) =
            ([[[0.0; C]; MAX_BREADTH]; MAX_ROWS], [[Sums::ZERO; LINES]; MAX_WINDOWS]);
        let stretch = Stretch::new(radius);
        Self { near: samples, far: samples, near_sums: sums, far_sums: sums, stretch }
    }

    /// The plane, and the column in the thread, of a line or of one of a row's samples.
    #[inline(always)]
    pub const fn place(index: usize) -> (usize, usize) {
        if D == 3 { (index, 0) } else { (0, index) }
    }

    /// The row, counted from the top of the first patch, of the `held`-th row of samples.
    #[inline(always)]
    pub fn row(&self, held: usize) -> usize {
        if Self::TILING.stretches() { self.stretch.row(held) } else { held }
    }

    /// Weighs every pair once, and adds it to the sums of both of its pixels. The whole warp calls it.
    /// `far` gives the neighbours' sample in a row that is not held, and a line.
    #[inline(always)]
    pub fn weigh(&mut self, scales: &Scales, far: impl Fn(usize, usize) -> f32) {
        let (window, mut columns) =
            (Window::<P, TAPERED>(scales.profile.taps), self.column_excesses(scales, far));
        if Self::TILING.stretches() {
            self.stretch.across(&mut columns);
        }
        for row in 0..Self::ROWS {
            let (first, second) = (columns[0][row], columns[1][row]);
            let excesses = if Self::TILING.stretches() {
                [first, second]
            } else if D == 3 {
                [window.across(first), window.across(second)]
            } else {
                window.across_pairs([first, second])
            };
            for line in 0..LINES {
                let weight = approx_exp2(
                    scales.weighting.log_weight(excesses[line], scales.penalties[line]),
                );
                let Squared(difference) =
                    self.difference(row + Self::HELD, line + Self::TILING.patch[0]);
                self.near_sums[row][line].pull(weight, 1.0, difference);
                self.far_sums[row][line].pull(weight, -1.0, difference);
            }
        }
    }

    /// Moves the neighbours one row on. Their last row of samples and of sums is left to be filled.
    #[inline(always)]
    pub fn slide(&mut self) {
        for row in 1..Self::SAMPLE_ROWS {
            for index in 0..Self::BREADTH {
                self.far[row - 1][index] = self.far[row][index];
            }
        }
        for row in 1..Self::ROWS {
            self.far_sums[row - 1] = self.far_sums[row];
        }
    }

    /// Each pair's squared differences, less the allowance, summed on every axis but x.
    #[inline(always)]
    fn column_excesses(
        &self,
        scales: &Scales,
        far: impl Fn(usize, usize) -> f32,
    ) -> [[f32; MAX_WINDOWS]; LINES] {
        let (window, start) =
            (Window::<P, TAPERED>(scales.profile.taps), Some(-scales.profile.allowance_share));
        let mut excesses = [[0.0; MAX_WINDOWS]; LINES];
        if Self::TILING.stretches() {
            let shared = self.stretch.shared_sums(-scales.profile.allowance_share, far);
            for line in 0..LINES {
                excesses[line] = Stretch::down(shared[line], |row| self.difference(row, line));
            }
        } else if D == 3 {
            let mut along_z = [[0.0; MAX_WINDOWS]; MAX_ROWS];
            for row in 0..Self::SAMPLE_ROWS {
                along_z[row] = window.along(LINES, start, |plane| self.difference(row, plane));
            }
            for line in 0..LINES {
                excesses[line] = window.along(Self::ROWS, None, |row| along_z[row][line]);
            }
        } else {
            for line in 0..LINES {
                excesses[line] = window.along(Self::ROWS, start, |row| self.difference(row, line));
            }
        }
        excesses
    }

    #[inline(always)]
    fn difference(&self, row: usize, index: usize) -> Squared<C> {
        let (near, mut difference) = (self.near[row][index], self.far[row][index]);
        for channel in 0..C {
            difference[channel] -= near[channel];
        }
        Squared(difference)
    }
}
