//! Launches the engine of transforms, on a group of tiles at a time.

use super::{Work, blocks, moments, taps::Taps, too_large, transforms};
use crate::{
    Result,
    device::{Buffer, Pacer},
    matching::tiling,
};
use kernels_gpu::matching::{
    doubt::{MOST_TRIES, is_worth_a_try},
    fourier::{
        Arrays, BLOCK_POINTS, Complex, Group, Inlet, Origin, Outlet, Tiling, correlate, find_doubts,
    },
    range::Range,
    report::Report,
    search::volume,
    weighing::Weighing,
};
use std::ptr::{null, null_mut};

type Points = Buffer<'static, Complex>;

/// Fills the terms. It waits for the GPU unless the types show that no window can be unsettled.
pub fn score(work: &Work, taps: &mut Taps) -> Result<()> {
    let (gpu, job, search) = (work.gpu, work.job, work.job.search);
    let (tiling, _) = transforms::plan(&search).ok_or_else(|| too_large(job))?;
    let is_certain = taps.weighing.is_certain(taps.mask.is_some());
    let (mut weights, mut pacer) = (None, gpu.pacer());

    for channel in 0..search.channels {
        taps.select(channel)?;
        let (image, terms) = work.channel(channel);
        let is_measured = taps.mask.is_none() || !taps.weighing.finds_constants();
        let windows = search.windows();
        let mut variances = if is_measured { gpu.allocate(windows)? } else { gpu.zeroed(windows)? };
        let mut origins = gpu.zeroed::<Origin>(tiling::count(&search, &tiling))?;
        let arrays = Arrays {
            image,
            taps: taps.taps.as_ptr(),
            origins: origins.as_mut_ptr(),
            variances: variances.as_mut_ptr(),
            terms,
            report: taps.report.as_mut_ptr(),
        };
        let mut engine = Engine { work, tiling, arrays, weighing: taps.weighing };
        let filter = engine.filter(&taps.taps)?;
        if let Some(mask) = taps.mask.as_ref().filter(|_| channel == 0) {
            weights = Some(engine.filter(mask)?);
        }
        if is_measured {
            // Under a mask, this only finds the constant windows.
            let flatness = if weights.is_some() { 0.0 } else { taps.weighing.flatness };
            // SAFETY: both arrays have the sizes of the search.
            unsafe { moments::measure(work, image, flatness, arrays.variances)? };
        }
        engine.attempt(&filter, weights.as_ref(), null(), channel, &mut pacer)?;
        if is_certain && !job.checks(&job.template) {
            continue;
        }

        let Report { mut unsettled, not_finite } = taps.report.download()?[0];
        if not_finite > 0 {
            job.found_not_finite()?;
        }
        let mut before = None;
        for _ in 1..MOST_TRIES {
            if !is_worth_a_try(unsettled, before, windows, volume(search.template)) {
                break;
            }
            let (doubts, mut report) = (engine.doubts()?, gpu.zeroed::<Report>(1)?);
            origins = gpu.zeroed(origins.len())?;
            (engine.arrays.origins, engine.arrays.report) =
                (origins.as_mut_ptr(), report.as_mut_ptr());
            engine.attempt(&filter, weights.as_ref(), doubts.as_ptr(), channel, &mut pacer)?;
            (before, unsettled) = (Some(unsettled), report.download()?[0].unsettled);
        }
        if unsettled > 0 {
            taps.resolve(work, channel)?;
        }
    }
    Ok(())
}

/// What the launches for one channel share. Its pointers are those of live buffers for the search.
struct Engine<'a> {
    work: &'a Work<'a>,
    tiling: Tiling,
    arrays: Arrays,
    weighing: Weighing,
}

impl Engine<'_> {
    /// The spectrum of a template's taps or weights.
    fn filter(&self, taps: &Buffer<f64>) -> Result<Points> {
        let (gpu, length) = (self.work.gpu, self.tiling.length);
        let mut filter: Points = gpu.allocate(transforms::points(1, length))?;
        let group = Group::new(self.work.job.search, self.tiling, 0, 1);
        let (arrays, points) = (Arrays { taps: taps.as_ptr(), ..self.arrays }, filter.as_mut_ptr());
        for step in transforms::steps(length, Inlet::Taps, Outlet::Filter) {
            let arguments =
                (step, group, arrays, self.weighing, points, null(), null_mut(), null());
            // SAFETY: these steps use only the taps and the points, which the grid covers.
            unsafe { gpu.launch(correlate(), filter.len() / BLOCK_POINTS, arguments)? };
        }
        Ok(filter)
    }

    /// Fills the terms or, given the tiles' `doubts`, those that the try before left unsettled.
    fn attempt(
        &self,
        taps: &Points,
        weights: Option<&Points>,
        doubts: *const Range,
        channel: usize,
        pacer: &mut Pacer,
    ) -> Result<()> {
        let (gpu, search, length) = (self.work.gpu, self.work.job.search, self.tiling.length);
        let under_mask = [(Inlet::Pixels, Outlet::Means), (Inlet::Squares, Outlet::Variances)];
        let correlations: Vec<_> = (weights.into_iter())
            .flat_map(|weights| under_mask.map(|ends| (ends, weights)))
            .chain([((Inlet::Pixels, Outlet::Terms), taps)])
            .map(|((inlet, outlet), filter)| (transforms::steps(length, inlet, outlet), filter))
            .collect();
        let tiles = tiling::count(&search, &self.tiling);
        let size = transforms::group_size(tiles, length);
        let room =
            |is_used| gpu.allocate(if is_used { transforms::points(size, length) } else { 0 });
        let (mut points, mut means) = (room(length > BLOCK_POINTS)?, room(weights.is_some())?);
        let (points, means) = (points.as_mut_ptr(), means.as_mut_ptr());

        for first in (0..tiles).step_by(size) {
            let group = Group::new(search, self.tiling, first, size.min(tiles - first));
            let blocks = transforms::points(group.count, length) / BLOCK_POINTS;
            let Self { arrays, weighing, .. } = *self;
            for (steps, filter) in &correlations {
                for &step in steps {
                    let arguments =
                        (step, group, arrays, weighing, points, filter.as_ptr(), means, doubts);
                    // SAFETY: the steps are in order, and the arrays that they use cover the grid.
                    unsafe { gpu.launch(correlate(), blocks, arguments)? };
                }
            }
            let done = channel * tiles + if doubts.is_null() { first + group.count } else { tiles };
            pacer.queued(
                (correlations.len() * group.count) as f64 * transforms::seconds(length),
                done as f64 / (search.channels * tiles) as f64,
            )?;
        }
        Ok(())
    }

    /// The values in the unsettled windows of each tile.
    fn doubts(&self) -> Result<Buffer<'static, Range>> {
        let (gpu, search, kernel) = (self.work.gpu, self.work.job.search, find_doubts());
        let mut doubts = gpu.zeroed(tiling::count(&search, &self.tiling))?;
        let arguments = (search, self.tiling, self.arrays, self.weighing, doubts.as_mut_ptr());
        // SAFETY: a try has filled the arrays.
        unsafe { gpu.launch(kernel, blocks(kernel, search.windows()), arguments) }.map(|()| doubts)
    }
}
