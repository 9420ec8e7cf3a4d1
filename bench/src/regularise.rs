//! Iterative denoisers: total variation and diffusion.

use crate::{
    harness::{Bench, Resident, Workload, require_close},
    scenes::photo,
};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, ArrayViewD, Slice};
use oxel::{
    Axes, DType, Device, Operation,
    array::{Source, Spec},
    regularise::{
        Diffusion4, FgpDtv, FgpTv, LltRof, Method, NonlinearDiffusion, PdTv, Penalty, Regulariser,
        RofTv, SbTv, Tgv, TotalVariation,
    },
};

const SHAPES: [&[usize]; 3] = [&[512, 512], &[4096, 4096], &[512, 512, 512]];
const ODD_SHAPES: [&[usize]; 2] = [&[4001, 3967], &[487, 531, 509]];
/// Shapes that do not fill the tuned tiles.
const THIN_SHAPES: [&[usize]; 6] = [
    &[1 << 22, 4],
    &[453_438, 37],
    &[4, 1 << 22],
    &[1 << 14, 32, 32],
    &[2048, 4, 2048],
    &[2048, 2048, 4],
];
const CPU_SHAPES: [&[usize]; 2] = [&[2048, 2048], &[160, 160, 160]];
/// The side of the corner that is checked: more than a tile.
const CHECKED_SIDE: usize = 130;
const TOLERANCE: f32 = 2e-5;

/// What a second array of the image's shape is for.
#[derive(Clone, Copy)]
enum Second {
    Reference,
    Map,
}

/// A method's reference figures.
struct Figures {
    name: &'static str,
    reach: usize,
    second: Option<Second>,
    /// The time for an iteration on the last of [`SHAPES`].
    targets: &'static [f64],
    rivals: &'static [(&'static str, f64)],
    /// The memory on the very last, in volumes, with the input and the result: target and rival.
    volumes: Option<(f64, (&'static str, f64))>,
}

impl Figures {
    const fn new(
        name: &'static str,
        reach: usize,
        targets: &'static [f64],
        rivals: &'static [(&'static str, f64)],
    ) -> Self {
        Self { name, reach, second: None, targets, rivals, volumes: None }
    }

    const fn volumes(self, target: f64, rival: (&'static str, f64)) -> Self {
        Self { volumes: Some((target, rival)), ..self }
    }

    fn workload(&self, shape: &[usize], what: &str) -> Workload {
        Workload::new(format!("{} f32 {}, {what}", self.name, label(shape)))
    }

    /// `method` with its second array, if it takes one.
    fn given<'a, M: Method + Clone>(
        &self,
        method: &Regulariser<'a, M>,
        array: Option<Source<'a>>,
    ) -> Regulariser<'a, M> {
        match self.second.zip(array) {
            Some((Second::Reference, array)) => method.clone().reference(array),
            Some((Second::Map, array)) => method.clone().weight(array),
            None => method.clone(),
        }
    }
}

const ROF: Figures = Figures::new(
    "rof_tv",
    1,
    &[0.002, 0.035, 0.55],
    &[("ToMoBAR", 0.012), ("ToMoBAR half", 0.211), ("ToMoBAR half", 2.24)],
)
.volumes(3.0, ("ToMoBAR half", 4.5));
const PD: Figures = Figures::new(
    "pd_tv",
    1,
    &[0.002, 0.040, 1.0],
    &[("ToMoBAR half", 0.0073), ("ToMoBAR half", 0.167), ("ToMoBAR", 2.3)],
)
.volumes(7.0, ("ToMoBAR half", 6.0));
const FGP: Figures = Figures::new(
    "fgp_tv",
    1,
    &[0.002, 0.050, 1.3],
    &[("CCPi", 0.063), ("CCPi", 0.828), ("CCPi", 10.2)],
)
.volumes(9.0, ("CCPi", 11.0));
const DIFFUSION4: Figures = Figures::new(
    "diffusion4",
    2,
    &[0.003, 0.050, 0.75],
    &[("CCPi", 0.022), ("CCPi", 0.312), ("CCPi", 5.95)],
)
.volumes(3.0, ("CCPi", 3.0));
const NONLINEAR: Figures =
    Figures::new("nonlinear_diffusion", 1, &[0.03, 0.5], &[("CCPi", 0.198), ("CCPi", 2.07)]);
const LLT: Figures = Figures::new("llt_rof", 2, &[0.06, 0.9], &[("CCPi", 0.494), ("CCPi", 6.46)]);
const SB: Figures = Figures::new("sb_tv", 2, &[0.10, 2.2], &[("CCPi", 0.841), ("CCPi", 11.4)]);
const TGV: Figures = Figures::new("tgv", 1, &[0.20, 6.0], &[("CCPi", 1.82), ("CCPi", 34.8)]);
const DTV: Figures =
    Figures { second: Some(Second::Reference), ..Figures::new("fgp_dtv", 1, &[0.08, 2.0], &[]) };

pub fn run(bench: &mut Bench) -> Result<()> {
    // Long steps make the explicit methods amplify rounding. Short ones cost the same, and let two
    // back ends be compared closely.
    let (pd, nonlinear) =
        (PdTv::new(0.05).tolerance(0.0).axes(Axes::GREY), NonlinearDiffusion::new(0.02).edge(0.05));
    measure_method(bench, &ROF, RofTv::new(0.02).step(0.0005));
    measure_method(bench, &PD, pd.clone());
    measure_method(bench, &FGP, FgpTv::new(0.05).tolerance(0.0));
    measure_method(bench, &DIFFUSION4, Diffusion4::new(0.8).edge(0.05).step(0.0003));
    measure_method(bench, &NONLINEAR, nonlinear.clone().step(0.01));
    measure_method(bench, &LLT, LltRof::new(0.02).llt_weight(0.01).step(0.00002));
    measure_method(bench, &SB, SbTv::new(0.05).tolerance(0.0));
    measure_method(bench, &TGV, Tgv::new(0.05));
    measure_method(bench, &DTV, FgpDtv::new(0.05).eta(0.2).tolerance(0.0));

    let smooth = nonlinear.penalty(Penalty::PeronaMalik).step(0.01);
    for shape in &SHAPES[1..] {
        let workload = NONLINEAR.workload(shape, "Perona-Malik");
        bench.measure(workload, |bench| time_iteration(bench, &smooth, &NONLINEAR, shape));
    }
    let (mapped, anisotropic) =
        (Figures { second: Some(Second::Map), ..PD }, pd.clone().isotropic(false));
    for shape in SHAPES {
        let [with_map, without] =
            ["with a weight map", "anisotropic"].map(|what| PD.workload(shape, what));
        bench.measure(with_map, |bench| time_iteration(bench, &pd, &mapped, shape));
        bench.measure(without, |bench| time_iteration(bench, &anisotropic, &PD, shape));
    }
    for shape in THIN_SHAPES {
        bench.measure(PD.workload(shape, "thin"), |bench| time_iteration(bench, &pd, &PD, shape));
    }
    for (shape, target, rival) in [(SHAPES[1], 15.0, 34.8), (SHAPES[2], 220.0, 524.0)] {
        let name = format!("pd_tv f32 {}, 100 iterations on host arrays", label(shape));
        bench.measure(Workload::new(name).target_ms(target).rival_ms("ToMoBAR", rival), |bench| {
            let (image, method) =
                (photo::<f32>(shape, 0)?, PdTv::new(0.05).tolerance(0.0).iterations(100));
            let mut result = ArrayD::zeros(&[0][..]);
            let ms = bench
                .wall_time(|| method.run(&bench.device, &image).map(|fresh| result = fresh))?;
            require_corner(&method, &PD, (&image, None), &result).map(|()| ms)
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
                    require_corner(&method.max_fused(1), &FGP, (&image, None), &result).map(|()| ms)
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
    // No run meets this tolerance, so each makes all its tests.
    let tested = method.clone().tolerance(f32::MIN_POSITIVE);
    for (index, shape) in SHAPES.into_iter().enumerate() {
        let (mut plain, from_last) =
            (figures.workload(shape, "an iteration"), SHAPES.len() - 1 - index);
        if let Some(&target) = figures.targets.iter().nth_back(from_last) {
            plain = plain.target_ms(target);
        }
        if let Some(&(rival, theirs)) = figures.rivals.iter().nth_back(from_last) {
            plain = plain.rival_ms(rival, theirs);
        }
        bench.measure(plain, |bench| time_iteration(bench, &method, figures, shape));
        let with_tests = figures.workload(shape, "with the stopping rule");
        bench.measure(with_tests, |bench| time_iteration(bench, &tested, figures, shape));
    }
    for shape in ODD_SHAPES {
        let odd = figures.workload(shape, "an iteration");
        bench.measure(odd, |bench| time_iteration(bench, &method, figures, shape));
    }
    if bench.gpu.is_some() {
        let mut memory = figures.workload(SHAPES[2], "peak volumes");
        if let Some((target, (rival, theirs))) = figures.volumes {
            memory = memory.target_ms(target).rival_ms(rival, theirs);
        }
        bench.measure(memory, |bench| {
            let gpu = bench.gpu.as_ref().context("a GPU")?;
            let (method, before) = (tested.iterations(24), gpu.memory_in_use()?);
            let mut case = Case::new(bench, figures, SHAPES[2])?;
            let peak = gpu.peak_memory(|| case.run(bench, &method, figures).map(drop))?;
            case.check(&method, figures)?;
            Ok((peak - before) as f64 / (case.image.len() * size_of::<f32>()) as f64)
        });
    }
}

/// A method's arrays, on the host and where the work runs.
struct Case {
    image: ArrayD<f32>,
    second: Option<ArrayD<f32>>,
    placed: (Resident, Option<Resident>),
    out: Resident,
}

impl Case {
    fn new(bench: &Bench, figures: &Figures, shape: &[usize]) -> Result<Self> {
        let image = photo::<f32>(shape, 0)?;
        let second = figures.second.map(|_| photo::<f32>(shape, 1)).transpose()?;
        // Noise takes a few samples below zero, which is no weight.
        let second = second.map(|array| array.mapv_into(f32::abs));
        let placed =
            (bench.place(&image)?, second.as_ref().map(|array| bench.place(array)).transpose()?);
        let out = bench.allocate(&Spec { dtype: DType::F32, shape: shape.to_vec() })?;
        Ok(Self { image, second, placed, out })
    }

    /// Gives the number of iterations that ran.
    fn run<M: Method + Clone>(
        &mut self,
        bench: &Bench,
        method: &Regulariser<M>,
        figures: &Figures,
    ) -> oxel::Result<u32> {
        let (image, second) = &self.placed;
        let method = figures.given(method, second.as_ref().map(Resident::source));
        Ok(method.run_into(&bench.device, image.source(), self.out.target())?.iterations)
    }

    fn check<M: Method + Clone>(&self, method: &Regulariser<M>, figures: &Figures) -> Result<()> {
        let given = (&self.image, self.second.as_ref());
        require_corner(method, figures, given, &self.out.source().to_array()?)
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
    figures: &Figures,
    shape: &[usize],
) -> Result<f64> {
    let mut case = Case::new(bench, figures, shape)?;
    // The check takes all of the first axis, so it is slow for a tall image.
    let is_quick = shape.len() == 2 && shape[0] <= SHAPES[1][0];
    per_iteration(if is_quick { [60, 300] } else { [12, 48] }, |iterations| {
        let (method, mut ran) = (method.clone().iterations(iterations), 0);
        let ms = bench.wall_time(|| case.run(bench, &method, figures).map(|count| ran = count))?;
        ensure!(ran == iterations, "it stopped after {ran} of {iterations} iterations");
        case.check(&method, figures).map(|()| ms)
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
fn require_corner<M: Method + Clone>(
    method: &Regulariser<M>,
    figures: &Figures,
    (image, second): (&ArrayD<f32>, Option<&ArrayD<f32>>),
    result: &ArrayD<f32>,
) -> Result<()> {
    let side = CHECKED_SIDE + figures.reach * method.iterations as usize;
    let method = figures.given(method, second.map(|array| corner(array.view(), side).into()));
    let expected = method.run(&Device::cpu(), corner(image.view(), side))?;
    require_close(
        Source::from(corner(result.view(), CHECKED_SIDE)),
        corner(expected.view(), CHECKED_SIDE),
        TOLERANCE,
    )
}
