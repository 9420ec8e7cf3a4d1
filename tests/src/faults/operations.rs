//! One small call of every operation, and of each of its main paths. A new one is a line here.

use crate::support::random;
use ndarray::{ArrayD, arr0, array, s};
use oxel::array::Source;
use oxel::geometry::{Affine, Align, Downsample, Order, Pyramid, Resize, WarpAffine};
use oxel::matching::{FindMatches, MatchTemplate};
use oxel::nlm::Nlm;
use oxel::noise::{AddNoise, EstimateNoise};
use oxel::red_eye::{FindRedEyes, RedEyeMethod, RemoveRedEye};
use oxel::regularise::{AnyRegulariser, FgpTv, TotalVariation};
use oxel::sfego::{Scale, Sfego, SfegoBands};
use oxel::sort::{Argsort, Sort, SortPairs, TopK};
use oxel::{AnyArray, Axes, Device, DeviceArray, Operation, Result};

pub struct Inputs {
    image: ArrayD<f32>,
    volume: ArrayD<f32>,
    bytes: ArrayD<u8>,
    part: ArrayD<u8>,
    rgba: ArrayD<u8>,
    /// A red disc on skin.
    eye: ArrayD<u8>,
    keys: ArrayD<u32>,
    /// Large enough to cross the link through a pinned buffer.
    long: ArrayD<f64>,
}

impl Inputs {
    pub fn new() -> Self {
        let eye = ndarray::Array3::from_shape_fn((26, 26, 3), |(y, x, channel)| {
            let is_pupil = (y as f32 - 13.0).hypot(x as f32 - 13.0) < 2.5;
            (if is_pupil { [205, 30, 40] } else { [230, 185, 150] })[channel]
        });
        Self {
            image: random(&[9, 13], 1),
            volume: random(&[4, 5, 6], 2),
            bytes: random(&[9, 13], 3),
            part: random(&[3, 4], 4),
            rgba: random(&[6, 7, 4], 5),
            eye: eye.into_dyn(),
            keys: random(&[300], 6),
            long: random(&[8300], 7),
        }
    }
}

type Call = fn(&Device, &Inputs) -> Result<Vec<AnyArray>>;

fn one(result: Result<impl Into<AnyArray>>) -> Result<Vec<AnyArray>> {
    Ok(vec![result?.into()])
}

fn two(result: Result<(impl Into<AnyArray>, impl Into<AnyArray>)>) -> Result<Vec<AnyArray>> {
    result.map(|(first, second)| vec![first.into(), second.into()])
}

fn all(result: Result<Vec<impl Into<AnyArray>>>) -> Result<Vec<AnyArray>> {
    Ok(result?.into_iter().map(Into::into).collect())
}

#[rustfmt::skip]
pub const OPERATIONS: &[(&str, Call)] = &[
    ("add_noise", |on, x| one(AddNoise::new(9.0).seed(1).run(on, &x.bytes))),
    ("add_noise, converted", |on, x| one(AddNoise::new(1.0).seed(1).run(on, &x.long))),
    ("add_noise, with gaps", |on, x| one(AddNoise::new(1.0).seed(1).run(on, x.image.slice(s![..;2, ..;-3])))),
    ("add_noise, on the device", on_the_device),
    ("estimate_noise", |on, x| one(EstimateNoise::new().run(on, &x.image).map(arr0))),
    ("total_variation", |on, x| one(TotalVariation::new().run(on, &x.image).map(arr0))),
    ("fgp_tv, automatic", |on, x| one(FgpTv::default().iterations(3).run(on, &x.image))),
    ("fgp_tv, volume", |on, x| one(FgpTv::new(0.1).iterations(2).run(on, &x.volume))),
    ("fgp_tv, map", |on, x| one(FgpTv::new(Source::from(&x.image)).iterations(2).run(on, &x.bytes))),
    ("fgp_tv, warm", warm),
    ("fgp_tv, in slabs", in_slabs),
    ("pd_tv", |on, x| regularise("pd_tv", on, x)),
    ("rof_tv", |on, x| regularise("rof_tv", on, x)),
    ("diffusion4", |on, x| regularise("diffusion4", on, x)),
    ("sb_tv", |on, x| regularise("sb_tv", on, x)),
    ("tgv", |on, x| regularise("tgv", on, x)),
    ("nonlinear_diffusion", |on, x| regularise("nonlinear_diffusion", on, x)),
    ("llt_rof", |on, x| regularise("llt_rof", on, x)),
    ("fgp_dtv", |on, x| regularise("fgp_dtv", on, x)),
    ("nlm", |on, x| one(Nlm::new().search_radius(1).patch_radius(1).run(on, &x.image))),
    ("nlm, wide patch", |on, x| one(Nlm::new().h(0.1).search_radius(1).patch_radius(6).run(on, &x.image))),
    ("sfego, volume", |on, x| one(Sfego::new(1).run(on, &x.volume))),
    ("sfego_bands", |on, x| all(SfegoBands::new().scales([Scale::new(1.0, 2), Scale::new(2.0, 1)]).run(on, &x.bytes))),
    ("match_template", |on, x| one(MatchTemplate::new(&x.part).run(on, &x.image))),
    ("match_template, masked", masked),
    ("find_matches", |on, x| two(FindMatches::new(MatchTemplate::new(&x.part)).threshold(0.1).run(on, &x.bytes).map(|found| (found.positions, found.scores)))),
    ("find_red_eyes", |on, x| one(FindRedEyes::new().verify(false).run(on, &x.eye).map(|eyes| arr0(eyes.len() as u64)))),
    ("remove_red_eye", |on, x| one(RemoveRedEye::new().verify(false).run(on, &x.eye))),
    ("remove_red_eye, classic", |on, x| one(RemoveRedEye::new().method(RedEyeMethod::Classic).template(x.eye.slice(s![9..18, 9..18, ..])).count(2).run(on, &x.eye))),
    ("sort", |on, x| one(Sort::new().run(on, &x.keys))),
    ("argsort", |on, x| one(Argsort::new().run(on, &x.keys))),
    ("sort_pairs", |on, x| two(SortPairs::new().run(on, &x.keys, &x.keys))),
    ("top_k", |on, x| two(TopK::new(5).run(on, &x.keys))),
    ("resize", |on, x| one(Resize::new([5, 20]).run(on, &x.bytes))),
    ("resize, volume", |on, x| one(Resize::new([3, 3, 9]).run(on, &x.volume))),
    ("resize, alpha", |on, x| one(Resize::new([3, 4]).alpha(true).axes(Axes::CHANNELS_LAST).run(on, &x.rgba))),
    ("downsample", |on, x| one(Downsample::new(3).run(on, &x.image))),
    ("pyramid", |on, x| all(Pyramid::default().levels(3).run(on, &x.bytes))),
    ("warp_affine", |on, x| one(WarpAffine::new(Affine::rotation(20.0)).run(on, &x.image))),
    ("align", |on, x| one(Align::new(array![[1., 1.], [7., 9.]], array![[1., 1.], [3., 4.]], Order::Yx).run(on, &x.bytes))),
];

fn on_the_device(device: &Device, inputs: &Inputs) -> Result<Vec<AnyArray>> {
    let noise = AddNoise::new(1.0).seed(1);
    match device.gpu() {
        Ok(_) => one(noise.run(device, &DeviceArray::upload(device, &inputs.image)?)?.download()),
        Err(_) => one(noise.run(device, &inputs.image)),
    }
}

fn regularise(name: &str, device: &Device, inputs: &Inputs) -> Result<Vec<AnyArray>> {
    let mut regulariser = AnyRegulariser::named(name)?.noise(0.1).iterations(2);
    regulariser.reference =
        regulariser.method.about().needs_reference.then(|| (&inputs.bytes).into());
    one(regulariser.run(device, &inputs.image))
}

fn in_slabs(device: &Device, _: &Inputs) -> Result<Vec<AnyArray>> {
    let limited = device.clone().with_memory_limit(10_000);
    one(FgpTv::new(0.1).iterations(2).run(&limited, &random::<f32>(&[2, 300], 8)))
}

fn warm(device: &Device, inputs: &Inputs) -> Result<Vec<AnyArray>> {
    let (mut out, mut dual) = (inputs.image.clone(), ArrayD::<f32>::zeros(vec![2, 9, 13]));
    FgpTv::new(0.1).iterations(2).run_warm(device, &inputs.image, &mut out, &mut dual)?;
    Ok(vec![out.into(), dual.into()])
}

fn masked(device: &Device, inputs: &Inputs) -> Result<Vec<AnyArray>> {
    let mut matching = MatchTemplate::new(&inputs.part);
    matching.mask = Some(inputs.part.mapv(f64::from));
    one(matching.run(device, &inputs.bytes))
}
