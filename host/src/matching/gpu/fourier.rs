//! Launches the engine of transforms, on a group of tiles at a time.

use super::{
    Work, blocks, moments,
    taps::Taps,
    transforms::{Rows, Transforms},
};
use crate::{Result, array::Pixel, device::Buffer, matching::tiling};
use kernels_gpu::matching::{
    fourier::{GATHER_ITEMS, LastPass, Lines, Pass, Places, Tiling, finish_tiles, gather},
    range::Range,
    resolve::Weighing,
    search::volume,
};

/// The points in a group of tiles: enough to fill the GPU, and a bound on memory.
const GROUP_POINTS: usize = 1 << 23;

/// The most tiles in a group, which is a grid's y.
const GROUP_TILES: usize = u16::MAX as usize;

/// About how long a point takes, all steps together.
const SECONDS_A_POINT: f64 = 1.5e-10;

/// The time of a tile of `length` points, in passes over one point.
fn cost(length: usize) -> f64 {
    const OTHER_PASSES: usize = 7;
    let passes = OTHER_PASSES + 2 * Pass::outer(length.ilog2()).count().max(1);
    // A tile larger than a group has to earn its memory.
    (length * passes) as f64 * (length as f64 / GROUP_POINTS as f64).max(1.0).powf(0.25)
}

/// Fills the terms. With floats that are to be checked, it waits for the GPU.
pub fn score<T: Pixel>(work: &Work<T>, taps: &mut Taps) -> Result<()> {
    let (gpu, search) = (work.gpu, work.job.search);
    let tiling =
        tiling::cheapest(&search, |pixels| volume(pixels).div_ceil(2).next_power_of_two(), cost);
    let (transforms, tiles) = (Transforms::new(gpu, tiling), search.frames * volume(tiling.counts));
    let size = tiles.div_ceil(tiles.div_ceil((GROUP_POINTS / tiling.length).clamp(1, GROUP_TILES)));

    let mut ranges = gpu.zeroed::<Range>(search.channels * tiles)?;
    let weights =
        taps.mask.as_ref().map(|mask| transforms.filter(mask, search.template)).transpose()?;
    let mut pacer = gpu.pacer();
    for channel in 0..search.channels {
        taps.select(channel)?;
        let filter = transforms.filter(&taps.taps, search.template)?;
        for first in (0..tiles).step_by(size) {
            let (count, done) = (size.min(tiles - first), channel * tiles + first);
            let group = Group {
                work,
                tiling,
                channel,
                first,
                count,
                ranges: ranges.as_mut_ptr().wrapping_add(done),
            };
            let pixels = group.gather()?;
            let correlations = group.correlate(&transforms, &pixels, &filter, weights.as_ref())?;
            group.finish(pixels, &correlations, taps.weighing, weights.is_some())?;
            pacer.queued(
                (count * tiling.length) as f64 * SECONDS_A_POINT,
                (done + count) as f64 / ranges.len() as f64,
            )?;
        }
        taps.resolve(work, channel)?;
    }
    if work.job.checks(&work.job.image)
        && ranges.download()?.iter().any(|range| range.radius().is_nan())
    {
        work.job.found_not_finite()?;
    }
    Ok(())
}

/// `count` tiles of one channel, from `first` on.
struct Group<'a, T> {
    work: &'a Work<'a, T>,
    tiling: Tiling,
    channel: usize,
    first: usize,
    count: usize,
    /// A range for each, empty until they are gathered.
    ranges: *mut Range,
}

impl<T: Pixel> Group<'_, T> {
    /// The pixels of the tiles.
    fn gather(&self) -> Result<Buffer<'static, f32>> {
        let (gpu, kernel, size) = (self.work.gpu, gather::<T>(), volume(self.tiling.pixels));
        let (image, mut pixels) =
            (self.work.channel(self.channel).0, gpu.allocate(self.count * size)?);
        let places = Places::new(self.tiling.pixels);
        let arguments = (
            image,
            self.work.job.search,
            self.tiling,
            places,
            self.first,
            pixels.as_mut_ptr(),
            self.ranges,
        );
        // SAFETY: there is room for the tiles and their ranges.
        unsafe {
            gpu.launch(
                kernel,
                [blocks(kernel, size.div_ceil(GATHER_ITEMS)), self.count],
                arguments,
            )?
        };
        Ok(pixels)
    }

    /// The pixels with the taps and, with a mask, then the pixels and their squares with the weights.
    fn correlate(
        &self,
        transforms: &Transforms,
        pixels: &Buffer<f32>,
        taps: &Rows,
        weights: Option<&Rows>,
    ) -> Result<Buffer<'static, f64>> {
        // SAFETY: the ranges are those of the pixels.
        let begin = |squared| unsafe { transforms.begin(pixels, self.ranges, squared) };
        let (mut values, parts) = (begin(false)?, if weights.is_some() { 3 } else { 1 });
        let mut out = self.work.gpu.allocate(parts * 2 * values.len())?;
        transforms.finish(&mut values, weights.is_some(), taps, &mut out, 0)?;
        if let Some(weights) = weights {
            transforms.finish(&mut values, false, weights, &mut out, 1)?;
            drop(values);
            transforms.finish(&mut begin(true)?, false, weights, &mut out, 2)?;
        }
        Ok(out)
    }

    /// Measures the windows along x, y and z, and writes the terms with the last of those passes.
    fn finish(
        &self,
        pixels: Buffer<f32>,
        correlations: &Buffer<f64>,
        weighing: Weighing,
        is_masked: bool,
    ) -> Result<()> {
        let (gpu, search, sides) = (self.work.gpu, self.work.job.search, self.tiling.pixels);
        let along = |axis: usize, inner| {
            let outer = self.count * sides[..axis].iter().product::<usize>();
            Lines { outer, length: sides[axis], inner, width: search.template[axis] }
        };
        let mut items = moments::windows(gpu, &pixels, along(2, 1))?;
        drop(pixels);
        let (pitch, mut lines) = (items.count, along(1, items.count));
        if search.template[0] > 1 {
            items = moments::windows(gpu, &items.moments, lines)?;
            lines = along(0, items.count * pitch);
        }
        let cores = moments::cores(gpu, &items.moments, lines)?;

        let (kernel, to_weighted) = if is_masked {
            (finish_tiles::<true>(), correlations.len() / 3)
        } else {
            (finish_tiles::<false>(), 0)
        };
        let pass =
            LastPass { lines, pitch, core_count: cores.count, first: self.first, to_weighted };
        let (items, terms) = (items.moments.as_ptr(), self.work.channel(self.channel).1);
        let arguments = (
            items,
            cores.moments.as_ptr(),
            pass,
            correlations.as_ptr(),
            self.ranges.cast_const(),
            search,
            self.tiling,
            weighing,
            terms,
        );
        // SAFETY: the moments, correlations and ranges are all this group's.
        unsafe { gpu.launch(kernel, blocks(kernel, lines.threads()), arguments) }
    }
}
