//! The extent of an array's values, found where it lies.

use super::gpu::Ledger;
use crate::{Error, Result, array::Source, device::Cpu, vectorised};
use kernels_gpu::regularise::extent::Extent;

const VALUES_A_TASK: usize = 1 << 17;

/// The bounds of a sample. Beyond them, squared differences overflow.
pub const WORKABLE: [f32; 2] = [-1e18, 1e18];

/// Fails if an image with this `extent` is finite, but not [`WORKABLE`].
pub fn require_workable(extent: Extent) -> Result<()> {
    if !extent.is_finite() || extent.is_within(WORKABLE) {
        return Ok(());
    }
    let ([least, greatest], [floor, ceiling]) = (extent.bounds(), WORKABLE);
    Err(Error::argument(
        "image",
        format!("from {least:e} to {greatest:e}"),
        format!(
            "from {floor:e} to {ceiling:e}; scale it, or fill the samples that mark missing data"
        ),
    ))
}

/// That of all of `array`. One on the host is never copied whole.
pub fn of_array(array: &Source) -> Result<Extent> {
    match array.gpu() {
        None => Ok(joined(&array.scan(|_, values| Ok(Some(of_values(values))))?)),
        Some(gpu) => {
            let mut ledger = Ledger::new(gpu, 1)?;
            ledger.record(&array.on_gpu(gpu)?, false)?;
            Ok(ledger.read()?[0].extent)
        }
    }
}

/// [`of_array`], but NaN does not count.
pub fn of_numbers(array: &Source) -> Result<Extent> {
    let all = of_array(array)?;
    if !all.bounds().iter().any(|bound| bound.is_nan()) {
        return Ok(all);
    }
    let parts = array.scan(|_, values| {
        let numbers = values.iter().filter(|value| !value.is_nan());
        Ok(numbers.map(|&value| Extent::of(value)).reduce(Extent::and))
    })?;
    Ok(joined(&parts))
}

/// That of each of so many `images` in `values`.
pub fn of_images(cpu: &Cpu, values: &[f32], images: usize) -> Result<Vec<Extent>> {
    let len = values.len() / images;
    let per_image = len.div_ceil(VALUES_A_TASK);
    let mut parts = vec![Extent::default(); images * per_image];
    let per_task = (VALUES_A_TASK / len).max(1);
    cpu.unwatched().for_each(parts.chunks_mut(per_task).enumerate(), |(task, parts)| {
        for (index, part) in (task * per_task..).zip(parts) {
            let rest = &values[index / per_image * len..][index % per_image * VALUES_A_TASK..len];
            *part = of_values(&rest[..rest.len().min(VALUES_A_TASK)]);
        }
    })?;
    Ok(parts.chunks(per_image).map(joined).collect())
}

fn of_values(values: &[f32]) -> Extent {
    vectorised!(|_| {
        let mut extent = Extent::default();
        for &value in values {
            extent = extent.and(Extent::of(value));
        }
        extent
    })
}

fn joined(parts: &[Extent]) -> Extent {
    parts.iter().copied().fold(Extent::default(), Extent::and)
}
