//! Spatial-frequency bands. The floors are those of the original's direct method.

use crate::{
    harness::{Bench, Workload, require_close},
    scenes::photo,
};
use anyhow::Result;
use ndarray::ArrayD;
use oxel::{
    Device, Element,
    array::{Pixel, Source},
    sfego::{Sfego, SfegoBands},
};

const RIVAL: &str = "original";

/// The difference from the CPU that is allowed, as a share of white.
const TOLERANCE: f32 = 2e-6;

pub fn run(bench: &mut Bench) -> Result<()> {
    for (radius, target, floor, rival) in
        [(4, 0.07, 0.011, 0.727), (12, 0.35, 0.082, 4.74), (31, 1.8, 0.51, 27.7)]
    {
        let workload = |dtype: &str| {
            Workload::new(format!("sfego {dtype} 1024x1024, radius {radius}"))
                .floor_ms(floor)
                .rival_ms(RIVAL, rival)
        };
        let shape = [1024, 1024];
        bench.measure(workload("u8").target_ms(target), |bench| band::<u8>(bench, &shape, radius));
        bench.measure(workload("f32").target_ms(1.5 * target), |bench| {
            band::<f32>(bench, &shape, radius)
        });
    }

    let workload = |size: &str| Workload::new(format!("sfego_bands u8 {size}"));
    bench.measure(workload("512x512").floor_ms(0.34).rival_ms(RIVAL, 23.9), |bench| {
        table(bench, &[512, 512])
    });
    let frame = [1080, 1920];
    bench.measure(
        workload("1920x1080").target_ms(12.0).floor_ms(2.7).rival_ms(RIVAL, 152.0),
        |bench| table(bench, &frame),
    );
    bench.measure(
        workload("1920x1080, host to host").target_ms(25.0).rival_ms(RIVAL, 572.0),
        |bench| {
            let (image, mut bands) = (photo::<u8>(&frame, 0)?, Vec::new());
            let ms = bench.wall_time(|| {
                SfegoBands::new().run(&bench.device, &image).map(|new| bands = new)
            })?;
            require_cpu_bands(&image, bands.iter().map(Source::from)).map(|()| ms)
        },
    );

    for (radius, target, floor, rival) in [(4, 8.0, 3.5, 139.0), (8, 80.0, 62.0, 2419.0)] {
        let workload = |dtype: &str| {
            Workload::new(format!("sfego {dtype} 128x128x128, radius {radius}"))
                .target_ms(target)
                .floor_ms(floor)
                .rival_ms(RIVAL, rival)
        };
        bench.measure(workload("u8"), |bench| band::<u8>(bench, &[128; 3], radius));
        bench.measure(workload("f32"), |bench| band::<f32>(bench, &[128; 3], radius));
    }
    Ok(())
}

fn band<T: Element + Pixel>(bench: &Bench, shape: &[usize], radius: usize) -> Result<f64> {
    bench.time_against_cpu(&Sfego::new(radius), &photo::<T>(shape, 0)?, TOLERANCE * T::WHITE)
}

fn table(bench: &Bench, shape: &[usize]) -> Result<f64> {
    let (table, image) = (SfegoBands::new(), photo::<u8>(shape, 0)?);
    let (input, specs) = (bench.place(&image)?, table.outputs(&(&image).into())?);
    let mut bands = specs.iter().map(|spec| bench.allocate(spec)).collect::<Result<Vec<_>>>()?;
    let ms = bench.time(|| {
        table.run_into(
            &bench.device,
            input.source(),
            bands.iter_mut().map(|band| band.target()).collect(),
        )
    })?;
    require_cpu_bands(&image, bands.iter().map(|band| band.source())).map(|()| ms)
}

fn require_cpu_bands<'a>(
    image: &ArrayD<u8>,
    bands: impl Iterator<Item = Source<'a>>,
) -> Result<()> {
    let expected = SfegoBands::new().run(&Device::cpu(), image)?;
    bands
        .zip(&expected)
        .try_for_each(|(got, expected)| require_close(got, expected, TOLERANCE * u8::WHITE))
}
