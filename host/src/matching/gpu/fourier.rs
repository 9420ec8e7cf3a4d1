//! Launches the engine of transforms, on a group of tiles at a time.

use super::{Work, blocks, taps::Taps};
use crate::{
    Result,
    array::Pixel,
    device::{Buffer, Gpu},
    matching::tiling,
};
use kernels_gpu::matching::{
    fourier::{
        BLOCK_POINTS, Complex, Correlations, Pass, Tiling, finish_tiles, fold_taps, fold_tiles,
        moments_across, moments_along, transform,
    },
    range::{Range, SURVEY_ITEMS, survey},
    search::{Search, volume},
    term::Moments,
};
use std::ptr::null;

/// The points in a group of tiles: enough to fill the GPU, and a bound on memory.
const GROUP_POINTS: usize = 1 << 23;

/// The most tiles in a group, which is a grid's y.
const GROUP_TILES: usize = u16::MAX as usize;

/// About how long a point takes, all steps together.
const SECONDS_A_POINT: f64 = 2e-10;

type Rows = Buffer<'static, Complex>;

/// The time of a tile of `length` points, in passes over one point.
fn cost(length: usize) -> f64 {
    const OTHER_PASSES: usize = 6;
    let passes = OTHER_PASSES + 2 * Pass::outer(length.ilog2()).count();
    // A tile larger than a group has to earn its memory.
    (length * passes) as f64 * (length as f64 / GROUP_POINTS as f64).max(1.0).powf(0.25)
}

/// Fills the terms. With floats that are to be checked, it waits for the GPU.
pub fn score<T: Pixel>(work: &Work<T>, taps: &mut Taps) -> Result<()> {
    let (gpu, search) = (work.gpu, work.job.search);
    let tiling =
        tiling::cheapest(&search, |pixels| volume(pixels).div_ceil(2).next_power_of_two(), cost);
    let (transforms, tiles) =
        (Transforms { gpu, search, tiling }, search.frames * volume(tiling.counts));
    let groups = tiles.div_ceil((GROUP_POINTS / tiling.length).clamp(1, GROUP_TILES));
    let size = tiles.div_ceil(groups);

    let mut ranges = gpu.zeroed::<[u32; 2]>(search.channels * search.frames)?;
    let weights = taps.weights.as_ref().map(|weights| transforms.filter(weights)).transpose()?;
    let mut pacer = gpu.pacer();
    for channel in 0..search.channels {
        let ranges = ranges.as_mut_ptr().wrapping_add(channel * search.frames).cast::<Range>();
        let ((image, terms), kernel, pixels) =
            (work.channel(channel), survey::<T>(), volume(search.image));
        let grid = search.frames * blocks(kernel, pixels.div_ceil(SURVEY_ITEMS));
        // SAFETY: the image has that size, and the channel a range a frame.
        unsafe { gpu.launch(kernel, grid, (image, pixels, search.channels, ranges))? };
        taps.select(channel)?;
        let filter = transforms.filter(&taps.taps)?;

        for first in (0..tiles).step_by(size) {
            let group = Group {
                transforms: &transforms,
                image,
                ranges,
                first,
                count: size.min(tiles - first),
            };
            let moments = group.moments()?;
            let rows = group.correlations(&filter, weights.as_ref())?;
            let [covariances, means, squares] =
                [0, 1, 2].map(|which| rows.get(which).map_or(null(), Buffer::as_ptr));
            let rows = Correlations { covariances, means, squares };
            let (kernel, weighing) = (finish_tiles(), taps.weighing);
            let arguments =
                (rows, moments.as_ptr(), group.ranges, search, tiling, first, weighing, terms);
            // SAFETY: the rows and moments are those of the group.
            unsafe { gpu.launch(kernel, [blocks(kernel, tiling.length), group.count], arguments)? };
            let done =
                (channel * tiles + first + group.count) as f64 / (search.channels * tiles) as f64;
            pacer.queued((group.count * tiling.length) as f64 * SECONDS_A_POINT, done)?;
        }
        taps.resolve(work, channel)?;
    }
    let is_checked = !T::IS_INTEGER && work.job.parameters.check_finite;
    if is_checked && ranges.download()?.into_iter().any(|keys| Range { keys }.radius().is_nan()) {
        work.job.found_not_finite()?;
    }
    Ok(())
}

/// Transforms of the length of a tile.
struct Transforms<'a> {
    gpu: &'a Gpu,
    search: Search,
    tiling: Tiling,
}

impl Transforms<'_> {
    /// Room for `count` rows, in whole blocks.
    fn rows(&self, count: usize) -> Result<Rows> {
        self.gpu.allocate((count * self.tiling.length).next_multiple_of(BLOCK_POINTS))
    }

    fn outer_passes(&self) -> impl DoubleEndedIterator<Item = Pass> + use<> {
        Pass::outer(self.tiling.length.ilog2())
    }

    fn inner_pass(&self) -> Pass {
        Pass::inner(self.tiling.length.ilog2())
    }

    /// Runs `pass` on `source`, or else in place. A pass that goes there and back needs a `filter`.
    fn run(
        &self,
        pass: Pass,
        source: Option<&Rows>,
        target: &mut Rows,
        filter: Option<&Rows>,
    ) -> Result<()> {
        let (source, filter) =
            (source.unwrap_or(target).as_ptr(), filter.map_or(null(), Buffer::as_ptr));
        let arguments = (source, target.as_mut_ptr(), pass, filter, self.tiling.length);
        // SAFETY: all were made by `rows`, the source and target with one count.
        unsafe { self.gpu.launch(transform(), target.len() / BLOCK_POINTS, arguments) }
    }

    /// The spectrum of a template's taps or weights.
    fn filter(&self, taps: &Buffer<f64>) -> Result<Rows> {
        let (kernel, mut row) = (fold_taps(), self.rows(1)?);
        let arguments = (taps.as_ptr(), self.search, self.tiling, row.as_mut_ptr());
        // SAFETY: the taps fill the template, and the row has a tile's length.
        unsafe { self.gpu.launch(kernel, blocks(kernel, self.tiling.length), arguments)? };
        self.outer_passes()
            .chain([self.inner_pass()])
            .try_for_each(|pass| self.run(pass, None, &mut row, None))?;
        Ok(row)
    }

    /// Correlates `source`, or else `target` itself, with `filter`. The outer passes are already done.
    fn correlate(&self, source: Option<&Rows>, mut target: Rows, filter: &Rows) -> Result<Rows> {
        self.run(self.inner_pass().and_back(), source, &mut target, Some(filter))?;
        self.outer_passes()
            .rev()
            .try_for_each(|pass| self.run(pass.inverted(), None, &mut target, None))?;
        Ok(target)
    }
}

/// `count` tiles of one channel, from `first` on.
struct Group<'a, T> {
    transforms: &'a Transforms<'a>,
    image: *const T,
    ranges: *const Range,
    first: usize,
    count: usize,
}

impl<T: Pixel> Group<'_, T> {
    /// The moments of all windows.
    fn moments(&self) -> Result<Buffer<'static, Moments>> {
        let Transforms { gpu, search, tiling } = *self.transforms;
        let (along, across) = (moments_along::<T>(), moments_across());
        let (lines, others) = tiling.passes(self.count);
        let mut done = gpu.allocate(lines.results())?;
        // SAFETY: `lines` are the rows of the group's tiles.
        unsafe {
            gpu.launch(
                along,
                blocks(along, lines.threads()),
                (self.image, search, tiling, self.first, lines, done.as_mut_ptr()),
            )?
        };
        for lines in others {
            let mut next = gpu.allocate(lines.results())?;
            // SAFETY: each pass reads the results of the one before.
            unsafe {
                gpu.launch(
                    across,
                    blocks(across, lines.threads()),
                    (done.as_ptr(), lines, next.as_mut_ptr()),
                )?
            };
            done = next;
        }
        Ok(done)
    }

    /// The folded tiles, after the outer passes of their transform.
    fn folded(&self, squared: bool) -> Result<Rows> {
        let Transforms { gpu, search, tiling } = *self.transforms;
        let (kernel, mut rows) = (fold_tiles::<T>(), self.transforms.rows(self.count)?);
        let arguments =
            (self.image, search, tiling, self.first, self.ranges, squared, rows.as_mut_ptr());
        // SAFETY: the ranges are the channel's, and there is a row a tile.
        unsafe { gpu.launch(kernel, [blocks(kernel, tiling.length), self.count], arguments)? };
        self.transforms
            .outer_passes()
            .try_for_each(|pass| self.transforms.run(pass, None, &mut rows, None))?;
        Ok(rows)
    }

    /// The rows of [`Correlations`], in its order.
    fn correlations(&self, filter: &Rows, weights: Option<&Rows>) -> Result<Vec<Rows>> {
        let (transforms, values) = (self.transforms, self.folded(false)?);
        let Some(weights) = weights else {
            return Ok(vec![transforms.correlate(None, values, filter)?]);
        };
        let covariances =
            transforms.correlate(Some(&values), transforms.rows(self.count)?, filter)?;
        let means = transforms.correlate(None, values, weights)?;
        Ok(vec![covariances, means, transforms.correlate(None, self.folded(true)?, weights)?])
    }
}
