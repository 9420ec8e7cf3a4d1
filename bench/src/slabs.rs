//! Host data under a memory limit, beside the same call without one.

use crate::{
    harness::{Bench, Workload},
    scenes::photo,
};
use anyhow::{Context, Result, ensure};
use ndarray::ArrayD;
use oxel::{Device, Operation, regularise::FgpTv};
use std::cell::OnceCell;

const SHAPE: [usize; 3] = [1024; 3];
const NAME: &str = "fgp_tv f32 1024x1024x1024, 200 iterations on host arrays";
/// The most time under the limit, as a multiple of that without.
const MOST_SLOWDOWN: f64 = 3.0;

/// The run without a limit.
struct InCore {
    image: ArrayD<f32>,
    result: ArrayD<f32>,
    ms: f64,
    bytes: usize,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let Some(gpu) = bench.gpu.clone() else { return Ok(()) };
    let method = FgpTv::new(0.05).tolerance(0.0).iterations(200);
    // Each call makes a new result, as one from NumPy does.
    let time = |bench: &Bench, device: &Device, image: &ArrayD<f32>| -> Result<_> {
        let mut result = None;
        let ms = bench.wall_time(|| method.run(device, image).map(|fresh| result = Some(fresh)))?;
        Ok((ms, result.context("a run")?))
    };
    let known = OnceCell::new();
    let in_core = |bench: &Bench| -> Result<&InCore> {
        if known.get().is_none() {
            let image = photo::<f32>(&SHAPE, 0)?;
            let bytes = gpu.peak_memory(|| method.run(&bench.device, &image).map(drop))?;
            let (ms, result) = time(bench, &bench.device, &image)?;
            known.get_or_init(|| InCore { image, result, ms, bytes });
        }
        known.get().context("a run without a limit")
    };
    bench.measure(Workload::new(format!("{NAME}, no limit")), |bench| Ok(in_core(bench)?.ms));
    let mut workload = Workload::new(format!("{NAME}, a quarter of the memory"));
    if let Some(InCore { ms, .. }) = known.get() {
        workload = workload.target_ms(MOST_SLOWDOWN * ms);
    }
    bench.measure(workload, |bench| {
        let InCore { image, result, bytes, .. } = in_core(bench)?;
        gpu.release_memory()?;
        let (ms, got) = time(bench, &bench.device.clone().with_memory_limit(bytes / 4), image)?;
        ensure!(got == result, "the result differs from that without a limit");
        Ok(ms)
    });
    Ok(gpu.release_memory()?)
}
