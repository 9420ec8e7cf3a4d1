//! Launches the passes that give the moments of windows.

use super::blocks;
use crate::{
    Result,
    device::{Buffer, Gpu},
};
use kernels_gpu::matching::{
    fourier::{Lines, merge_chunks, slide},
    moments::Moments,
};

/// Some moments for each of many lines.
pub struct Table {
    pub moments: Buffer<'static, Moments>,
    /// How many each line has.
    pub count: usize,
}

/// The windows of `lines`, which `items` holds.
pub fn windows<I: Copy + Into<Moments> + 'static>(
    gpu: &Gpu,
    items: &Buffer<I>,
    lines: Lines,
) -> Result<Table> {
    let (kernel, cores, count) = (slide::<I>(), cores(gpu, items, lines)?, lines.windows());
    let mut moments = gpu.allocate(lines.outer * count * lines.inner)?;
    let arguments =
        (items.as_ptr(), lines, cores.moments.as_ptr(), cores.count, moments.as_mut_ptr());
    // SAFETY: `cores` has checked the items, and there is room for the windows.
    unsafe { gpu.launch(kernel, blocks(kernel, lines.threads()), arguments)? };
    Ok(Table { moments, count })
}

/// The cores of the windows of `lines`, which `items` holds. Narrow windows have none.
pub fn cores<I: Copy + Into<Moments> + 'static>(
    gpu: &Gpu,
    items: &Buffer<I>,
    lines: Lines,
) -> Result<Table> {
    assert_eq!(
        items.len(),
        lines.outer * lines.length * lines.inner,
        "the items do not fill {lines:?}"
    );
    let Some(chunks) = lines.chunks() else {
        return Ok(Table { moments: gpu.allocate(0)?, count: 0 });
    };
    let (kernel, mut moments) =
        (merge_chunks::<I>(), gpu.allocate(chunks.outer * chunks.length * chunks.inner)?);
    // SAFETY: the sizes are as checked and allocated.
    unsafe {
        gpu.launch(
            kernel,
            blocks(kernel, moments.len()),
            (items.as_ptr(), lines, chunks.length, moments.as_mut_ptr()),
        )?
    };
    if chunks.width == 1 {
        Ok(Table { moments, count: chunks.length })
    } else {
        windows(gpu, &moments, chunks)
    }
}
