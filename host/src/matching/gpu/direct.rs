//! Launches the tensor-core engine, where it applies.

use super::{Work, blocks};
use crate::{
    DType, Element, Result,
    device::{Buffer, Grid},
};
use kernels_gpu::matching::direct::{
    BYTE_ROWS, Layout, Levels, Report, SHORT_ROWS, Sum, WIDE_ROWS, match_directly, prepare_template,
};

/// Past this many products for a row of windows, transforms are faster (on an H100).
const MOST_PRODUCTS: usize = 1200;

/// What the engine leaves besides the terms.
pub struct Outcome {
    /// Whether some terms are unsettled.
    pub is_incomplete: bool,
    /// The standard deviation of each channel of the template.
    pub deviations: Buffer<'static, f64>,
}

/// Fills the terms, unless the search is beyond this engine or too many come out unsettled.
///
/// With an image of floats, or a template of floats that is to be checked, it waits for the GPU.
pub fn score<T: Element + Levels>(work: &Work<T>) -> Result<Option<Outcome>> {
    let layout = Layout::new::<u8, u8>(&work.job.search, BYTE_ROWS);
    let is_small = layout
        .is_some_and(|layout| (layout.blocks as usize) < work.gpu.properties().multiprocessors);
    match (T::DTYPE, work.job.template.dtype()) {
        (DType::U8, DType::U8) if is_small => launch::<T, u8, u32, SHORT_ROWS>(work),
        (DType::U8, DType::U8) => launch::<T, u8, u32, BYTE_ROWS>(work),
        (_, template) => with_pixel!(template, L => launch::<T, L, u64, WIDE_ROWS>(work)),
    }
}

/// [`score`] with a template of `L`.
fn launch<T: Levels, L: Element + Levels, P: Sum, const ROWS: usize>(
    work: &Work<T>,
) -> Result<Option<Outcome>> {
    let Work { gpu, job, .. } = *work;
    let (search, channels) = (job.search, job.search.channels);
    let is_quick = |layout: &Layout| {
        layout.shared as usize <= gpu.properties().shared_per_block
            && T::DIGITS * layout.products() <= MOST_PRODUCTS
    };
    let Some(layout) = Layout::new::<T, L>(&search, ROWS).filter(is_quick) else { return Ok(None) };

    let (template, prepare) = (job.template.on_gpu::<L>(gpu)?, prepare_template::<L>());
    let mut fragments = gpu.allocate(channels * layout.fragments())?;
    let (mut summaries, mut deviations, mut report) =
        (gpu.allocate(channels)?, gpu.allocate(channels)?, gpu.allocate::<Report>(1)?);
    let outputs = (
        fragments.as_mut_ptr(),
        summaries.as_mut_ptr(),
        deviations.as_mut_ptr(),
        report.as_mut_ptr(),
    );
    let arguments =
        (template.as_ptr(), channels, layout, outputs.0, outputs.1, outputs.2, outputs.3);
    // SAFETY: the grid and the buffers have the sizes that the kernel names.
    unsafe {
        gpu.launch(prepare, channels * (blocks(prepare, layout.fragments()) + 1), arguments)?
    };

    let grid = Grid::from(layout.blocks as usize).shared(layout.shared as usize);
    let arguments = (
        work.image.as_ptr(),
        search,
        layout,
        fragments.as_ptr(),
        summaries.as_ptr(),
        work.terms,
        report.as_mut_ptr(),
    );
    // SAFETY: the layout was made from `search` for this kernel, and the rest is prepared.
    unsafe { gpu.launch(match_directly::<T, P, ROWS>(), grid, arguments)? };

    let report = if !T::IS_INTEGER || job.checks(&job.template) {
        report.download()?[0]
    } else {
        Report::default()
    };
    if report.not_finite > 0 {
        job.found_not_finite()?;
    }
    Ok((report.unsettled <= layout.most_unsettled)
        .then_some(Outcome { is_incomplete: report.unsettled > 0, deviations }))
}
