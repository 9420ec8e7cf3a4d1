//! Launches the engine of transforms, on a group of tiles at a time.

use super::{
    Work, blocks, moments,
    taps::Taps,
    transforms::{Rows, Transforms},
};
use crate::{
    Result,
    array::Pixel,
    device::{Buffer, Pacer},
    matching::tiling,
};
use kernels_gpu::matching::{
    doubt::{Doubt, MOST_TRIES},
    fourier::{
        Findings, GATHER_ITEMS, LastPass, Lines, Pass, Places, Tiling, finish_tiles, gather,
    },
    range::Range,
    search::volume,
    weighing::Weighing,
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

/// Fills the terms. Unless the image holds integers and there is no mask, it waits for the GPU.
pub fn score<T: Pixel>(work: &Work<T>, taps: &mut Taps) -> Result<()> {
    let (gpu, search) = (work.gpu, work.job.search);
    let tiling =
        tiling::cheapest(&search, |pixels| volume(pixels).div_ceil(2).next_power_of_two(), cost);
    let transforms = Transforms::new(gpu, tiling);
    let weights =
        taps.mask.as_ref().map(|mask| transforms.filter(mask, search.template)).transpose()?;
    let is_certain =
        weights.is_none() && taps.weighing.is_certain(Range::of(0.0).join(Range::of(T::WHITE)));
    let mut pacer = gpu.pacer();

    for channel in 0..search.channels {
        taps.select(channel)?;
        let filter = transforms.filter(&taps.taps, search.template)?;
        let attempt = Attempt {
            work,
            tiling,
            transforms: &transforms,
            channel,
            taps: &filter,
            weights: weights.as_ref(),
            weighing: taps.weighing,
        };
        let mut findings = attempt.run(None, &mut pacer)?;
        if is_certain {
            continue;
        }
        let found = findings.download()?;
        if found.iter().any(|tile| tile.range.radius().is_nan()) {
            work.job.found_not_finite()?;
        }
        let total = |found: Vec<Findings>| {
            found.iter().fold(Doubt::default(), |all, tile| all.join(tile.doubt))
        };
        let (mut doubt, mut before) = (total(found), None);
        for _ in 1..MOST_TRIES {
            if !doubt.is_worth_a_try(before.as_ref(), search.windows(), volume(search.template)) {
                break;
            }
            findings = attempt.run(Some(&findings), &mut pacer)?;
            (before, doubt) = (Some(doubt), total(findings.download()?));
        }
        if doubt.count > 0 {
            taps.resolve(work, channel)?;
        }
    }
    Ok(())
}

/// A try at all windows of one channel.
struct Attempt<'a, T> {
    work: &'a Work<'a, T>,
    tiling: Tiling,
    transforms: &'a Transforms<'a>,
    channel: usize,
    /// The filter of the channel's taps.
    taps: &'a Rows,
    /// The filter of the mask's weights.
    weights: Option<&'a Rows>,
    weighing: Weighing,
}

/// `count` tiles from `first` on.
#[derive(Clone, Copy)]
struct Group {
    first: usize,
    count: usize,
    /// Their findings in the try before, or null.
    before: *const Findings,
    findings: *mut Findings,
}

impl<T: Pixel> Attempt<'_, T> {
    /// Fills the terms, or those that the try `before` left unsettled, and gives each tile's findings.
    fn run(
        &self,
        before: Option<&Buffer<Findings>>,
        pacer: &mut Pacer,
    ) -> Result<Buffer<'static, Findings>> {
        let (search, length) = (self.work.job.search, self.tiling.length);
        let tiles = search.frames * volume(self.tiling.counts);
        let size = tiles.div_ceil(tiles.div_ceil((GROUP_POINTS / length).clamp(1, GROUP_TILES)));
        let mut findings = self.work.gpu.zeroed::<Findings>(tiles)?;
        for first in (0..tiles).step_by(size) {
            let group = Group {
                first,
                count: size.min(tiles - first),
                before: before
                    .map_or(std::ptr::null(), |before| before.as_ptr().wrapping_add(first)),
                findings: findings.as_mut_ptr().wrapping_add(first),
            };
            let pixels = self.gather(group)?;
            let correlations = self.correlate(group, &pixels)?;
            self.finish(group, pixels, &correlations)?;
            let done =
                self.channel * tiles + if before.is_some() { tiles } else { first + group.count };
            pacer.queued(
                (group.count * length) as f64 * SECONDS_A_POINT,
                done as f64 / (search.channels * tiles) as f64,
            )?;
        }
        Ok(findings)
    }

    /// The pixels of the tiles.
    fn gather(&self, group: Group) -> Result<Buffer<'static, f32>> {
        let (gpu, kernel, size) = (self.work.gpu, gather::<T>(), volume(self.tiling.pixels));
        let (image, mut pixels) =
            (self.work.channel(self.channel).0, gpu.allocate(group.count * size)?);
        let places = Places::new(self.tiling.pixels);
        let arguments = (
            image,
            self.work.job.search,
            self.tiling,
            places,
            group.first,
            pixels.as_mut_ptr(),
            group.before,
            group.findings,
        );
        // SAFETY: there is room for the tiles and their findings.
        unsafe {
            gpu.launch(
                kernel,
                [blocks(kernel, size.div_ceil(GATHER_ITEMS)), group.count],
                arguments,
            )?
        };
        Ok(pixels)
    }

    /// The pixels with the taps and, with a mask, then the pixels and their squares with the weights.
    fn correlate(&self, group: Group, pixels: &Buffer<f32>) -> Result<Buffer<'static, f64>> {
        let Self { transforms, taps, weights, .. } = *self;
        // SAFETY: the findings are those of the pixels.
        let begin = |squared| unsafe { transforms.begin(pixels, group.findings, squared) };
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
    fn finish(&self, group: Group, pixels: Buffer<f32>, correlations: &Buffer<f64>) -> Result<()> {
        let (gpu, search, sides) = (self.work.gpu, self.work.job.search, self.tiling.pixels);
        let along = |axis: usize, inner| {
            let outer = group.count * sides[..axis].iter().product::<usize>();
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

        let (kernel, to_weighted) = if self.weights.is_some() {
            (finish_tiles::<true>(), correlations.len() / 3)
        } else {
            (finish_tiles::<false>(), 0)
        };
        let pass = LastPass {
            lines,
            pitch,
            core_count: cores.count,
            first: group.first,
            to_weighted,
            is_retry: !group.before.is_null(),
        };
        let (items, terms) = (items.moments.as_ptr(), self.work.channel(self.channel).1);
        let arguments = (
            items,
            cores.moments.as_ptr(),
            pass,
            correlations.as_ptr(),
            group.findings,
            search,
            self.tiling,
            self.weighing,
            terms,
        );
        // SAFETY: the moments, correlations and findings are all this group's.
        unsafe { gpu.launch(kernel, blocks(kernel, lines.threads()), arguments) }
    }
}
