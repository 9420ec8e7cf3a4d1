//! The main operations on shapes that nothing was tuned to. The Python sweep has many more cases.

use crate::{
    harness::{Bench, Workload, require_close},
    scenes::photo,
};
use anyhow::Result;
use ndarray::{ArrayD, Slice};
use oxel::{
    AnyArray, Operation,
    array::Allocate,
    geometry::{Downsample, Resize},
    matching::MatchTemplate,
    nlm::Nlm,
    regularise::FgpTv,
    sfego::Sfego,
};

const SHAPES: [&[usize]; 4] = [&[64, 64], &[2999, 3001], &[37, 243_247], &[211, 199, 223]];

pub fn run(bench: &mut Bench) -> Result<()> {
    for shape in SHAPES {
        let part = photo::<u8>(&vec![64; shape.len()], 1)?;
        let template = part.slice_each_axis(|_| Slice::from(..9));
        let smaller: Vec<_> = shape.iter().map(|side| side * 3 / 8).collect();
        measure(bench, "fgp_tv", shape, &FgpTv::new(5.0).iterations(24).tolerance(0.0), 1e-2);
        measure(bench, "nlm", shape, &Nlm::new().h(12.0).search_radius(3), 1e-3);
        measure(bench, "sfego", shape, &Sfego::new(3), 5e-4);
        measure(bench, "match_template", shape, &MatchTemplate::new(template), 1e-5);
        measure(bench, "resize", shape, &Resize::new(&smaller[..]), 1.0);
        measure(bench, "downsample", shape, &Downsample::default(), 0.0);
    }
    Ok(())
}

/// One row with the data in place, and one from and to the host.
fn measure(bench: &mut Bench, name: &str, shape: &[usize], call: &impl Operation, tolerance: f32) {
    let size = shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
    let (name, image) = (format!("untuned {name} u8 {size}"), || photo::<u8>(shape, 0));
    bench.measure(Workload::new(&name), |bench| bench.time_against_cpu(call, &image()?, tolerance));
    bench.measure(Workload::new(name + ", from and to the host"), |bench| {
        let image: ArrayD<u8> = image()?;
        let source = (&image).into();
        let mut out = AnyArray::allocate(&source, &call.output(&source)?)?;
        let ms = bench.wall_time(|| call.run_into(&bench.device, &image, &mut out).map(drop))?;
        let mut expected = out.clone();
        call.run_into(&oxel::Device::cpu(), &image, &mut expected)?;
        require_close(&out, &expected, tolerance).map(|()| ms)
    });
}
