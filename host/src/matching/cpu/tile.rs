//! The scores of one tile.

use super::{
    correlator::{Correlator, Point},
    moments::Columns,
    pattern::{self, Pattern},
    row::{Channel, Row},
    tiling::{MOST_OWN_POINTS, QUICK_POINTS, choose},
};
use crate::{
    Result,
    device::{Cpu, zeroed},
    matching::{job::Job, mask::Mask, tiling},
    vectorised,
};
use kernels_gpu::matching::{
    combine::{Rule, combine},
    doubt::{Doubt, MOST_TRIES, is_worth_a_try},
    fourier::Tiling,
    range::Range,
    resolve::exact_term,
    search::{Search, flatten, volume},
    term::Term,
    weighing::Weighing,
};
use ndarray::ArrayViewMut3;

/// The rows of a tile in one task.
const ROWS: usize = 16;

/// Fills a slice with one channel of the pixels from a given sample on.
pub type Reader<'a> = &'a (dyn Fn(usize, &mut [f32]) + Sync);

/// What all tiles share.
pub struct Plan {
    pub search: Search,
    pub tiling: Tiling,
    rule: Rule,
    weighing: Weighing,
    pub patterns: Vec<Pattern>,
    /// The share of all weight of each pixel of the template.
    shares: Vec<f64>,
    correlator: Correlator,
    /// The filter of each channel's taps.
    filters: Vec<Vec<Point>>,
    /// The filter of the mask's weights.
    weights: Option<Vec<Point>>,
}

/// The memory that a tile needs.
pub struct Scratch {
    channel: Channel,
    /// The term of each window, channel after channel.
    terms: Vec<Term>,
}

impl Plan {
    pub fn new(cpu: &Cpu, job: &Job, mask: Option<&Mask>) -> Result<Self> {
        let search = job.search;
        let tiling = choose(cpu, &search, mask.is_some())?;
        let correlator = Correlator::new(tiling.pixels);
        let cpu = &if tiling.length <= QUICK_POINTS { cpu.alone() } else { cpu.clone() };
        let filter = |taps: &[f64]| correlator.filter(cpu, search.template, taps);
        let shares = pattern::shares(job, mask);
        let patterns = pattern::standardise(cpu, job, mask, &shares)?;
        let filters =
            patterns.iter().map(|pattern| filter(&pattern.taps)).collect::<Result<_>>()?;
        let weights = mask.map(|mask| filter(&mask.weights)).transpose()?;
        let weighing = job.weighing(job.image.dtype(), mask);
        Ok(Self {
            search,
            tiling,
            rule: job.rule(),
            weighing,
            patterns,
            shares,
            correlator,
            filters,
            weights,
        })
    }

    /// Whether each thread takes whole tiles, or all share each.
    pub fn has_own_tiles(&self, cpu: &Cpu) -> bool {
        let has_enough = tiling::count(&self.search, &self.tiling) >= cpu.threads();
        self.tiling.length <= if has_enough { MOST_OWN_POINTS } else { QUICK_POINTS }
    }

    pub fn scratch(&self) -> Result<Scratch> {
        let correlations = if self.weights.is_some() { 3 } else { 1 };
        let is_measured = self.weights.is_none() || !self.weighing.finds_constants();
        let channel = Channel {
            pixels: zeroed(volume(self.tiling.pixels))?,
            range: Range::default(),
            columns: is_measured.then(|| Columns::new(self.tiling)).transpose()?,
            correlations: (0..correlations)
                .map(|_| self.correlator.points())
                .collect::<Result<_>>()?,
        };
        Ok(Scratch { channel, terms: zeroed(self.search.channels * volume(self.tiling.windows))? })
    }

    /// Fills `out`, the part of the map that `tile` covers, and says whether its pixels are finite.
    pub fn score(
        &self,
        cpu: &Cpu,
        scratch: &mut Scratch,
        image: Reader,
        tile: usize,
        mut out: ArrayViewMut3<f32>,
    ) -> Result<bool> {
        let Scratch { channel: known, terms } = scratch;
        let (size, (depth, height, width), mut is_finite) = (out.len(), out.dim(), true);
        for (channel, terms) in terms.chunks_mut(size).take(self.search.channels).enumerate() {
            known.range = self.gather(cpu, image, tile, channel, &mut known.pixels)?;
            is_finite &= !known.range.radius().is_nan();
            self.score_channel(cpu, known, channel, [depth, height, width], terms)?;
        }
        cpu.for_each(out.rows_mut().into_iter().enumerate(), |(row, out)| {
            let out = out.into_slice().expect("the rows of a tile are contiguous");
            let (terms, deviation) =
                (&terms[row * width..], |channel: usize| self.patterns[channel].deviation);

            match self.search.channels {
                1 => out.iter_mut().zip(terms).for_each(|(out, term)| *out = term.score),
                channels => out.iter_mut().enumerate().for_each(|(x, out)| {
                    *out = combine(
                        self.rule,
                        channels,
                        |channel| terms[channel * size + x],
                        deviation,
                    );
                }),
            }
        })?;
        Ok(is_finite)
    }

    /// Copies one channel of the tile out of the padded image.
    fn gather(
        &self,
        cpu: &Cpu,
        image: Reader,
        tile: usize,
        channel: usize,
        pixels: &mut [f32],
    ) -> Result<Range> {
        let (search, (frame, [z, y, x])) = (&self.search, self.tiling.origin(tile));
        let [depth, height, width] = self.tiling.pixels;
        // The columns from `start` to `end` are the image's own. There is always one: a window's centre.
        let start = search.lead[2].saturating_sub(x);
        let end = width.min(search.lead[2] + search.image[2] - x);
        let mut ranges = vec![Range::default(); (depth * height).div_ceil(ROWS)];
        cpu.for_each(
            pixels.chunks_mut(ROWS * width).zip(&mut ranges).enumerate(),
            |(task, (rows, range))| {
                for (row, values) in (task * ROWS..).zip(rows.chunks_mut(width)) {
                    let first =
                        search.sample(channel, frame, [z + row / height, y + row % height, x]);
                    image(first, &mut values[start..end]);
                    let (left, right) = (values[start], values[end - 1]);
                    values[..start].fill(left);
                    values[end..].fill(right);
                }
                *range = range_of(rows);
            },
        )?;
        Ok(ranges.into_iter().fold(Range::default(), Range::join))
    }

    fn correlate(&self, cpu: &Cpu, known: &mut Channel, channel: usize) -> Result<()> {
        let (tile, centre) = ((self.tiling.pixels, &known.pixels[..]), known.range.centre());
        let with_weights =
            self.weights.iter().flat_map(|weights| [(weights, false), (weights, true)]);
        for ((filter, squared), points) in [(&self.filters[channel], false)]
            .into_iter()
            .chain(with_weights)
            .zip(&mut known.correlations)
        {
            let value = move |pixel| {
                let distance = f64::from(pixel) - centre;
                if squared { distance * distance } else { distance }
            };
            self.correlator.correlate(cpu, tile, value, filter, points)?;
        }
        Ok(())
    }

    /// Works out one channel's terms for the tile's windows within `sides`.
    fn score_channel(
        &self,
        cpu: &Cpu,
        known: &mut Channel,
        channel: usize,
        sides: [usize; 3],
        terms: &mut [Term],
    ) -> Result<()> {
        let mut before = None;
        for _ in 0..MOST_TRIES {
            if let Some(columns) = &mut known.columns {
                columns.measure(cpu, &known.pixels)?;
            }
            self.correlate(cpu, known, channel)?;
            let doubt = self.settle(cpu, known, sides, before.is_some(), terms)?;
            if doubt.count == 0 {
                return Ok(());
            } else if !is_worth_a_try(doubt.count, before, known.pixels.len(), self.shares.len()) {
                break;
            }
            known.pixels.iter_mut().for_each(|pixel| *pixel = doubt.values.narrow(*pixel));
            (known.range, before) = (range_of(&known.pixels), Some(doubt.count));
        }
        // The tile is a small image of its own, with no padding.
        let within = Search {
            frames: 1,
            channels: 1,
            image: self.tiling.pixels,
            lead: [0; 3],
            scores: sides,
            ..self.search
        };
        let tap = |pixel: usize| (self.patterns[channel].taps[pixel], self.shares[pixel]);
        cpu.for_each(
            terms.iter_mut().enumerate().filter(|(_, term)| term.is_unsettled()),
            |(window, term)| {
                *term = exact_term(
                    &within,
                    &self.weighing,
                    window,
                    |index| known.pixels[index].into(),
                    tap,
                );
            },
        )
    }

    /// Turns the correlations into all `terms`, or on a retry into those that are unsettled.
    fn settle(
        &self,
        cpu: &Cpu,
        known: &Channel,
        sides: [usize; 3],
        is_retry: bool,
        terms: &mut [Term],
    ) -> Result<Doubt> {
        let [_, height, width] = sides;
        let heaviest = &known.pixels[flatten(self.tiling.pixels, self.weighing.heaviest)..];
        let mut doubts = vec![Doubt::default(); terms.len().div_ceil(ROWS * width)];
        let tasks = terms.chunks_mut(ROWS * width).zip(&mut doubts).enumerate();
        let room = || Row::new(&self.correlator, width);
        cpu.for_each_with(tasks, room, |found, (task, (terms, doubt))| {
            for (row, terms) in (task * ROWS..).zip(terms.chunks_mut(width)) {
                let (z, y) = (row / height, row % height);
                found.score(known, self.weighing, z, y);
                for (x, term) in terms.iter_mut().enumerate() {
                    if !is_retry || term.is_unsettled() {
                        *term = found.terms[x];
                    }
                    if term.is_unsettled() {
                        let pixel = heaviest[flatten(self.tiling.pixels, [z, y, x])];
                        *doubt = doubt.join(self.weighing.doubt(pixel, found.variances[x]));
                    }
                }
            }
        })?;
        Ok(doubts.into_iter().fold(Doubt::default(), Doubt::join))
    }
}

fn range_of(pixels: &[f32]) -> Range {
    vectorised!(|_| pixels
        .iter()
        .fold(Range::default(), |range, &value| range.join(Range::of(value))))
}
