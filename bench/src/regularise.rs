//! Iterative denoisers: total variation and diffusion.

use crate::{
    harness::{Bench, Workload, require_close},
    scenes::photo,
};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, ArrayViewD, Slice};
use oxel::{
    Device, Operation,
    array::Source,
    regularise::{Diffusion4, FgpTv, Method, PdTv, Regulariser, RofTv, TotalVariation},
};

const SHAPES: [&[usize]; 3] = [&[512, 512], &[4096, 4096], &[512, 512, 512]];
const ODD_SHAPES: [&[usize]; 2] = [&[4001, 3967], &[487, 531, 509]];
const CPU_SHAPES: [&[usize]; 2] = [&[2048, 2048], &[160, 160, 160]];
/// The side of the corner that is checked: more than a tile.
const CHECKED_SIDE: usize = 130;
const TOLERANCE: f32 = 2e-5;

/// A method's reference figures.
struct Figures {
    name: &'static str,
    reach: usize,
    /// The time for an iteration on each of [`SHAPES`].
    targets: [f64; 3],
    rivals: [(&'static str, f64); 3],
    /// The memory on the last of them, in volumes, with the input and the result.
    volumes: f64,
    rival_volumes: (&'static str, f64),
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let rof = Figures {
        name: "rof_tv",
        reach: 1,
        targets: [0.002, 0.035, 0.55],
        rivals: [("ToMoBAR", 0.012), ("ToMoBAR half", 0.211), ("ToMoBAR half", 2.24)],
        volumes: 3.0,
        rival_volumes: ("ToMoBAR half", 4.5),
    };
    let pd = Figures {
        name: "pd_tv",
        reach: 1,
        targets: [0.002, 0.040, 1.0],
        rivals: [("ToMoBAR half", 0.0073), ("ToMoBAR half", 0.167), ("ToMoBAR", 2.3)],
        volumes: 7.0,
        rival_volumes: ("ToMoBAR half", 6.0),
    };
    let fgp = Figures {
        name: "fgp_tv",
        reach: 1,
        targets: [0.002, 0.050, 1.3],
        rivals: [("CCPi", 0.063), ("CCPi", 0.828), ("CCPi", 10.2)],
        volumes: 9.0,
        rival_volumes: ("CCPi", 11.0),
    };
    let diffusion4 = Figures {
        name: "diffusion4",
        reach: 2,
        targets: [0.003, 0.050, 0.75],
        rivals: [("CCPi", 0.022), ("CCPi", 0.312), ("CCPi", 5.95)],
        volumes: 3.0,
        rival_volumes: ("CCPi", 3.0),
    };
    // Long steps make the explicit methods amplify rounding. Short ones cost the same, and let two
    // back ends be compared closely.
    measure_method(bench, &rof, RofTv::new(0.02).step(0.0005));
    measure_method(bench, &pd, PdTv::new(0.05).tolerance(0.0));
    measure_method(bench, &fgp, FgpTv::new(0.05).tolerance(0.0));
    measure_method(bench, &diffusion4, Diffusion4::new(0.8).edge(0.05).step(0.0003));

    for (shape, target, rival) in [(SHAPES[1], 15.0, 34.8), (SHAPES[2], 220.0, 524.0)] {
        let name = format!("pd_tv f32 {}, 100 iterations on host arrays", label(shape));
        bench.measure(Workload::new(name).target_ms(target).rival_ms("ToMoBAR", rival), |bench| {
            let (image, method) =
                (photo::<f32>(shape, 0)?, PdTv::new(0.05).tolerance(0.0).iterations(100));
            let mut result = ArrayD::zeros(&[0][..]);
            let ms = bench
                .wall_time(|| method.run(&bench.device, &image).map(|fresh| result = fresh))?;
            require_corner(&method, pd.reach, &image, &result).map(|()| ms)
        });
    }
    for shape in CPU_SHAPES {
        bench.measure(
            Workload::new(format!("fgp_tv f32 {} on the CPU, an iteration", label(shape))),
            |bench| {
                let (image, mut result) = (photo::<f32>(shape, 0)?, ArrayD::<f32>::zeros(shape));
                per_iteration([24, 72], |iterations| {
                    let method = FgpTv::new(0.05).tolerance(0.0).iterations(iterations);
                    let ms = bench.wall_time(|| {
                        method.run_into(&Device::cpu(), &image, &mut result).map(drop)
                    })?;
                    require_corner(&method.max_fused(1), fgp.reach, &image, &result).map(|()| ms)
                })
            },
        );
    }
    bench.measure(Workload::new("total_variation f32 4096x4096").floor_bytes(4 << 24), |bench| {
        let image = photo::<f32>(SHAPES[1], 0)?;
        let (resident, mut found) = (bench.place(&image)?, 0.0);
        let ms = bench.time(|| {
            TotalVariation::new().run(&bench.device, resident.source()).map(|sum| found = sum)
        })?;
        let expected = TotalVariation::new().run(&Device::cpu(), &image)?;
        ensure!((found / expected - 1.0).abs() < 1e-9, "the sum is {found}, not {expected}");
        Ok(ms)
    });
    Ok(())
}

fn measure_method<M: Method + Clone>(bench: &mut Bench, figures: &Figures, method: Regulariser<M>) {
    let samples = |shape: &[usize]| shape.iter().product::<usize>() as f64;
    let workload =
        |shape, what: &str| Workload::new(format!("{} f32 {}, {what}", figures.name, label(shape)));
    // No run meets this tolerance, so each makes all its tests.
    let tested = method.clone().tolerance(f32::MIN_POSITIVE);
    for (index, shape) in SHAPES.into_iter().enumerate() {
        let (target, (rival, theirs)) = (figures.targets[index], figures.rivals[index]);
        let plain = workload(shape, "an iteration").target_ms(target).rival_ms(rival, theirs);
        bench.measure(plain, |bench| time_iteration(bench, &method, figures.reach, shape));
        let with_tests = workload(shape, "with the stopping rule");
        bench.measure(with_tests, |bench| time_iteration(bench, &tested, figures.reach, shape));
    }
    for shape in ODD_SHAPES {
        let odd = workload(shape, "an iteration");
        bench.measure(odd, |bench| time_iteration(bench, &method, figures.reach, shape));
    }
    if bench.gpu.is_some() {
        let (rival, theirs) = figures.rival_volumes;
        let memory =
            workload(SHAPES[2], "peak volumes").target_ms(figures.volumes).rival_ms(rival, theirs);
        bench.measure(memory, |bench| {
            let (gpu, image) = (bench.gpu.as_ref().context("a GPU")?, photo::<f32>(SHAPES[2], 0)?);
            let (method, before) = (tested.iterations(24), gpu.memory_in_use()?);
            let input = bench.place(&image)?;
            let mut out = bench.allocate(&method.output(&input.source())?)?;
            let peak = gpu.peak_memory(|| {
                method.run_into(&bench.device, input.source(), out.target()).map(drop)
            })?;
            require_corner(&method, figures.reach, &image, &out.source().to_array()?)?;
            Ok((peak - before) as f64 / (samples(SHAPES[2]) * size_of::<f32>() as f64))
        });
    }
}

fn label(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// The time for one iteration, as the difference of two runs.
fn per_iteration([few, many]: [u32; 2], mut time: impl FnMut(u32) -> Result<f64>) -> Result<f64> {
    Ok((time(many)? - time(few)?) / f64::from(many - few))
}

/// By the host's clock, so that launches count.
fn time_iteration<M: Method + Clone>(
    bench: &Bench,
    method: &Regulariser<M>,
    reach: usize,
    shape: &[usize],
) -> Result<f64> {
    let image = photo::<f32>(shape, 0)?;
    let input = bench.place(&image)?;
    let mut out = bench.allocate(&method.output(&input.source())?)?;
    per_iteration(if shape.len() == 2 { [60, 300] } else { [12, 48] }, |iterations| {
        let method = method.clone().iterations(iterations);
        let mut ran = 0;
        let ms = bench.wall_time(|| {
            method
                .run_into(&bench.device, input.source(), out.target())
                .map(|info| ran = info.iterations)
        })?;
        ensure!(ran == iterations, "it stopped after {ran} of {iterations} iterations");
        require_corner(&method, reach, &image, &out.source().to_array()?).map(|()| ms)
    })
}

/// The last `side` samples of each axis but the first, which stays whole.
fn corner(array: ArrayViewD<'_, f32>, side: usize) -> ArrayViewD<'_, f32> {
    let mut corner = array;
    corner.slice_each_axis_inplace(|axis| {
        Slice::from(if axis.axis.index() == 0 { 0 } else { axis.len.saturating_sub(side) }..)
    });
    corner
}

/// Checks a corner of `result` against the CPU's result for all of `image` that can reach it.
fn require_corner<M: Method>(
    method: &Regulariser<M>,
    reach: usize,
    image: &ArrayD<f32>,
    result: &ArrayD<f32>,
) -> Result<()> {
    let within_reach = corner(image.view(), CHECKED_SIDE + reach * method.iterations as usize);
    let expected = method.run(&Device::cpu(), within_reach)?;
    require_close(
        Source::from(corner(result.view(), CHECKED_SIDE)),
        corner(expected.view(), CHECKED_SIDE),
        TOLERANCE,
    )
}
