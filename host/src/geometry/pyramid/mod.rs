//! An image at ever lower resolutions.

mod gpu;

use super::{
    Downsample,
    cost::Nanos,
    downsample::{self, shrink},
    engine::{Plan, Sample},
    shapes::Shapes,
};
use crate::{
    Device, Element, Result,
    array::{Allocate, Input, Layout, Source, Spec, Target, region::three_axes},
    device::{Backend, Cpu},
    error::require,
};
use derive_setters::Setters;
use kernels_gpu::geometry::downsample::Blocks;

/// A copy of an image, followed by levels that are each [`Downsample`] of the one before.
///
/// ```
/// use oxel::{Device, geometry::Pyramid, ndarray::Array2};
///
/// let levels = Pyramid::default().run(&Device::auto(), &Array2::<u8>::zeros((5, 11)))?;
/// let shapes: Vec<_> = levels.iter().map(|level| level.shape()).collect();
/// assert_eq!(shapes, [[5, 11], [3, 6], [2, 3], [1, 2], [1, 1]]);
/// # Ok::<(), oxel::Error>(())
/// ```
#[derive(Clone, Debug, Default, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Pyramid {
    /// The most levels, the copy included. The pyramid also ends when the shape stops changing.
    pub levels: Option<usize>,
    /// What makes a level of the one before: the factor, alpha and the roles of the axes.
    pub step: Downsample,
}

impl Pyramid {
    /// Checks the parameters against `image`, and gives the shape and type of each level.
    pub fn outputs(&self, image: &Source) -> Result<Vec<Spec>> {
        let spec = |layout: &Layout| Spec { dtype: image.dtype().pixel(), shape: layout.shape() };
        Ok(self.layouts(image)?.iter().map(spec).collect())
    }

    fn layouts(&self, image: &Source) -> Result<Vec<Layout>> {
        require(self.levels != Some(0), "levels", 0, "at least 1")?;
        let (shapes, factor) = self.step.shapes(image)?;
        let layouts = std::iter::successors(Some(shapes.input), |layout| {
            let mut next = layout.clone();
            shrink(&mut next.spatial, &factor);
            (next != *layout).then_some(next)
        });
        Ok(layouts.take(self.levels.unwrap_or(usize::MAX)).collect())
    }

    /// Makes the levels of `image`, each the same kind of array as it.
    pub fn run<'a, I: Input<'a>>(&self, device: &Device, image: I) -> Result<Vec<Level<'a, I>>> {
        let image: Source = image.into();
        let levels =
            self.outputs(&image)?.into_iter().map(|spec| Level::<'a, I>::allocate(&image, &spec));
        let mut levels = levels.collect::<Result<Vec<_>>>()?;
        self.run_into(device, image, levels.iter_mut().map(Allocate::as_target).collect())?;
        Ok(levels)
    }

    /// Fills `levels`, which have the shapes of the [`outputs`](Self::outputs).
    pub fn run_into<'a>(
        &self,
        device: &Device,
        image: impl Into<Source<'a>>,
        mut levels: Vec<Target>,
    ) -> Result<()> {
        let image = image.into();
        let layouts = self.layouts(&image)?;
        require(
            levels.len() == layouts.len(),
            "out",
            format_args!("{} arrays", levels.len()),
            "one for each level",
        )?;
        levels
            .iter()
            .zip(&layouts)
            .try_for_each(|(level, layout)| level.require_shape(&layout.shape()))?;
        let (shapes, factor) = self.step.shapes(&image)?;
        let step = |input| downsample::blocks(input, three_axes(&factor, 1), self.step.alpha);
        let steps = std::iter::successors(Some(step(shapes.layouts()[0])), |above| {
            Some(step(above.output))
        });
        let steps: Vec<_> = steps.take(layouts.len() - 1).collect();
        device.attempt(image, &mut levels, |device, image, levels| {
            fill(device, &shapes, &steps, image, levels)
        })
    }
}

/// Copies `image` to the first of the `levels`, and makes the others by the `steps`. A level is made
/// of the one before as it was rounded, whatever type its target has.
fn fill(
    device: &Device,
    shapes: &Shapes,
    steps: &[Blocks],
    image: Source,
    mut levels: Vec<Target>,
) -> Result<()> {
    let nanos = with_pixel!(image.dtype(), T => {
        let copy = Nanos::pass(2 * image.len() * size_of::<T>(), 0.0, 0.0);
        copy + steps.iter().map(Plan::nanos::<T>).sum()
    });
    let backend = device.backend(&shapes.source(image.clone()), levels.first(), nanos.into())?;
    levels.remove(0).assign(&image)?;
    let (image, levels) =
        (shapes.source(image), levels.into_iter().map(|level| shapes.target(level)));
    let levels = levels.collect::<Vec<_>>().into_iter();
    with_pixel!(image.dtype(), T => match backend {
        Backend::Cpu(cpu) => descend::<T>(&cpu, &image.on_cpu(&cpu)?, steps, levels),
        Backend::Gpu(gpu) => gpu::descend::<T>(&gpu, &image.on_gpu(&gpu)?, steps, Vec::new(), levels),
    })
}

fn descend<T: Sample>(
    cpu: &Cpu,
    image: &[T],
    steps: &[Blocks],
    mut levels: std::vec::IntoIter<Target>,
) -> Result<()> {
    let Some(level) = levels.next() else { return Ok(()) };
    level.fill_on_cpu(cpu, |out| {
        // Each level takes at least as long as all that follow.
        downsample::cpu::downsample(&cpu.stage(0, 2), image, out, &steps[0])?;
        descend(&cpu.stage(1, 2), out, &steps[1..], levels)
    })
}

type Level<'a, I> = <I as Input<'a>>::Like<<<I as Input<'a>>::Element as Element>::Pixel>;
