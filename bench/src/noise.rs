//! Making noise, and measuring it.

use crate::{
    harness::{Bench, Workload},
    scenes::photo,
};
use oxel::noise::AddNoise;

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    bench.measure(Workload::new("add_noise f32 4096x4096").floor_bytes(8 << 24), |bench| {
        bench.time_against_cpu(&AddNoise::new(0.1).seed(1), &photo::<f32>(&[4096, 4096], 0)?, 0.0)
    });
    Ok(())
}
