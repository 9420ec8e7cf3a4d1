//! Files through the Rust API. python/tests has those that other libraries write and read.

mod folders;
mod writing;

use anyhow::{Result, bail, ensure};
use ndarray::{Array1, ArrayD};
use oxel::io::{Channels, FileError, Image, PixelSize};
use oxel::{AnyArray, DType};
use std::path::Path;

/// An RGB image with a profile and a pixel size.
pub fn photo() -> Image {
    Image {
        icc_profile: Some(b"a profile, then RGB and more".to_vec()),
        pixel_size: Some(PixelSize { z: None, y: 0.02, x: 0.01, unit: "cm".into() }),
        ..Image::new(ramp(), Channels::Rgb)
    }
}

/// A volume of 5 x 6 x 7 voxels that measure 1.5, 0.5 and 0.25, with two stains.
pub fn micrograph() -> Image {
    let pixel_size = Some(PixelSize { z: Some(1.5), y: 0.5, x: 0.25, unit: "µm".into() });
    Image { pixel_size, ..Image::new(pattern(DType::U16, &[5, 6, 7, 2]), Channels::Bands) }
}

/// 37 i mod 251 at the flat index i, spread so that byte order and sign matter.
pub fn pattern(dtype: DType, shape: &[usize]) -> AnyArray {
    let spread = |value: f32| match dtype {
        DType::U8 => value,
        DType::I8 => value - 125.0,
        DType::U16 | DType::U32 | DType::U64 => value * 200.0,
        DType::I16 | DType::I32 | DType::I64 => (value - 125.0) * 200.0,
        _ => (value - 100.0) / 4.0,
    };
    let values: Array1<f32> =
        (0..shape.iter().product()).map(|i: usize| spread((i * 37 % 251) as f32)).collect();
    let values = AnyArray::from(values.into_shape_with_order(shape).unwrap());
    oxel::with_element!(dtype, T => values.into_typed::<T>().unwrap().into())
}

/// Smooth colours, for the lossy formats.
pub fn ramp() -> ArrayD<u8> {
    let colour =
        |(y, x, c): (usize, usize, usize)| [40 + 8 * x, 60 + 8 * y, 200 - 4 * x - 2 * y][c];
    ndarray::Array3::from_shape_fn((16, 24, 3), |at| colour(at) as u8).into_dyn()
}

/// The names in `folder`, hidden ones included, sorted.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let name = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let mut names =
        folder.read_dir()?.map(|entry| entry.map(name)).collect::<Result<Vec<_>, _>>()?;
    names.sort();
    Ok(names)
}

fn require_refusal<T>(result: Result<T, FileError>, words: &[&str]) -> Result<()> {
    let Err(error) = result else { bail!("expected an error about {words:?}") };
    let message = error.to_string();
    ensure!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
    Ok(())
}

/// Fails unless the image's pixels measure (z, y, x) of `unit`.
pub fn require_pixel_size(
    image: &Image,
    z: Option<f64>,
    [y, x]: [f64; 2],
    unit: &str,
) -> Result<()> {
    let close = |a: f64, b: f64| (a - b).abs() <= 1e-7 * b;
    let fits = image.pixel_size.as_ref().is_some_and(|size| {
        let depth = size.z.zip(z).map_or(size.z == z, |(a, b)| close(a, b));
        depth && close(size.y, y) && close(size.x, x) && size.unit == unit
    });
    ensure!(fits, "the pixel size is {:?}, not {z:?}, {y}, {x} {unit}", image.pixel_size);
    Ok(())
}
