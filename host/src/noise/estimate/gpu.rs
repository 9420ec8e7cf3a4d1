use super::Found;
use crate::{
    Result,
    array::Pixel,
    device::{Buffer, Gpu, Grid},
};
use kernels_gpu::noise::{
    estimate::{Sampling, sample_differences},
    median::{BATCH, Tally, middle_sizes},
};

pub fn differences<T: Pixel>(gpu: &Gpu, image: &Buffer<T>, sampling: Sampling) -> Result<Found> {
    let (sample, select, count) = (sample_differences::<T>(), middle_sizes(), sampling.count);
    let mut sizes = gpu.allocate(count)?;
    let mut tally = gpu.zeroed::<Tally>(1)?;
    let blocks =
        count.div_ceil(BATCH * select.threads as usize).min(gpu.properties().multiprocessors);
    // SAFETY: the sampling was made for this image, and the first grid and `sizes` cover its count.
    // The second has at most one block a multiprocessor.
    unsafe {
        let arguments = (image.as_ptr(), sizes.as_mut_ptr(), sampling);
        gpu.launch(sample, count.div_ceil(sample.threads as usize), arguments)?;
        let arguments = (sizes.as_ptr(), count as u32, tally.as_mut_ptr());
        gpu.launch(select, Grid::from(blocks).cooperative(), arguments)?;
    }
    let tally = &tally.download()?[0];
    Ok(Found { middle: tally.findings.middle(), histogram: tally.rounds[0] })
}
