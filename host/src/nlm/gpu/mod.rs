//! Takes an image brick by brick, which bounds the memory needed besides the input and the result.

mod passes;
mod tiled;

use super::job::Job;
use crate::{
    Result,
    device::{Buffer, Gpu, Pacer},
};
use kernels_gpu::nlm::{
    brick::{Brick, PAD_ROWS, PIXEL_THREADS, nlm_pad},
    formula::Weighting,
};
use tiled::Variant;

/// The padded samples in a brick. It is the same on every card, since cuts affect rounding.
const BRICK_SAMPLES: usize = 1 << 25;

pub fn denoise(
    gpu: &Gpu,
    image: &Buffer<f32>,
    out: &mut Buffer<f32>,
    job: &Job,
    weighting: Weighting,
) -> Result<()> {
    let variant = Variant::for_job(job);
    let (before, after) =
        variant.as_ref().map_or((job.reach(), job.reach()), |variant| variant.margins(job));
    let budget = if variant.is_some() { BRICK_SAMPLES } else { passes::BRICK_SAMPLES };
    let bricks = job.bricks(before, after, budget);
    let mut pacer = gpu.pacer();
    for task in 0..job.frames * bricks.len() {
        let (first, brick) = (task / bricks.len() * job.frame_len(), bricks[task % bricks.len()]);
        let (image, out) =
            (image.as_ptr().wrapping_add(first), out.as_mut_ptr().wrapping_add(first));
        let mut padded =
            gpu.allocate(brick.padded_len() * job.image.channels + passes::overrun(&brick))?;
        let [planes, rows, columns] = brick.padded;
        let grid = pixel_grid([planes, rows.div_ceil(PAD_ROWS), columns]);
        // SAFETY: the brick lies in this frame, and the grid and the buffer cover its padded copy.
        unsafe { gpu.launch(nlm_pad(), grid, (image, padded.as_mut_ptr(), brick, weighting))? };
        let task = [task, job.frames * bricks.len()];
        let work = Work { gpu, job, weighting, brick, image, padded, out, task };
        match &variant {
            Some(variant) => variant.denoise(&work, &mut pacer)?,
            None => passes::denoise(&work, &mut pacer)?,
        }
    }
    Ok(())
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
    /// The floats that the brick's totals take.
    fn totals_len(&self) -> usize {
        self.brick.padded_len() * (self.job.image.channels + 1)
    }

    /// Notes that part `index` of the brick's `count` is queued, at about `seconds_a_pair`.
    fn pace(
        &self,
        pacer: &mut Pacer,
        [index, count]: [usize; 2],
        seconds_a_pair: f64,
    ) -> Result<()> {
        let pairs = self.brick.padded_len() as f64 * self.job.offset_count() as f64 / count as f64;
        let done = (self.task[0] as f64 + (index + 1) as f64 / count as f64) / self.task[1] as f64;
        pacer.queued(pairs * seconds_a_pair, done)
    }
}

/// The grid that gives each pixel of a box a thread.
fn pixel_grid([planes, rows, columns]: [usize; 3]) -> [usize; 2] {
    [(rows * columns).div_ceil(PIXEL_THREADS as usize), planes]
}
