//! The cap on a device's memory.

use crate::support::{compare::require_error, random};
use anyhow::{Result, ensure};
use oxel::{Device, DeviceArray, Error, Operation, geometry::Resize, noise::AddNoise};

tests!(on Gpu: work_that_cannot_fit_says_what_it_needs, held_arrays_count_until_dropped, old_tables_give_way);

fn work_that_cannot_fit_says_what_it_needs(device: &Device) -> Result<()> {
    let (image, noise) = (random::<f32>(&[100, 100], 1), AddNoise::new(1.0).seed(1));
    let run = |limit| noise.run(&device.clone().with_memory_limit(limit), &image);
    require_error(run(1000), &["out of memory", "cuda:0", "80000", "limit is 1000"])?;
    ensure!(matches!(run(79_999), Err(Error::OutOfMemory { bytes: 80_000, .. })));
    ensure!(run(80_000)? == noise.run(device, &image)?);
    Ok(())
}

fn held_arrays_count_until_dropped(device: &Device) -> Result<()> {
    let (device, image) = (device.clone().with_memory_limit(1000), random::<u8>(&[600], 1));
    let first = DeviceArray::upload(&device, &image)?;
    require_error(DeviceArray::upload(&device.clone(), &image), &["1200", "1000"])?;
    drop(first);
    ensure!(DeviceArray::upload(&device, &image)?.download()? == image);
    Ok(())
}

fn old_tables_give_way(device: &Device) -> Result<()> {
    let (limited, image) = (device.clone().with_memory_limit(20_000), random::<u8>(&[3, 99], 1));
    for width in 301..321 {
        let resize = Resize::new([2, width]);
        ensure!(resize.run(&limited, &image)? == resize.run(device, &image)?);
    }
    Ok(())
}
