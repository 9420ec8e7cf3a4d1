//! Making noise, and measuring it.

use crate::{
    harness::{Bench, Workload},
    scenes::photo,
};
use oxel::{
    Device,
    noise::{AddNoise, EstimateNoise},
};

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    bench.measure(Workload::new("add_noise f32 4096x4096").floor_bytes(8 << 24), |bench| {
        bench.time_against_cpu(&AddNoise::new(0.1).seed(1), &photo::<f32>(&[4096, 4096], 0)?, 0.0)
    });
    bench.measure(Workload::new("estimate_noise f32 4096x4096"), |bench| {
        let (image, estimate) = (photo::<f32>(&[4096, 4096], 0)?, EstimateNoise::new());
        let (resident, mut sigma) = (bench.place(&image)?, 0.0);
        let ms = bench.wall_time(|| {
            estimate.run(&bench.device, resident.source()).map(|found| sigma = found)
        })?;
        anyhow::ensure!(sigma == estimate.run(&Device::cpu(), &image)?, "{sigma} is not the CPU's");
        Ok(ms)
    });
    Ok(())
}
