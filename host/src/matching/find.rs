//! The best matches of a template, as a list.

use super::{MatchTemplate, cpu, gpu, job::Job};
use crate::{
    DType, Device, Result,
    array::{Room, Source, Spec, region::three_axes},
    device::{Backend, zeroed},
    error::require,
};
use derive_setters::Setters;
use kernels_gpu::matching::{
    peaks::{Contest, Peak},
    search::{unflatten, volume},
};
use ndarray::{Array1, Array2};

/// Finds the peaks of a template's scores: those that beat every other score near them. Of equal
/// scores, the first in row-major order wins.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct FindMatches<'a> {
    /// How windows are scored.
    #[setters(skip)]
    pub matching: MatchTemplate<'a>,
    /// The least score of a match, from -1 to 1.
    pub threshold: f32,
    /// The most matches in each frame.
    pub count: Option<usize>,
    /// How far a match must be the best: one distance, or one for each spatial axis. By default it
    /// is half the template's side, rounded down.
    #[setters(into)]
    pub min_distance: Option<Vec<usize>>,
}

/// Matches on the host, a row each: frame by frame, best first, and then in row-major order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Matches {
    /// Indices into the scores. With a batch, the first column is the frame.
    pub positions: Array2<i64>,
    /// The positions, each moved by at most half a pixel on each axis, to the top of the parabola
    /// through its score and the two beside it.
    pub subpixel_positions: Array2<f64>,
    /// The scores at `positions`.
    pub scores: Array1<f32>,
}

impl<'a> FindMatches<'a> {
    /// A search for the peaks of `matching`.
    pub fn new(matching: MatchTemplate<'a>) -> Self {
        Self { matching, threshold: 0.8, count: None, min_distance: None }
    }

    /// Searches `image`. On a GPU the scores stay there, and only the matches come back. Host data
    /// that is too large for that is scored in pieces.
    pub fn run<'b>(&self, device: &Device, image: impl Into<Source<'b>>) -> Result<Matches> {
        device
            .attempt_in_pieces(image.into(), &mut [], |device, image, _| self.find(device, &image))
    }

    fn find(&self, device: &Device, image: &Source) -> Result<Matches> {
        let job = Job::new(&self.matching, image)?;
        let (contest, backend) = (self.contest(&job)?, device.backend(image, None, job.cost())?);
        let arrays = [(job.image.strided().clone(), image.dtype().pixel())];
        let scores = job.search.windows().saturating_mul(size_of::<f32>());
        let whole = || self.start_on(&backend, &job, contest)?.finish();
        let outcome = backend.unless_too_large(&arrays, scores, whole)?;
        outcome.or_else(|work| work.instead(|| self.find_in_pieces(&backend, &job, image, contest)))
    }

    /// [`run`](Self::run) in one piece and without the wait for a GPU, so that searches can queue up.
    pub(crate) fn start(&self, device: &Device, image: Source) -> Result<Pending> {
        let job = Job::new(&self.matching, &image)?;
        let contest = self.contest(&job)?;
        self.start_on(&device.backend(&image, None, job.cost())?, &job, contest)
    }

    fn start_on(&self, backend: &Backend, job: &Job, contest: Contest) -> Result<Pending> {
        let peaks = match backend {
            Backend::Cpu(on) => {
                let mut scores = zeroed(job.search.windows())?;
                cpu::score(on, job, &mut scores)?;
                Peaks::Found(cpu::peaks(&on.unwatched(), &contest, &scores)?)
            }
            Backend::Gpu(on) => {
                let mut scores = on.allocate(job.search.windows())?;
                gpu::score(on, job, &mut scores)?;
                Peaks::Sought(gpu::Hunt::start(contest, scores)?)
            }
        };
        Ok(self.pending(job, contest, peaks))
    }

    /// Keeps all scores on the host or in a scratch file, since a peak's rivals may lie in any piece.
    fn find_in_pieces(
        &self,
        backend: &Backend,
        job: &Job,
        image: &Source,
        contest: Contest,
    ) -> Result<Matches> {
        let host = backend.host().unwatched();
        let mut scores =
            Room::scratch(&host.with_share(8), &Spec { dtype: DType::F32, shape: job.shape() })?;
        self.matching.score_in_pieces(backend, job, image, scores.target())?;
        let peaks = cpu::peaks(&host, &contest, &scores.source().on_cpu::<f32>(&host)?)?;
        self.pending(job, contest, Peaks::Found(peaks)).finish()
    }

    fn pending(&self, job: &Job, contest: Contest, peaks: Peaks) -> Pending {
        let (batch, rank) = (job.image_layout.batch, job.map_sides.len());
        Pending { peaks, sides: contest.sides, batch, rank, count: self.count }
    }

    fn contest(&self, job: &Job) -> Result<Contest> {
        require(
            (-1.0..=1.0).contains(&self.threshold),
            "threshold",
            self.threshold,
            "from -1 to 1",
        )?;
        let (sides, rank) = (three_axes(&job.map_sides, 1), job.map_sides.len());
        let distances = match self.min_distance.as_deref() {
            None => three_axes(&job.template_sides, 1).map(|side| side / 2),
            Some(&[distance]) => [distance; 3],
            Some(given) => {
                require(
                    given.len() == rank,
                    "min_distance",
                    given,
                    &format!("one distance, or {rank}: one for each axis"),
                )?;
                three_axes(given, 0)
            }
        };
        let reach = std::array::from_fn(|axis| distances[axis].min(sides[axis] - 1));
        // Rounding can leave an exact copy's score just short of 1.
        Ok(Contest { sides, reach, threshold: self.threshold.min(1.0 - 1e-5) })
    }
}

/// A search that has started.
pub(crate) struct Pending {
    peaks: Peaks,
    /// The sides of a score map, of which the last `rank` are the caller's.
    sides: [usize; 3],
    rank: usize,
    batch: bool,
    count: Option<usize>,
}

enum Peaks {
    Found(Vec<Peak>),
    Sought(gpu::Hunt),
}

impl Pending {
    pub fn finish(self) -> Result<Matches> {
        let peaks = match self.peaks {
            Peaks::Found(peaks) => peaks,
            Peaks::Sought(hunt) => hunt.finish()?,
        };
        let best = best(peaks, volume(self.sides), self.count);
        Ok(Matches::new(&best, self.sides, self.batch.into(), self.rank))
    }
}

/// Puts the peaks in the order of [`Matches`], and keeps `count` of each frame of `size` scores.
fn best(mut peaks: Vec<Peak>, size: usize, count: Option<usize>) -> Vec<Peak> {
    let frame = |peak: &Peak| peak.index / size;
    // Adding 0 makes -0 equal to it.
    let rank = |a: &Peak, b: &Peak| {
        (b.score + 0.0).total_cmp(&(a.score + 0.0)).then(a.index.cmp(&b.index))
    };
    peaks.sort_unstable_by_key(frame);
    let mut kept = Vec::new();
    for mut peaks in peaks.chunk_by_mut(|a, b| frame(a) == frame(b)) {
        if let Some(count) = count.filter(|&count| count < peaks.len()) {
            peaks = peaks.select_nth_unstable_by(count, rank).0;
        }
        peaks.sort_unstable_by(rank);
        kept.extend_from_slice(peaks);
    }
    kept
}

impl Matches {
    /// The matches in maps of `sides`, with `batch` columns for the frame and `rank` for the place.
    fn new(peaks: &[Peak], sides: [usize; 3], batch: usize, rank: usize) -> Self {
        let place = |(row, column): (usize, usize)| {
            let (Peak { index, shift, .. }, size) = (peaks[row], volume(sides));
            match column.checked_sub(batch).map(|axis| axis + 3 - rank) {
                Some(axis) => (unflatten(sides, index % size)[axis], shift[axis]),
                None => (index / size, 0.0),
            }
        };
        let places = Array2::from_shape_fn((peaks.len(), batch + rank), place);
        Self {
            positions: places.mapv(|(at, _)| at as i64),
            subpixel_positions: places.mapv(|(at, shift)| at as f64 + shift),
            scores: peaks.iter().map(|peak| peak.score as f32).collect(),
        }
    }
}
