//! Resizing, downsampling and affine warps.

#[cfg(feature = "cpu-rivals")]
mod rival;

use crate::{
    harness::{Bench, Workload},
    scenes::photo,
};
use anyhow::Result;
use oxel::{
    AnyArray, Axes, Operation,
    geometry::{Affine, Downsample, Resize, ResizeFilter, WarpAffine, WarpFilter},
    ndarray::{ArrayD, Slice},
};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::cell::OnceCell;

const SIDE: usize = 4096;

/// A target and the best rival's time, in microseconds, for u8 grey, u8 RGB and f32 grey.
type Figures = [(f64, &'static str, f64); 3];

/// One of the three kinds of image, and a picture of it to crop inputs from.
struct Kind {
    index: usize,
    picture: OnceCell<AnyArray>,
}

impl Kind {
    fn name(&self) -> &'static str {
        ["u8", "u8 RGB", "f32"][self.index]
    }

    fn axes(&self) -> Axes {
        [Axes::GREY, Axes::CHANNELS_LAST, Axes::GREY][self.index]
    }

    fn crop(&self, sides: [usize; 2]) -> Result<AnyArray> {
        if self.picture.get().is_none() {
            let picture = match self.index {
                0 => photo::<u8>(&[SIDE, SIDE], 0)?.into(),
                1 => photo::<u8>(&[SIDE, SIDE * 3], 0)?
                    .into_shape_with_order(vec![SIDE, SIDE, 3])?
                    .into(),
                _ => photo::<f32>(&[SIDE, SIDE], 0)?.into(),
            };
            self.picture.get_or_init(|| picture);
        }
        fn crop<T: Clone>(picture: &ArrayD<T>, sides: [usize; 2]) -> ArrayD<T> {
            picture
                .slice_each_axis(|axis| Slice::from(..*sides.get(axis.axis.0).unwrap_or(&axis.len)))
                .to_owned()
        }
        Ok(
            oxel::with_array!(self.picture.get().expect("it was just made"), picture => crop(picture, sides).into()),
        )
    }

    /// Times `operation` on an input with `sides`, which gives this many output `pixels`.
    fn measure(
        &self,
        bench: &mut Bench,
        name: &str,
        operation: &impl Operation,
        sides: [usize; 2],
        pixels: usize,
        figures: Option<Figures>,
    ) {
        let (kind, (bytes, tolerance)) = (self.name(), [(1, 1.0), (3, 1.0), (4, 1e-5)][self.index]);
        let (operation_name, details) = name.split_once(' ').unwrap_or((name, ""));
        let name = format!("{operation_name} {kind} {}x{} {details}", sides[0], sides[1]);

        let mut workload = Workload::new(name).floor_bytes((sides[0] * sides[1] + pixels) * bytes);
        if let Some((target, rival, theirs)) = figures.map(|figures| figures[self.index]) {
            workload = workload.target_ms(target / 1e3).rival_ms(rival, theirs / 1e3);
        }
        bench.measure(workload, |bench| {
            bench.time_against_cpu(operation, &self.crop(sides)?, tolerance)
        });
    }
}

pub fn run(bench: &mut Bench) -> Result<()> {
    for index in 0..3 {
        let kind = Kind { index, picture: OnceCell::new() };
        resizes(bench, &kind);
        warps(bench, &kind);
        #[cfg(feature = "cpu-rivals")]
        rival::run(bench, &kind);
    }
    turned_volume(bench);
    with_alpha(bench);
    volumes(bench);
    small_resizes(bench);
    Ok(())
}

/// Each workload is followed by its twin with odd widths, whose rows are not aligned.
fn resizes(bench: &mut Bench, kind: &Kind) {
    use ResizeFilter::{Area, Cubic, Lanczos, Linear};
    let cv = |targets: [f64; 3], rivals: [f64; 3]| {
        [0, 1, 2].map(|kind| (targets[kind], "CV-CUDA", rivals[kind]))
    };
    let lanczos = [(32.0, "NPP", 75.0), (75.0, "CV-CUDA", 207.0), (45.0, "CV-CUDA", 104.0)];
    for (from, to, filter, figures) in [
        (SIDE, 2048, Area, cv([10.0, 23.0, 30.0], [10.0, 22.0, 27.0])),
        (SIDE, 1365, Linear, cv([20.0, 38.0, 31.0], [47.0, 85.0, 59.0])),
        (SIDE, 1365, Lanczos, lanczos),
        (2048, SIDE, Linear, cv([12.0, 30.0, 31.0], [11.0, 33.0, 29.0])),
        (2048, SIDE, Cubic, cv([17.0, 42.0, 33.0], [19.0, 59.0, 35.0])),
    ] {
        for (less, figures) in [(0, Some(figures)), (1, None)] {
            // Twice an odd width keeps the factor whole.
            let (shape, less) =
                ([to, (to - less) | less], if filter == Area { 2 * less } else { less });
            let (resize, name) = (
                Resize::new(shape).filter(filter).axes(kind.axes()),
                format!("resize to {to} {filter}"),
            );
            kind.measure(bench, &name, &resize, [from, from - less], shape[0] * shape[1], figures);
        }
    }
    for (factor, width) in [(2, SIDE - 1), (3, SIDE), (4, SIDE)] {
        let (downsample, name) =
            (Downsample::new(factor).axes(kind.axes()), format!("downsample by {factor}"));
        kind.measure(bench, &name, &downsample, [SIDE, width], SIDE.div_ceil(factor).pow(2), None);
    }
}

fn warps(bench: &mut Bench, kind: &Kind) {
    for (filter, figures) in [
        (
            WarpFilter::Linear,
            [(32.0, "CV-CUDA", 68.0), (75.0, "NPP", 170.0), (54.0, "CV-CUDA", 70.0)],
        ),
        (WarpFilter::Cubic, [(75.0, "NPP", 170.0), (190.0, "NPP", 580.0), (80.0, "NPP", 172.0)]),
    ] {
        for (width, figures) in [(SIDE, Some(figures)), (SIDE - 1, None)] {
            let turn = WarpAffine::new(Affine::rotation(30.0).about_centre(&[SIDE, width]))
                .filter(filter)
                .axes(kind.axes());
            kind.measure(
                bench,
                &format!("warp_affine 30 degrees {filter}"),
                &turn,
                [SIDE, width],
                SIDE * width,
                figures,
            );
        }
    }
    let mut random = SmallRng::seed_from_u64(0);
    let crops = (0..256).map(|_| {
        let pose = Affine::rotation(random.random_range(-30.0..30.0))
            .then(Affine::scaling([random.random_range(0.75..2.0); 2]));
        let centre = [880.0, 1720.0].map(|last| random.random_range(200.0..last));
        Affine::shift([-63.5; 2]).then(pose).then(Affine::shift(centre))
    });
    let crops = WarpAffine::new(crops.collect::<Vec<_>>())
        .inverse(true)
        .shape([128, 128])
        .axes(kind.axes());
    let figures = [(15.0, "NPP", 31.0), (24.0, "NPP", 49.0), (14.0, "NPP", 28.0)];
    kind.measure(
        bench,
        "warp_affine 256 crops",
        &crops,
        [1080, 1920],
        256 * 128 * 128,
        Some(figures),
    );
}

/// Times `operation` on the bytes that `image` makes.
fn measure_bytes(
    bench: &mut Bench,
    name: &str,
    operation: &impl Operation,
    image: impl FnOnce() -> Result<ArrayD<u8>>,
    samples: [usize; 2],
) {
    let workload = Workload::new(name).floor_bytes(samples[0] + samples[1]);
    bench.measure(workload, |bench| bench.time_against_cpu(operation, &image()?, 1.0));
}

fn with_alpha(bench: &mut Bench) {
    let image =
        || Ok(photo::<u8>(&[SIDE, SIDE * 4], 0)?.into_shape_with_order(vec![SIDE, SIDE, 4])?);
    let (axes, samples) = (Axes::CHANNELS_LAST, |side: usize| [4 * SIDE * SIDE, 4 * side * side]);
    let resize = Resize::new([1365; 2]).alpha(true).axes(axes);
    measure_bytes(
        bench,
        "resize u8 RGBA 4096x4096 to 1365 with alpha",
        &resize,
        image,
        samples(1365),
    );
    let halve = Downsample::new(2).alpha(true).axes(axes);
    measure_bytes(
        bench,
        "downsample u8 RGBA 4096x4096 by 2 with alpha",
        &halve,
        image,
        samples(2048),
    );
    let turn =
        WarpAffine::new(Affine::rotation(30.0).about_centre(&[SIDE; 2])).alpha(true).axes(axes);
    measure_bytes(
        bench,
        "warp_affine u8 RGBA 4096x4096 30 degrees with alpha",
        &turn,
        image,
        samples(SIDE),
    );
}

fn volumes(bench: &mut Bench) {
    let (volume, samples) = (|| photo::<u8>(&[256; 3], 0), |side: usize| [1 << 24, side.pow(3)]);
    measure_bytes(
        bench,
        "resize u8 256x256x256 to 100",
        &Resize::new([100; 3]),
        volume,
        samples(100),
    );
    measure_bytes(
        bench,
        "resize u8 256x256x256 to 333",
        &Resize::new([333; 3]),
        volume,
        samples(333),
    );
    measure_bytes(
        bench,
        "downsample u8 256x256x256 by 2",
        &Downsample::new(2),
        volume,
        samples(128),
    );
}

/// What a call costs the host, since the GPU has little to do.
fn small_resizes(bench: &mut Bench) {
    const CALLS: usize = 200;
    bench.measure(Workload::new("resize f32 64x64 to 48, each of many calls"), |bench| {
        let (resize, image) = (Resize::new([48, 48]), photo::<f32>(&[64, 64], 0)?);
        bench.time_against_cpu(&resize, &image, 1e-5)?;
        let input = bench.place(&image)?;
        let mut out = bench.allocate(&resize.output(&input.source())?)?;
        let mut call = |_| resize.run_into(&bench.device, input.source(), out.target());
        Ok(bench.wall_time(|| (0..CALLS).try_for_each(&mut call))? / CALLS as f64)
    });
}

/// 30 degrees about the diagonal.
fn turned_volume(bench: &mut Bench) {
    let (sin, cos) = 30_f64.to_radians().sin_cos();
    let (along, across) = ((1.0 - cos) / 3.0, sin / 3_f64.sqrt());
    let [a, b, c] = [along + cos, along - across, along + across];
    let turn =
        Affine::from([[a, b, c, 0.0], [c, a, b, 0.0], [b, c, a, 0.0]]).about_centre(&[256; 3]);
    let workload = Workload::new("warp_affine f32 256x256x256 linear")
        .floor_bytes(8 << 24)
        .target_ms(0.085)
        .rival_ms("cupyx", 0.183);
    bench.measure(workload, |bench| {
        bench.time_against_cpu(&WarpAffine::new(turn), &photo::<f32>(&[256; 3], 0)?, 1e-5)
    });
}
