//! Launches the tensor-core engine, where it applies.

use super::{Work, blocks};
use crate::{
    DType, Element, Result,
    device::{Buffer, Cpu, Grid},
    matching::pattern::Pattern,
};
use kernels_gpu::matching::direct::{
    BYTE_ROWS, Layout, Levels, Report, Sum, WIDE_ROWS, match_directly, prepare_template,
};

/// Past this many products for a row of windows, transforms are faster (on an H100).
const MOST_PRODUCTS: usize = 1600;

/// How far rounding floats to levels may move a score. The rest of 1e-4 is for the last steps in `f32`.
const BUDGET: f64 = 9.5e-5;

/// What the engine leaves besides the terms.
pub struct Outcome {
    /// The number of unsettled terms.
    pub unsettled: usize,
    /// The standard deviation of each channel of the template.
    pub deviations: Buffer<'static, f64>,
}

/// Fills the terms, unless the search is beyond this engine. With floats it waits for the GPU.
pub fn score<T: Element + Levels>(work: &Work<T>) -> Result<Option<Outcome>> {
    let (gpu, job) = (work.gpu, work.job);
    let layout = |rows, digits, budget: f64| {
        let fits = |layout: &Layout| layout.shared as usize <= gpu.properties().shared_per_block;
        let is_quick = |layout: &Layout| T::DIGITS * layout.products() <= MOST_PRODUCTS;
        Layout::new::<T>(&job.search, rows, digits, budget as f32).filter(fits).filter(is_quick)
    };
    match job.template.dtype() {
        DType::U8 if T::DTYPE == DType::U8 => layout(BYTE_ROWS, 1, BUDGET).map(|layout| {
            launch::<T, u8, u32, BYTE_ROWS>(work, layout, &job.template.on_gpu(gpu)?)
        }),
        DType::U8 => layout(WIDE_ROWS, 1, BUDGET).map(|layout| {
            launch::<T, u8, u64, WIDE_ROWS>(work, layout, &job.template.on_gpu(gpu)?)
        }),
        DType::U16 => layout(WIDE_ROWS, 2, BUDGET).map(|layout| {
            launch::<T, u16, u64, WIDE_ROWS>(work, layout, &job.template.on_gpu(gpu)?)
        }),
        _ if layout(WIDE_ROWS, 2, BUDGET).is_none() => None,
        _ => {
            let pattern = Pattern::new(&Cpu::default(), job, None)?;
            // Two digits usually do. Three always leave most of the budget to a rounded image.
            let allowed = if T::IS_INTEGER { BUDGET } else { BUDGET / 2.0 };
            let short = pattern.rounded(2);
            let (digits, rounded) =
                if short.error <= allowed { (2, short) } else { (3, pattern.rounded(3)) };
            layout(WIDE_ROWS, digits, BUDGET - rounded.error).map(|layout| {
                let deviations = gpu.upload(&pattern.deviations)?;
                let outcome =
                    launch::<T, u32, u64, WIDE_ROWS>(work, layout, &gpu.upload(&rounded.levels)?)?;
                Ok(Outcome { deviations, ..outcome })
            })
        }
    }
    .transpose()
}

/// Runs the engine on a template of `levels`. `layout` is for `T` and `ROWS`.
fn launch<T: Levels, L: Element + Into<u32>, P: Sum, const ROWS: usize>(
    work: &Work<T>,
    layout: Layout,
    levels: &Buffer<L>,
) -> Result<Outcome> {
    let (gpu, search, channels) = (work.gpu, work.job.search, work.job.search.channels);
    let mut fragments = gpu.allocate(channels * layout.fragments())?;
    let (mut summaries, mut deviations) = (gpu.allocate(channels)?, gpu.allocate(channels)?);
    let mut report = (!T::IS_INTEGER).then(|| gpu.zeroed::<Report>(1)).transpose()?;

    let prepare = prepare_template::<L>();
    let arguments = (
        levels.as_ptr(),
        channels,
        layout,
        fragments.as_mut_ptr(),
        summaries.as_mut_ptr(),
        deviations.as_mut_ptr(),
    );
    // SAFETY: the grid and the buffers have the sizes that the kernel names.
    unsafe {
        gpu.launch(prepare, channels * (blocks(prepare, layout.fragments()) + 1), arguments)?
    };

    let grid = Grid::from(layout.blocks as usize).shared(layout.shared as usize);
    let reported = report.as_mut().map_or(std::ptr::null_mut(), Buffer::as_mut_ptr);
    let arguments = (
        work.image.as_ptr(),
        search,
        layout,
        fragments.as_ptr(),
        summaries.as_ptr(),
        work.terms,
        reported,
    );
    // SAFETY: the layout was made from `search` for this kernel, and floats have a report.
    unsafe { gpu.launch(match_directly::<T, P, ROWS>(), grid, arguments)? };

    let [unsettled, not_finite] =
        report.map(|report| report.download()).transpose()?.map_or([0; 2], |report| report[0]);
    if not_finite > 0 {
        work.job.found_not_finite()?;
    }
    Ok(Outcome { unsettled: unsettled as usize, deviations })
}
