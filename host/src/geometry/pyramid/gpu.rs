use crate::{
    Result,
    array::Target,
    device::{Buffer, Gpu},
    geometry::{downsample::gpu::downsample, engine::Sample},
};
use kernels_gpu::geometry::{
    Divisor, Tiles,
    downsample::{
        Blocks,
        levels::{Level, Levels, MAX_LEVELS, THREADS, means_of_means},
    },
};
use std::array::from_fn;

/// From a larger level, the next takes longer to make than to launch.
const MOST_SAMPLES: usize = 1 << 20;
/// The most pixels of a block that one thread should add up.
const MOST_AREA: usize = 27;

/// Fills `levels` by the `steps` from `image`. The arrays of the first few may be `waiting` already.
pub fn descend<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    steps: &[Blocks],
    mut waiting: Vec<*mut T>,
    mut levels: std::vec::IntoIter<Target>,
) -> Result<()> {
    let Some(level) = levels.next() else { return Ok(()) };
    level.fill_on_gpu(gpu, |out: &mut Buffer<T>| {
        waiting.push(out.as_mut_ptr());
        let (now, later) = steps.split_at(together(steps));
        match now {
            _ if waiting.len() < now.len() => return descend(gpu, image, steps, waiting, levels),
            [step] => downsample(gpu, image, out, step)?,
            // SAFETY: each waiting array is borrowed by one of the calls that led here.
            _ => unsafe { launch(gpu, image, now, &waiting)? },
        }
        descend(gpu, out, later, Vec::new(), levels)
    })
}

/// How many of the `steps` the next launch takes: as many as leave a thread one sample of the first.
fn together(steps: &[Blocks]) -> usize {
    if steps[0].input.samples() > MOST_SAMPLES || steps[0].area() > MOST_AREA {
        return 1;
    }
    let fits = |&count: &usize| {
        tile(&steps[..count]).iter().product::<usize>() * steps[0].input.interleaved <= THREADS
    };
    (2..=steps.len().min(MAX_LEVELS)).take_while(fits).last().unwrap_or(1)
}

/// The output pixels of the first step that lie behind one of the last.
fn tile(steps: &[Blocks]) -> [usize; 3] {
    from_fn(|axis| {
        let factors = steps[1..].iter().map(|step| step.factor[axis]);
        factors.product::<usize>().min(steps[0].output.sides[axis])
    })
}

/// # Safety
/// `outputs` are the arrays that the `steps` fill.
unsafe fn launch<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    steps: &[Blocks],
    outputs: &[*mut T],
) -> Result<()> {
    let (first, last) = (steps[0], steps[steps.len() - 1].output);
    let (channels, narrow) = (last.interleaved, |sides: [usize; 3]| sides.map(|side| side as u32));
    let level = |index: usize| {
        let (sides, tile) = (steps[index].output.sides, tile(&steps[index..]));
        Level {
            sides: narrow(sides),
            tile: narrow(tile),
            rows: Tiles::new([tile[1], tile[2] * channels]),
        }
    };
    let job = Levels {
        input: narrow(first.input.sides),
        factor: narrow(first.factor),
        count: steps.len() as u32,
        levels: from_fn(|index| level(index % steps.len())),
        outputs: from_fn(|index| outputs[index % steps.len()]),
        depth: Divisor::new(last.sides[0]),
        pixels: Tiles::new([last.sides[1], last.sides[2]]),
        channels: Divisor::new(channels),
        alpha: first.alpha,
    };
    // SAFETY: the arrays match `job`, and each pixel of the last has a block.
    unsafe { gpu.launch(means_of_means::<T>(), last.samples() / channels, (image.as_ptr(), job)) }
}
