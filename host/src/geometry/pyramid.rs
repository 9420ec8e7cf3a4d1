//! An image at ever lower resolutions.

use super::{Downsample, downsample::shrink};
use crate::{
    AnyArray, ChannelAxis, Device, DeviceArray, Element, Operation, Result,
    array::{Allocate, Input, Source, Spec, Target},
    device::{Backend, Cost},
    error::require,
};
use derive_setters::Setters;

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
        require(self.levels != Some(0), "levels", 0, "at least 1")?;
        let (shapes, factor) = self.step.shapes(image)?;
        let layouts = std::iter::successors(Some(shapes.input), |layout| {
            let mut next = layout.clone();
            shrink(&mut next.spatial, &factor);
            (next != *layout).then_some(next)
        });
        let specs =
            layouts.map(|layout| Spec { dtype: image.dtype().pixel(), shape: layout.shape() });
        Ok(specs.take(self.levels.unwrap_or(usize::MAX)).collect())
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
        let specs = self.outputs(&image)?;
        require(
            levels.len() == specs.len(),
            "out",
            format_args!("{} arrays", levels.len()),
            "one for each level",
        )?;
        levels.iter().zip(&specs).try_for_each(|(level, spec)| level.require_shape(&spec.shape))?;
        // A small level of a volume may have a shape that looks like a colour picture's.
        let mut step = self.step.clone();
        if step.axes.channel_axis == ChannelAxis::Unstated {
            step.axes.channel_axis = ChannelAxis::None;
        }
        let cost = Cost {
            cpu_seconds: image.len() as f64 * 3e-10,
            gpu_seconds: image.len() as f64 * 3e-12,
        };
        device.attempt(image, &mut levels, |device, image, levels| match device.backend(&image, levels.first(), cost)? {
            Backend::Cpu(cpu) => fill::<AnyArray>(&step, &cpu.into(), image, levels, &specs),
            Backend::Gpu(gpu) => with_pixel!(image.dtype(), T => {
                let top = image.on_gpu::<T>(&gpu)?;
                fill::<DeviceArray<T>>(&step, &gpu.into(), top.as_source(image.shape()), levels, &specs)
            }),
        })
    }
}

/// Makes each level in its target, or first as an `A` if that has another type or place.
fn fill<A: Allocate>(
    step: &Downsample,
    device: &Device,
    image: Source,
    mut levels: Vec<Target>,
    specs: &[Spec],
) -> Result<()>
where
    for<'a> &'a A: Into<Source<'a>>,
{
    levels[0].reborrow().assign(&image)?;
    let mut copy: Option<A> = None;
    for (index, spec) in specs.iter().enumerate().skip(1) {
        let (done, rest) = levels.split_at_mut(index);
        let (out, device) = (rest[0].reborrow(), device.stage(index, specs.len()));
        let above = if index == 1 { image.clone() } else { done[index - 1].as_source() };
        let source = copy.as_ref().map_or(above, Into::into);
        copy = if out.dtype() == spec.dtype
            && out.as_source().gpu().is_some() == image.gpu().is_some()
        {
            step.run_into(&device, source, out).map(|()| None)?
        } else {
            let mut level = A::allocate(&source, spec)?;
            step.run_into(&device, source, level.as_target())?;
            out.assign(&(&level).into()).map(|()| Some(level))?
        };
    }
    Ok(())
}

type Level<'a, I> = <I as Input<'a>>::Like<<<I as Input<'a>>::Element as Element>::Pixel>;
