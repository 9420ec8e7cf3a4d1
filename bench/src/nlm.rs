//! Non-local means.

use crate::{
    harness::{Bench, Workload},
    scenes::photo,
};
use oxel::{Axes, nlm::Nlm};

/// The fewest operations for one pair of pixels, and how many an H100 does in a millisecond.
const OPERATIONS_A_PAIR: f64 = 11.0;
const H100_OPERATIONS_A_MS: f64 = 33e9;

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let nlm = |search, patch| Nlm::new().h(0.05).search_radius(search).patch_radius(patch);
    let (image, colour) = ([2048, 2048], [2048, 2048, 3]);
    measure(bench, &image, nlm(10, 3), |row| row.target_ms(0.85).rival_ms("CuPy", 79.9));
    measure(bench, &[256; 3], nlm(5, 2), |row| row.target_ms(18.0));
    for (shape, nlm) in [
        (&image[..], nlm(5, 2)),
        (&image, nlm(10, 1)),
        (&image, nlm(10, 5)),
        (&image, nlm(10, 6)),
        (&image, nlm(10, 3).patch_sigma(1.5)),
        (&[512, 512], nlm(10, 3)),
        (&colour, nlm(5, 2).axes(Axes::CHANNELS_LAST)),
        (&[160; 3], nlm(5, 2)),
    ] {
        measure(bench, shape, nlm, |row| row);
    }
    Ok(())
}

fn measure(bench: &mut Bench, shape: &[usize], nlm: Nlm, describe: impl Fn(Workload) -> Workload) {
    let sides = if nlm.axes == Axes::CHANNELS_LAST { &shape[..shape.len() - 1] } else { shape };
    let pairs: usize =
        sides.iter().map(|side| side * (2 * nlm.search_radius + 1)).product::<usize>() / 2;
    let size = shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
    let patch = if nlm.patch_sigma.is_some() { ", Gaussian" } else { "" };
    let name =
        format!("nlm f32 {size}, radii {} and {}{patch}", nlm.search_radius, nlm.patch_radius);
    let row = Workload::new(name).floor_ms(pairs as f64 * OPERATIONS_A_PAIR / H100_OPERATIONS_A_MS);
    bench.measure(describe(row), |bench| {
        bench.time_against_cpu(&nlm, &photo::<f32>(shape, 0)?, 2e-6)
    });
}
