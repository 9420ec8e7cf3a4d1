//! Takes an image brick by brick, which bounds the memory needed besides the input and the result.

mod passes;
mod tiled;

use super::job::Job;
use crate::{
    Result,
    device::{Buffer, Gpu, Pacer},
};
use kernels_gpu::nlm::{
    brick::{Brick, PIXEL_THREADS},
    formula::Weighting,
    sheet::{Sheet, nlm_pad, pad_threads},
};
use tiled::Variant;

/// About how long the job takes on an H100.
pub fn seconds(job: &Job) -> f64 {
    let tiled = Variant::for_job(job).map(|variant| variant.seconds_a_sample(job));
    job.samples() as f64 * tiled.unwrap_or_else(|| passes::seconds_a_sample(job))
}

/// Fills `out`. If `checks`, it waits for the first pass to tell whether all samples are finite.
pub fn denoise(
    gpu: &Gpu,
    (image, out): (&Buffer<f32>, &mut Buffer<f32>),
    job: &Job,
    weighting: Weighting,
    checks: bool,
) -> Result<bool> {
    let variant = Variant::for_job(job);
    let bricks =
        variant.as_ref().map_or_else(|| passes::bricks(job), |variant| variant.bricks(job));
    let mut flag = checks.then(|| gpu.zeroed::<u32>(1)).transpose()?;
    let (mut pacer, mut all_read, tasks) = (gpu.pacer(), None, job.frames * bricks.len());
    for task in 0..tasks {
        let (first, brick) = (task / bricks.len() * job.frame_len(), bricks[task % bricks.len()]);
        let (image, out) =
            (image.as_ptr().wrapping_add(first), out.as_mut_ptr().wrapping_add(first));
        let overrun = if variant.is_some() { 0 } else { passes::overrun(&brick, job.dimensions) };
        let mut padded = gpu.allocate(Sheet::of(&brick).floats() * job.image.channels + overrun)?;
        let grid = pixel_grid(pad_threads(&brick));
        let flag = flag.as_mut().map_or(std::ptr::null_mut(), Buffer::as_mut_ptr);
        // SAFETY: the brick lies in this frame, and the grid and the buffer cover its padded copy.
        unsafe {
            gpu.launch(nlm_pad(), grid, (image, padded.as_mut_ptr(), flag, brick, weighting))?
        };
        if checks && task + 1 == tasks {
            all_read = Some(gpu.record()?);
        }
        let work = Work { gpu, job, weighting, brick, image, padded, out, task: [task, tasks] };
        match &variant {
            Some(variant) => variant.denoise(&work, &mut pacer)?,
            None => passes::denoise(&work, &mut pacer)?,
        }
    }
    flag.zip(all_read).map_or(Ok(true), |(flag, mark)| Ok(flag.download_at(&mark)? == [0]))
}

/// One brick to denoise.
struct Work<'a> {
    gpu: &'a Gpu,
    job: &'a Job,
    weighting: Weighting,
    brick: Brick,
    /// The frame that the brick lies in.
    image: *const f32,
    /// The brick's padded copy.
    padded: Buffer<'static, f32>,
    /// The same frame of the result.
    out: *mut f32,
    /// The brick's number, and how many there are.
    task: [usize; 2],
}

impl Work<'_> {
    /// Notes that part `index` of the brick's `count` is queued.
    fn pace(&self, pacer: &mut Pacer, [index, count]: [usize; 2]) -> Result<()> {
        let [task, tasks] = self.task;
        let parts = (tasks * count) as f64;
        pacer.queued(seconds(self.job) / parts, (task * count + index + 1) as f64 / parts)
    }
}

/// The grid that gives each pixel of a box a thread.
fn pixel_grid([planes, rows, columns]: [usize; 3]) -> [usize; 2] {
    [(rows * columns).div_ceil(PIXEL_THREADS as usize), planes]
}
