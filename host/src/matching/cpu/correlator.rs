//! Correlation of a tile by transforms, an axis at a time.
//!
//! Rows are folded to half their length, as `kernels_gpu::matching::fourier` explains.

use crate::{
    Result,
    array::parts::{as_rows, cut, rows_of},
    device::{Cpu, zeroed},
    vectorised,
};
use kernels_gpu::matching::search::{contains, flatten, volume};
use ndarray::{ArrayViewMut2, Axis};
use rustfft::{Fft, FftPlanner, num_complex::Complex64};
use std::{cell::RefCell, f64::consts::FRAC_PI_2, sync::Arc};

/// The columns that are transformed together: a few cache lines of each row.
const STRIP: usize = 16;

/// A complex number in a large array, which can then start as untouched pages of zeros.
pub type Point = [f64; 2];

/// Both transforms of one length.
struct Transform {
    forward: Arc<dyn Fft<f64>>,
    inverse: Arc<dyn Fft<f64>>,
}

/// A thread's room for some transforms.
pub struct Workspace {
    points: Vec<Complex64>,
    scratch: Vec<Complex64>,
}

impl Transform {
    fn workspace(&self, count: usize) -> Workspace {
        let scratch =
            self.forward.get_inplace_scratch_len().max(self.inverse.get_inplace_scratch_len());
        let zeros = |len| vec![Complex64::ZERO; len];
        Workspace { points: zeros(count * self.forward.len()), scratch: zeros(scratch) }
    }
}

pub struct Correlator {
    /// The points along each axis.
    sides: [usize; 3],
    transforms: [Transform; 3],
    twists: Vec<Complex64>,
}

impl Correlator {
    /// The points along each axis for a tile of `pixels`: lengths that transform quickly.
    pub fn sides([depth, height, width]: [usize; 3]) -> [usize; 3] {
        [depth, height, width.div_ceil(2)].map(|least| {
            let unit = (least.next_power_of_two() / 8).max(1);
            [1, 2, 3, 4, 5, 6]
                .map(|factor| factor * unit)
                .into_iter()
                .find(|&length| length >= least)
                .unwrap_or(8 * unit)
        })
    }

    /// The time of a tile of `points`, in arbitrary units.
    pub fn cost(points: usize) -> f64 {
        /// Beyond this many bits of points, a tile and its moments leave the second-level cache.
        const CACHED_BITS: f64 = 13.0;
        const CALL: f64 = 2e4;
        let bits = (points as f64).log2();
        CALL + points as f64 * (bits + 16.0 + 2.0 * (bits - CACHED_BITS).max(0.0))
    }

    pub fn new(pixels: [usize; 3]) -> Self {
        thread_local! {
            /// It keeps its plans, which take as long as a small search.
            static PLANNER: RefCell<FftPlanner<f64>> = RefCell::new(FftPlanner::new());
        }
        let sides = Self::sides(pixels);
        let transforms = PLANNER.with_borrow_mut(|planner| {
            sides.map(|side| Transform {
                forward: planner.plan_fft_forward(side),
                inverse: planner.plan_fft_inverse(side),
            })
        });
        let twists = (0..sides[2])
            .map(|index| Complex64::cis(FRAC_PI_2 * index as f64 / sides[2] as f64))
            .collect();
        Self { sides, transforms, twists }
    }

    /// Room for a tile's points.
    pub fn points(&self) -> Result<Vec<Point>> {
        zeroed(volume(self.sides))
    }

    /// The factors that correlate a tile with `taps`, which fill a box of `sides`. They are in the
    /// order in which [`correlate`](Self::correlate) meets them: a column at a time.
    pub fn filter(&self, cpu: &Cpu, sides: [usize; 3], taps: &[f64]) -> Result<Vec<Point>> {
        let (mut points, mut filter) = (self.points()?, self.points()?);
        self.begin(cpu, sides, taps, |tap| tap, &mut points)?;
        let (axis, scale) = (self.last_axis(), 1.0 / points.len() as f64);
        let factors = filter.chunks_mut(self.sides[axis] * STRIP);
        self.columns(cpu, axis, &mut points, factors, |transform, points, scratch, factors| {
            transform.forward.process_with_scratch(points, scratch);
            factors
                .iter_mut()
                .zip(points)
                .for_each(|(factor, point)| *factor = [point.re * scale, -point.im * scale]);
        })?;
        Ok(filter)
    }

    /// Correlates `value` of each of a tile's `pixels` with a filter, up to the last step, which
    /// [`finish_row`](Self::finish_row) takes.
    pub fn correlate(
        &self,
        cpu: &Cpu,
        (sides, pixels): ([usize; 3], &[f32]),
        value: impl Fn(f32) -> f64 + Sync,
        filter: &[Point],
        points: &mut [Point],
    ) -> Result<()> {
        self.begin(cpu, sides, pixels, value, points)?;
        let axis = self.last_axis();
        self.columns(
            cpu,
            axis,
            points,
            filter.chunks(self.sides[axis] * STRIP),
            |transform, points, scratch, factors| {
                transform.forward.process_with_scratch(points, scratch);
                vectorised!(|_| points
                    .iter_mut()
                    .zip(factors)
                    .for_each(|(point, &[re, im])| *point *= Complex64 { re, im }));
                transform.inverse.process_with_scratch(points, scratch);
            },
        )?;
        self.across_slices(cpu, points, |transform| &transform.inverse)
    }

    /// A thread's room for [`finish_row`](Self::finish_row), and the length of its result.
    pub fn row_workspace(&self) -> (Workspace, usize) {
        (self.transforms[2].workspace(1), 2 * self.sides[2])
    }

    /// Gives the row (`z`, `y`) of a correlation.
    pub fn finish_row(
        &self,
        workspace: &mut Workspace,
        points: &[Point],
        z: usize,
        y: usize,
        out: &mut [f64],
    ) {
        let row = &points[flatten(self.sides, [z, y, 0])..];
        workspace
            .points
            .iter_mut()
            .zip(row)
            .for_each(|(point, &[re, im])| *point = Complex64 { re, im });
        self.transforms[2]
            .inverse
            .process_with_scratch(&mut workspace.points, &mut workspace.scratch);
        let (low, high) = out.split_at_mut(self.sides[2]);
        vectorised!(|_| {
            for ((point, twist), (low, high)) in
                workspace.points.iter().zip(&self.twists).zip(low.iter_mut().zip(high))
            {
                Complex64 { re: *low, im: *high } = point * twist.conj();
            }
        });
    }

    /// The axis that is transformed last and transformed back first.
    fn last_axis(&self) -> usize {
        usize::from(self.sides[0] == 1)
    }

    /// Transforms a box of `sides`, padded with zeros, along all but the last axis.
    fn begin<V: Copy + Sync>(
        &self,
        cpu: &Cpu,
        sides: [usize; 3],
        samples: &[V],
        value: impl Fn(V) -> f64 + Sync,
        points: &mut [Point],
    ) -> Result<()> {
        let ([_, height, length], transform) = (self.sides, &self.transforms[2]);
        let room = || (transform.workspace(1), vec![0.0; 2 * length]);
        cpu.for_each_with(
            points.chunks_mut(length * STRIP).enumerate(),
            room,
            |(workspace, values), (task, rows)| {
                for (index, row) in (task * STRIP..).zip(rows.chunks_mut(length)) {
                    let at = [index / height, index % height, 0];
                    if !contains(sides, at) {
                        row.fill([0.0; 2]);
                        continue;
                    }
                    vectorised!(|_| {
                        let samples = &samples[flatten(sides, at)..][..sides[2]];
                        values
                            .iter_mut()
                            .zip(samples)
                            .for_each(|(out, &sample)| *out = value(sample));
                        let halves = values[..length].iter().zip(&values[length..]);
                        for ((point, twist), (&re, &im)) in
                            workspace.points.iter_mut().zip(&self.twists).zip(halves)
                        {
                            *point = Complex64 { re, im } * twist;
                        }
                    });
                    transform
                        .forward
                        .process_with_scratch(&mut workspace.points, &mut workspace.scratch);
                    row.iter_mut()
                        .zip(&workspace.points)
                        .for_each(|(out, point)| *out = [point.re, point.im]);
                }
            },
        )?;
        self.across_slices(cpu, points, |transform| &transform.forward)
    }

    /// Transforms the columns of each slice of a volume, one way.
    fn across_slices(
        &self,
        cpu: &Cpu,
        points: &mut [Point],
        way: fn(&Transform) -> &Arc<dyn Fft<f64>>,
    ) -> Result<()> {
        if self.last_axis() == 1 {
            return Ok(());
        }
        self.columns(cpu, 1, points, std::iter::repeat(()), |transform, points, scratch, ()| {
            way(transform).process_with_scratch(points, scratch)
        })
    }

    /// Lets `work` change the lines along `axis`, a strip at a time and end to end, each with one of `extras`.
    fn columns<E: Send>(
        &self,
        cpu: &Cpu,
        axis: usize,
        points: &mut [Point],
        extras: impl Iterator<Item = E> + Send,
        work: impl Fn(&Transform, &mut [Complex64], &mut [Complex64], E) + Sync,
    ) -> Result<()> {
        let (length, pitch, transform) =
            (self.sides[axis], self.sides[axis + 1..].iter().product(), &self.transforms[axis]);
        let tasks = points
            .chunks_mut(length * pitch)
            .flat_map(|slab| cut(as_rows(slab, pitch), Axis(1), STRIP))
            .zip(extras);
        cpu.for_each_with(
            tasks,
            || transform.workspace(STRIP.min(pitch)),
            |workspace, ((_, mut strip), extra)| {
                let lines = &mut workspace.points[..strip.len()];
                pair_up(strip.view_mut(), lines, |&mut [re, im], point| {
                    *point = Complex64 { re, im }
                });
                work(transform, lines, &mut workspace.scratch, extra);
                pair_up(strip.view_mut(), lines, |out, point| *out = [point.re, point.im]);
            },
        )
    }
}

/// Visits each point of `strip` and its place in `lines`, where the columns lie end to end.
fn pair_up(
    strip: ArrayViewMut2<Point>,
    lines: &mut [Complex64],
    visit: impl Fn(&mut Point, &mut Complex64),
) {
    // Lines are often a page apart, and more of them at once would share one set of the cache.
    const TOGETHER: usize = 4;
    let length = strip.nrows();
    for ((_, mut part), lines) in
        cut(strip, Axis(1), TOGETHER).zip(lines.chunks_mut(TOGETHER * length))
    {
        for (along, row) in rows_of(&mut part).enumerate() {
            let mut each = |row: &mut [Point]| {
                for (column, point) in row.iter_mut().enumerate() {
                    visit(point, &mut lines[column * length + along]);
                }
            };
            match row.first_chunk_mut::<TOGETHER>() {
                Some(whole) => each(whole),
                None => each(row),
            }
        }
    }
}
