//! The steps that each back end provides, so that operations chain them in one place for both.

use super::{
    alpha,
    cost::Nanos,
    downsample,
    resize::{self, AxisPass, Pass},
    shapes::Shapes,
    warp::{self, Run},
};
use crate::{
    Device, Element, Error, Result,
    array::{Source, Target},
    device::{Backend, Buffer, Cpu, Gpu, zeroed},
};
use kernels_gpu::geometry::{Teams, alpha::Channels, downsample::Blocks, sample};

/// `u8`, `u16` or `f32`.
pub trait Sample: sample::Sample + Element {}

impl<T: sample::Sample + Element> Sample for T {}

macro_rules! engines {
    ($($doc:literal $step:ident($from:ty => $to:ty, $what:ty) = $module:ident::$function:ident;)*) => {
        /// A back end. Each step's arrays have the sizes that its last argument describes.
        pub trait Engine: Sized {
            /// A dense run of samples.
            type Array<'a, T: Sample>: ?Sized;

            /// Room for `len` samples.
            fn scratch<T: Sample>(&self, len: usize) -> Result<Box<Self::Array<'static, T>>>;

            /// This back end for part `index` of `count` equal parts of a job.
            fn part(&self, index: usize, count: usize) -> Self;
            $(
                #[doc = $doc]
                fn $step<T: Sample>(&self, from: &Self::Array<'_, $from>, to: &mut Self::Array<'_, $to>, what: $what) -> Result<()>;
            )*
        }

        impl Engine for Cpu {
            type Array<'a, T: Sample> = [T];

            fn scratch<T: Sample>(&self, len: usize) -> Result<Box<[T]>> {
                zeroed(len).map(Vec::into_boxed_slice)
            }

            fn part(&self, index: usize, count: usize) -> Self {
                self.stage(index, count)
            }
            $(fn $step<T: Sample>(&self, from: &[$from], to: &mut [$to], what: $what) -> Result<()> {
                $module::cpu::$function(self, from, to, what)
            })*
        }

        impl Engine for Gpu {
            type Array<'a, T: Sample> = Buffer<'a, T>;

            fn scratch<T: Sample>(&self, len: usize) -> Result<Box<Buffer<'static, T>>> {
                self.allocate(len).map(Box::new)
            }

            fn part(&self, index: usize, count: usize) -> Self {
                self.stage(index, count)
            }
            $(fn $step<T: Sample>(&self, from: &Buffer<$from>, to: &mut Buffer<$to>, what: $what) -> Result<()> {
                $module::gpu::$function(self, from, to, what)
            })*
        }
    };
}

engines! {
    "Converts to premultiplied `f32`." widen(T => f32, Channels) = alpha::widen;
    "Converts from premultiplied `f32`." narrow(f32 => T, Channels) = alpha::narrow;
    "Writes the mean of each block." downsample(T => T, &Blocks) = downsample::downsample;
    "Resizes one axis, or two at once." resize(T => T, &Pass) = resize::resize;
    "Resizes one axis into `f32`." first_axis(T => f32, &AxisPass) = resize::resize_axis;
    "Resizes one axis from `f32`." last_axis(f32 => T, &AxisPass) = resize::resize_axis;
    "Warps some of the images of a stack." warp(T => T, &Run) = warp::warp;
}

/// With fewer blocks than this, smaller tiles are worth their overlap.
pub fn enough_blocks(gpu: &Gpu) -> usize {
    4 * gpu.properties().multiprocessors
}

/// The power of two from `least` to `most` that wastes the fewest threads, as the size of teams of
/// which a row then needs `across`. Each tile's set-up counts as a few threads.
pub fn team_size(least: usize, most: usize, across: impl Fn(usize) -> usize) -> usize {
    let sizes = (least.next_power_of_two().ilog2()..=most.ilog2()).rev().map(|bits| 1 << bits);
    sizes.min_by_key(|&size| across(size) * (size + 16)).unwrap_or(most)
}

/// Teams of `size` threads for `slices` of so many `tiles` down and across.
pub fn teams(size: usize, slices: usize, tiles: [usize; 2]) -> Result<Teams> {
    Teams::new(size, slices, tiles).ok_or_else(|| {
        let count = format!("{slices} slices of {} tiles", tiles[0] * tiles[1]);
        Error::argument("image", count, "at most 2^31 tiles on a GPU")
    })
}

/// An operation whose arguments are checked and whose steps are chosen.
pub trait Plan {
    /// How long it takes.
    fn nanos<T: Sample>(&self) -> Nanos;

    /// Fills `out`.
    fn apply<E: Engine, T: Sample>(
        &self,
        engine: &E,
        image: &E::Array<'_, T>,
        out: &mut E::Array<'_, T>,
    ) -> Result<()>;
}

/// Runs `plan`, made for these `shapes`, on the back end that `device` chooses.
pub fn execute(
    plan: &impl Plan,
    device: &Device,
    shapes: &Shapes,
    image: Source,
    out: Target,
) -> Result<()> {
    let (image, out) = (shapes.source(image), shapes.target(out));
    let nanos = with_pixel!(image.dtype(), T => plan.nanos::<T>());
    with_pixel!(image.dtype(), T => match device.backend(&image, Some(&out), nanos.into())? {
        Backend::Cpu(cpu) => {
            let image = image.on_cpu::<T>(&cpu)?;
            out.fill_on_cpu(&cpu, |out| plan.apply::<_, T>(&cpu, &image, out))
        }
        Backend::Gpu(gpu) => {
            let image = image.on_gpu::<T>(&gpu)?;
            out.fill_on_gpu(&gpu, |out| plan.apply::<_, T>(&gpu, &image, out))
        }
    })
}
