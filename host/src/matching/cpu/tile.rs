//! The scores of one tile.

use super::{
    correlator::{Correlator, Workspace},
    defaults,
    moments::Windows,
};
use crate::{
    Result,
    device::Cpu,
    matching::{job::Job, mask::Mask, pattern::Pattern, tiling},
    vectorised,
};
use kernels_gpu::matching::{
    combine::{Rule, combine},
    fourier::Tiling,
    range::Range,
    resolve::{Weighing, exact_term},
    search::{Search, flatten, unflatten, volume},
    term::{Moments, Term},
};
use ndarray::ArrayViewMut3;
use rustfft::num_complex::Complex64;

/// Fills a slice with one channel of the pixels from a given sample on.
pub type Reader<'a> = &'a (dyn Fn(usize, &mut [f32]) + Sync);

/// What all tiles share.
pub struct Plan<'a> {
    pub search: Search,
    pub tiling: Tiling,
    rule: Rule,
    weighing: Weighing,
    pattern: &'a Pattern<'a>,
    correlator: Correlator,
    /// Each channel's taps, and the filter that they make.
    channels: Vec<(Vec<f64>, Vec<Complex64>)>,
    /// The filter of the mask's weights.
    weights: Option<Vec<Complex64>>,
}

/// One thread's memory.
pub struct Scratch {
    /// One channel of the tile, and then padding to the length of a row.
    values: Vec<f32>,
    workspace: Workspace,
    windows: Windows,
    /// Rows of covariances and, with a mask, of means and mean squares.
    correlations: [Vec<f64>; 3],
    /// The terms of the tile's windows, channel after channel.
    terms: Vec<Term>,
}

impl<'a> Plan<'a> {
    pub fn new(cpu: &Cpu, job: &Job, pattern: &'a Pattern, mask: Option<&Mask>) -> Result<Self> {
        let search = job.search;
        let tiling = tiling::cheapest(&search, Correlator::length, Correlator::cost);
        let correlator = Correlator::new(cpu, tiling.length)?;
        let filter = |taps: &[f64]| correlator.filter(&tiling, search.template, taps);
        let channel = |channel| {
            let taps = pattern.taps(channel);
            filter(&taps).map(|filter| (taps, filter))
        };
        let channels = (0..search.channels).map(channel).collect::<Result<_>>()?;
        let weights = mask.map(|mask| filter(&mask.weights)).transpose()?;
        let weighing = job.weighing(job.image.dtype(), mask);
        Ok(Self {
            search,
            tiling,
            rule: job.rule(),
            weighing,
            pattern,
            correlator,
            channels,
            weights,
        })
    }

    pub fn scratch(&self) -> Result<Scratch> {
        let row = 2 * self.tiling.length;
        let masked_row = if self.weights.is_some() { row } else { 0 };
        Ok(Scratch {
            values: defaults(row)?,
            workspace: self.correlator.workspace()?,
            windows: Windows::new(&self.tiling)?,
            correlations: [defaults(row)?, defaults(masked_row)?, defaults(masked_row)?],
            terms: defaults(self.search.channels * volume(self.tiling.windows))?,
        })
    }

    /// Fills `out`, the part of the map that `tile` covers, and says whether its pixels are finite.
    pub fn score(
        &self,
        scratch: &mut Scratch,
        image: Reader,
        tile: usize,
        mut out: ArrayViewMut3<f32>,
    ) -> bool {
        let (windows, channels) = (self.tiling.windows, self.search.channels);
        let (size, (depth, height, width), mut is_finite) = (volume(windows), out.dim(), true);
        for channel in 0..channels {
            let range = self.gather(image, tile, channel, &mut scratch.values);
            is_finite &= !range.radius().is_nan();
            self.correlate(scratch, channel, range.centre());
            self.settle(scratch, channel, range, [depth, height, width]);
        }
        for (row, out) in out.rows_mut().into_iter().enumerate() {
            let terms = &scratch.terms[flatten(windows, [row / height, row % height, 0])..];
            let deviation = |channel: usize| self.pattern.deviations[channel];
            match channels {
                1 => out.into_iter().zip(terms).for_each(|(out, term)| *out = term.score),
                _ => out.into_iter().enumerate().for_each(|(x, out)| {
                    *out = combine(
                        self.rule,
                        channels,
                        |channel| terms[channel * size + x],
                        deviation,
                    );
                }),
            }
        }
        is_finite
    }

    /// Copies one channel of the tile out of the padded image.
    fn gather(&self, image: Reader, tile: usize, channel: usize, values: &mut [f32]) -> Range {
        let (search, (frame, [z, y, x])) = (&self.search, self.tiling.origin(tile));
        let [_, height, width] = self.tiling.pixels;
        // The columns from `start` to `end` are the image's own. There is always one: a window's centre.
        let start = search.lead[2].saturating_sub(x);
        let end = width.min(search.lead[2] + search.image[2] - x);
        let (pixels, padding) = values.split_at_mut(volume(self.tiling.pixels));
        for (row, values) in pixels.chunks_mut(width).enumerate() {
            let first = search.row(frame, z + row / height, y + row % height) + search.column(x);
            image(first + channel, &mut values[start..end]);
            let (left, right) = (values[start], values[end - 1]);
            values[..start].fill(left);
            values[end..].fill(right);
        }
        padding.fill(pixels[0]);
        vectorised!(|_| pixels
            .iter()
            .fold(Range::default(), |range, &value| range.join(Range::of(value))))
    }

    fn correlate(&self, scratch: &mut Scratch, channel: usize, centre: f64) {
        let Scratch { values, workspace, correlations: [covariances, means, squares], .. } =
            scratch;
        self.correlator.load(workspace, values, centre, false);
        self.correlator.correlate(workspace, &self.channels[channel].1, covariances);
        if let Some(weights) = &self.weights {
            self.correlator.correlate(workspace, weights, means);
            self.correlator.load(workspace, values, centre, true);
            self.correlator.correlate(workspace, weights, squares);
        }
    }

    /// Works out one channel's terms for the windows within `sides`.
    fn settle(&self, scratch: &mut Scratch, channel: usize, range: Range, sides: [usize; 3]) {
        let Scratch { values, windows, correlations: [covariances, means, squares], terms, .. } =
            scratch;
        let (tiling, weighing, centre, radius) =
            (&self.tiling, &self.weighing, range.centre(), range.radius());
        let (moments, terms) =
            (windows.measure(values), &mut terms[channel * volume(tiling.windows)..]);
        // The tile is a small image of its own, with no padding.
        let within = Search {
            frames: 1,
            channels: 1,
            image: tiling.pixels,
            lead: [0; 3],
            scores: tiling.windows,
            ..self.search
        };
        let tap = |pixel: usize| (self.channels[channel].0[pixel], self.pattern.weight(pixel));

        for row in 0..sides[0] * sides[1] {
            let at = unflatten(sides, row * sides[2]);
            let (window, pixel) = (flatten(tiling.windows, at), flatten(tiling.pixels, at));
            let terms = &mut terms[window..][..sides[2]];
            let results = terms.iter_mut().zip(covariances[pixel..].iter().zip(&moments[window..]));
            if self.weights.is_none() {
                vectorised!(|_| for (term, (&covariance, &whole)) in results {
                    *term = Term::transformed(covariance, whole, weighing.flatness, radius);
                });
            } else {
                for ((term, (&covariance, &whole)), (&mean, &square)) in
                    results.zip(means[pixel..].iter().zip(&squares[pixel..]))
                {
                    *term = Term::masked(
                        covariance,
                        Moments::around(centre, mean, square),
                        whole,
                        weighing.least_variance,
                        radius,
                    );
                }
            }
            for (window, term) in (window..).zip(terms).filter(|(_, term)| term.is_unsettled()) {
                *term = exact_term(&within, weighing, window, |index| values[index].into(), tap);
            }
        }
    }
}
