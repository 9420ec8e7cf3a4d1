use crate::{
    Result,
    array::Pixel,
    device::{Buffer, Gpu, Grid},
};
use kernels_gpu::noise::{
    estimate::{Sampling, sample_differences},
    median::{BATCH, Findings, Tally, middle_sizes},
};

/// The two middle sizes of the differences that count, or zeros if none does.
pub fn middle_differences<T: Pixel>(
    gpu: &Gpu,
    image: &Buffer<T>,
    sampling: Sampling,
) -> Result<[f32; 2]> {
    let (sample, select, count) = (sample_differences::<T>(), middle_sizes(), sampling.count);
    let mut sizes = gpu.allocate(count)?;
    let mut tally = gpu.zeroed::<Findings>(size_of::<Tally>().div_ceil(size_of::<Findings>()))?;
    let blocks =
        count.div_ceil(BATCH * select.threads as usize).min(gpu.properties().multiprocessors);
    // SAFETY: the sampling was made for this image, and the first grid and `sizes` cover its count.
    // The second has at most one block a multiprocessor.
    unsafe {
        let arguments = (image.as_ptr(), sizes.as_mut_ptr(), sampling);
        gpu.launch(sample, count.div_ceil(sample.threads as usize), arguments)?;
        let arguments = (sizes.as_ptr(), count as u32, tally.as_mut_ptr().cast());
        gpu.launch(select, Grid::from(blocks).cooperative(), arguments)?;
    }
    Ok(tally.download_first(1)?[0].middle())
}
