//! The CPU back end beside the `fast_image_resize` crate, on as many threads.

use super::{Kind, SIDE};
use crate::harness::{Bench, require_close};
use anyhow::Result;
use fast_image_resize::{
    FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedImage, TypedImageRef},
    pixels::{F32, U8, U8x3},
};
use oxel::{
    Device, Element, Error, Operation,
    geometry::{Resize, ResizeFilter},
};

const SHRUNK: usize = 1365;

pub fn run(bench: &mut Bench, kind: &Kind) {
    // The rival rounds and clips 8-bit values between its passes, which Lanczos shows.
    for (filter, theirs, levels) in [
        (ResizeFilter::Linear, FilterType::Bilinear, 1.0),
        (ResizeFilter::Lanczos, FilterType::Lanczos3, 8.0),
    ] {
        let resize = Resize::new([SHRUNK; 2]).filter(filter).axes(kind.axes());
        let name = format!("CPU resize {} {SIDE}x{SIDE} to {SHRUNK} {filter}", kind.name());
        bench.race(name, "fast_image_resize", |bench| match kind.index {
            0 => race::<u8, U8>(bench, kind, &resize, theirs, levels),
            1 => race::<u8, U8x3>(bench, kind, &resize, theirs, levels),
            _ => race::<f32, F32>(bench, kind, &resize, theirs, 1e-5),
        });
    }
}

/// Our milliseconds and theirs, for results that agree within `tolerance`.
fn race<T: Element, P: PixelTrait>(
    bench: &Bench,
    kind: &Kind,
    resize: &Resize,
    filter: FilterType,
    tolerance: f32,
) -> Result<[f64; 2]> {
    let image = kind.crop([SIDE; 2])?.into_typed::<T>()?;
    let mut ours = resize.run(&Device::cpu(), &image)?;
    let our_ms = bench.wall_time(|| resize.run_into(&Device::cpu(), &image, &mut ours))?;

    let mut theirs = ours.mapv(|_| T::Pixel::default());
    let (from, to) =
        (image.as_slice().unwrap_or_default(), theirs.as_slice_mut().unwrap_or_default());
    let from =
        TypedImageRef::<P>::from_buffer(SIDE as u32, SIDE as u32, bytemuck::cast_slice(from))?;
    let mut to =
        TypedImage::<P>::from_buffer(SHRUNK as u32, SHRUNK as u32, bytemuck::cast_slice_mut(to))?;
    let (mut resizer, options) =
        (Resizer::new(), ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter)));
    let refused = |error| Error::argument("image", error, "one that the rival takes");
    let their_ms =
        bench.wall_time(|| resizer.resize_typed(&from, &mut to, &options).map_err(refused))?;
    require_close(&ours, &theirs, tolerance).map(|()| [our_ms, their_ms])
}
