//! Launches the tensor-core engine.

use super::{
    Work, blocks,
    plan::{Kernel, Plan},
};
use crate::{
    Result,
    device::{Buffer, Grid},
};
use kernels_gpu::matching::direct::{
    BYTE_ROWS, Entry, Fragment, Levels, Pool, SHORT_ROWS, Summary, WIDE_ROWS, match_banded,
    match_colours, match_directly, match_narrow, match_weighted, prepare_template,
};
use kernels_gpu::matching::report::Report;

/// What the engine leaves besides the terms.
pub struct Outcome {
    /// Whether some terms are unsettled.
    pub is_incomplete: bool,
    /// The standard deviation of each channel of the template.
    pub deviations: Buffer<'static, f64>,
}

/// Fills the terms by the job's `plan`, unless too many come out unsettled.
///
/// With an image of floats, or a template of floats that is to be checked, it waits for the GPU.
pub fn score(work: &Work, plan: &Plan) -> Result<Option<Outcome>> {
    let (&Work { gpu, job, terms, .. }, layout) = (work, plan.layout);
    let is_pooled = plan.kernel == Kernel::Pooled;
    let mut entries = is_pooled.then(|| gpu.allocate(Pool::entries(&layout))).transpose()?;
    let (pool, rule) =
        (entries.as_mut().map_or(std::ptr::null_mut(), Buffer::as_mut_ptr), job.rule());
    let mut template =
        with_pixel!(job.template.dtype(), L => Prepared::new::<L>(work, plan, pool)?);
    let grid = Grid::from(layout.blocks as usize).shared(layout.shared as usize);
    let (image, search, report) = (work.image.address(0), job.search, template.report.as_mut_ptr());
    let (fragments, summaries) = (template.fragments.as_ptr(), template.summaries.as_ptr());
    let bytes = (image, search, layout, fragments, summaries, terms);
    let general = (bytes.0, search, layout, fragments, summaries, terms, report, pool, rule);
    // SAFETY: the plan was made for this job's types and sizes, and the template is prepared.
    unsafe {
        match plan.kernel {
            Kernel::Narrow => gpu.launch(match_narrow(), grid, bytes),
            Kernel::Weighted => gpu.launch(match_weighted(), grid, bytes),
            Kernel::Banded => gpu.launch(match_banded(), grid, bytes),
            Kernel::Tall | Kernel::Pooled => {
                gpu.launch(match_directly::<u8, u32, BYTE_ROWS, 2, false>(), grid, general)
            }
            Kernel::Slim => {
                gpu.launch(match_directly::<u8, u32, BYTE_ROWS, 4, true>(), grid, general)
            }
            Kernel::Short => {
                gpu.launch(match_directly::<u8, u32, SHORT_ROWS, 4, false>(), grid, general)
            }
            Kernel::Wide => with_pixel!(job.image.dtype(), T => {
                let arguments = (image.cast(), search, layout, fragments, summaries, terms, report, pool, rule);
                gpu.launch(match_directly::<T, u64, WIDE_ROWS, 5, false>(), grid, arguments)
            }),
            Kernel::Colours => {
                let arguments = (bytes.0, search, layout, fragments, summaries, rule, terms.scores);
                gpu.launch(match_colours(), grid, arguments)
            }
        }?;
    }

    let report = if job.image.dtype().pixel().is_float() || job.checks(&job.template) {
        template.report.download()?[0]
    } else {
        Report::default()
    };
    if report.not_finite > 0 {
        job.found_not_finite()?;
    }
    let outcome = Outcome { is_incomplete: report.unsettled > 0, deviations: template.deviations };
    Ok((report.unsettled <= layout.most_unsettled).then_some(outcome))
}

/// A template as the kernels read it.
struct Prepared {
    fragments: Buffer<'static, Fragment>,
    summaries: Buffer<'static, Summary>,
    deviations: Buffer<'static, f64>,
    report: Buffer<'static, Report>,
}

impl Prepared {
    /// Prepares the job's template, of `L`, and the `pool`.
    fn new<L: Levels>(work: &Work, plan: &Plan, pool: *mut Entry) -> Result<Self> {
        let (gpu, channels, layout) = (work.gpu, work.job.search.channels, plan.layout);
        let kernel = prepare_template::<L>();
        let weights = plan.weights.as_ref().map(|weights| gpu.upload(weights)).transpose()?;
        let mut prepared = Self {
            fragments: gpu.allocate(channels * layout.fragments())?,
            summaries: gpu.allocate(channels)?,
            deviations: gpu.allocate(channels)?,
            report: gpu.allocate(1)?,
        };
        let arguments = (
            work.template.address(0).cast(),
            weights.as_ref().map_or(std::ptr::null(), Buffer::as_ptr),
            channels,
            layout,
            prepared.fragments.as_mut_ptr(),
            prepared.summaries.as_mut_ptr(),
            prepared.deviations.as_mut_ptr(),
            prepared.report.as_mut_ptr(),
            pool,
        );
        let grid = channels * (blocks(kernel, layout.fragments()) + 1);
        // SAFETY: the grid and the buffers have the sizes that the kernel names.
        unsafe { gpu.launch(kernel, grid, arguments) }.map(|()| prepared)
    }
}
