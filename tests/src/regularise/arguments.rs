//! Arguments that are refused.

use super::case::noise;
use crate::support::compare::{require_close, require_error};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, arr0};
use oxel::{
    Axes, Device, DeviceArray, Operation,
    array::Source,
    regularise::{
        AnyRegulariser, Diffusion4, FgpDtv, FgpTv, LltRof, Method, NonlinearDiffusion, PdTv,
        Penalty, RofTv, Slot, Tgv,
    },
};

tests!(on Cpu, Gpu: refuses_bad_numbers, refuses_bad_shapes, refuses_bad_samples, refuses_samples_whose_squares_overflow, refuses_bad_duals);
tests!(on Cpu, Gpu: refuses_unstable_steps);
tests!(on Gpu: a_refusal_writes_nothing_on_the_device);
tests!(on Cpu: refuses_arrays_that_a_method_does_not_take);

/// Each method with its defaults, and `reference` if it needs one.
fn each_method(reference: &ArrayD<f32>) -> impl Iterator<Item = AnyRegulariser<'_>> {
    AnyRegulariser::all().into_iter().map(move |method| {
        if method.method.about().needs_reference { method.reference(reference) } else { method }
    })
}

fn refuses_bad_numbers(device: &Device) -> Result<()> {
    let image = &noise(&[5, 6], 1);
    for bad in [-1.0, f32::NAN, f32::INFINITY] {
        require_error(FgpTv::new(bad).run(device, image), &["`weight`", "at least 0"])?;
        for mut plain in each_method(image) {
            for index in 0..plain.parameters().len() {
                let mut method = AnyRegulariser::named(plain.method.about().name)?;
                method.reference = plain.reference.clone();
                let parameter = method.parameters().remove(index);
                match parameter.value {
                    Slot::Number(number) => *number = bad,
                    Slot::Optional(number) => *number = Some(bad),
                    _ => continue,
                }
                let words = format!("`{}` is {bad:?}", parameter.name);
                require_error(method.run(device, image), &[&words])?;
            }
        }
    }
    require_error(RofTv::new(0.1).step(0.0).run(device, image), &["`step`", "above 0"])?;
    require_error(RofTv::new(0.1).step(1.5).run(device, image), &["`step`", "1.5", "at most 1"])?;
    require_error(RofTv::new(0.1).max_fused(0).run(device, image), &["`max_fused`"])?;
    require_error(LltRof::new(0.1).step(1.5).run(device, image), &["`step`", "at most 1"])?;
    require_error(
        FgpDtv::new(0.1).reference(image).eta(0.0).run(device, image),
        &["`eta`", "above 0"],
    )?;
    require_error(AnyRegulariser::named("tv"), &["`method`", "fgp_tv", "llt_rof"])?;
    require_error(Diffusion4::default().edge(0.0).run(device, image), &["`edge`", "above 0"])
}

fn refuses_unstable_steps(device: &Device) -> Result<()> {
    let (image, volume) = (&noise(&[5, 6], 1), &noise(&[5, 6, 7], 2));
    Tgv::new(0.1).lipschitz(6.0).iterations(1).run(device, image)?;
    require_error(Tgv::new(0.1).lipschitz(7.9).run(device, volume), &["`lipschitz`", "8 in 3D"])?;

    let huber = NonlinearDiffusion::new(1.1).edge(0.5 * 2_f32.sqrt()).iterations(1).step(0.1);
    huber.run(device, image)?;
    require_error(huber.run(device, volume), &["`step`", "at most 0.0729"])?;
    let tukey = huber.penalty(Penalty::Tukey);
    tukey.run(device, volume)?;
    require_error(tukey.step(0.16).run(device, volume), &["`step`", "at most 0.1408"])?;
    // This limit is known only once the weight and the edge have followed the noise.
    let automatic = NonlinearDiffusion::default().step(0.15);
    require_error(automatic.run(device, image), &["`step`", "at most 0.1397"])?;

    PdTv::new(0.1).lipschitz(4.0).iterations(1).run(device, image)?;
    require_error(PdTv::new(0.1).lipschitz(4.0).run(device, volume), &["`lipschitz`", "6 in 3D"])?;
    Diffusion4::new(1.0).step(0.03).iterations(1).run(device, image)?;
    require_error(
        Diffusion4::new(1.0).step(0.03).run(device, volume),
        &["`step`", "0.03", "at most 0.01379"],
    )
}

fn refuses_bad_shapes(device: &Device) -> Result<()> {
    let method = FgpTv::new(0.1);
    require_error(method.run(device, &noise(&[5], 1)), &["`image`", "2 to 3 axes"])?;
    require_error(method.run(device, &noise(&[5, 5, 5, 5], 1)), &["`image`", "2 to 3 axes"])?;
    require_error(method.run(device, &noise(&[0, 5], 1)), &["`image`", "not empty"])?;
    require_error(method.run(device, &noise(&[5, 5, 3], 1)), &["`channel_axis`"])?;
    let sample = arr0(1_u8);
    let endless = sample.broadcast([1, 1 << 30]).expect("a valid shape");
    require_error(method.run(device, endless), &["`image`", "no side longer than"])?;

    let (image, map) = (noise(&[5, 6], 1), ArrayD::<f32>::ones(&[6, 5][..]));
    require_error(
        FgpTv::new(Source::from(&map)).run(device, &image),
        &["`weight`", "[6, 5]", "[5, 6]"],
    )?;
    require_error(
        Diffusion4::new(Source::from(&map)).run(device, &map),
        &["`weight`", "a number for diffusion4"],
    )
}

fn refuses_arrays_that_a_method_does_not_take(device: &Device) -> Result<()> {
    let (image, other) = (&noise(&[5, 6], 1).abs(), &noise(&[6, 5], 2));
    require_error(FgpDtv::default().run(device, image), &["`reference` is missing", "[5, 6]"])?;
    require_error(
        FgpDtv::default().reference(other).run(device, image),
        &["`reference`", "[6, 5]", "[5, 6]"],
    )?;
    require_error(
        FgpTv::default().reference(image).run(device, image),
        &["`reference`", "left out for fgp_tv"],
    )?;
    for method in each_method(image) {
        let name = method.method.about().name;
        if !["rof_tv", "fgp_tv", "pd_tv"].contains(&name) {
            let outcome = method.weight(Source::from(image)).run(device, image);
            require_error(outcome, &["`weight` is a map", name])?;
        }
    }
    Ok(())
}

fn refuses_bad_samples(device: &Device) -> Result<()> {
    let (good, mut out) = (noise(&[5, 7], 1).abs(), ArrayD::<f32>::ones(&[5, 7][..]));
    for (at, bad) in [([0, 0], f32::NAN), ([2, 3], f32::INFINITY), ([4, 6], f32::NEG_INFINITY)] {
        let (mut spoiled, place) = (good.clone(), format!("the first at {at:?}"));
        (spoiled[at], spoiled[[4, 6]]) = (bad, bad);
        let count = if at == [4, 6] { "has 1 NaN or infinite" } else { "has 2 NaN or infinite" };
        let mut refuse = |method: &AnyRegulariser, image: &ArrayD<f32>, name| {
            require_error(method.run_into(device, image, &mut out), &[name, count, &place])
                .with_context(|| format!("{:?}", method.method))
        };
        for method in each_method(&good) {
            refuse(&method, &spoiled, "`image`")?;
            // With no work to do, the input is still checked.
            let idle = method.iterations(0);
            refuse(&idle, &spoiled, "`image`")?;
            if idle.method.about().takes_map {
                refuse(&idle.iterations(3).weight(Source::from(&spoiled)), &good, "`weight`")?;
            }
        }
        for iterations in [0, 3] {
            let directional = AnyRegulariser::named("fgp_dtv")?.reference(&spoiled);
            refuse(&directional.iterations(iterations), &good, "`reference`")?;
        }
    }
    let mut map = good.clone();
    map[[4, 5]] = -0.5;
    require_error(
        FgpTv::new(Source::from(&map)).run_into(device, &good, &mut out),
        &["`weight`", "-0.5 at [4, 5]"],
    )?;
    require_close(&out, &ArrayD::<f32>::ones(&[5, 7][..]), 0.0)
}

fn refuses_samples_whose_squares_overflow(device: &Device) -> Result<()> {
    let (method, mut image) = (PdTv::new(0.1).iterations(3), noise(&[900, 16], 1));
    for device in [device.clone(), device.clone().with_memory_limit(150_000)] {
        for (value, words) in [(f32::MIN, "from -3.4028235e38 to"), (2e18, "to 2e18")] {
            image[[700, 3]] = value;
            let mut out = ArrayD::from_elem(image.shape(), 7.0_f32);
            require_error(method.run_into(&device, &image, &mut out), &["image", words, "1e18"])?;
            ensure!(out.iter().all(|&value| value == 7.0));
        }
        image[[700, 3]] = -1e18;
        ensure!(method.run(&device, &image)?.iter().all(|value| value.is_finite()));
    }
    Ok(())
}

fn refuses_bad_duals(device: &Device) -> Result<()> {
    let (image, mut out, method) = (noise(&[5, 6], 1), noise(&[5, 6], 2), FgpTv::new(0.1));
    require_error(
        method.run_warm(device, &image, &mut out, &mut noise(&[5, 6], 3)),
        &["`dual`", "[2, 5, 6]"],
    )?;
    let mut doubles = ArrayD::<f64>::zeros(&[2, 5, 6][..]);
    require_error(
        method.run_warm(device, &image, &mut out, &mut doubles),
        &["`dual`", "f64", "f32"],
    )?;
    let mut dual = noise(&[2, 5, 6], 4);
    dual[[1, 2, 3]] = f32::NAN;
    require_error(method.run_warm(device, &image, &mut out, &mut dual), &["`dual`", "[1, 2, 3]"])?;

    let (frames, mut out, mut dual) =
        (noise(&[2, 5, 6], 5), noise(&[2, 5, 6], 6), noise(&[3, 2, 5, 6], 7));
    require_error(
        method.axes(Axes::GREY.batched()).run_warm(device, &frames, &mut out, &mut dual),
        &["`dual`", "`batch`"],
    )
}

/// The passes are queued before the host knows of the NaN.
fn a_refusal_writes_nothing_on_the_device(device: &Device) -> Result<()> {
    let (mut image, before) = (noise(&[2, 70, 72], 1), noise(&[2, 70, 72], 2));
    image[[1, 69, 71]] = f32::NAN;
    let (spoiled, mut out) =
        (DeviceArray::upload(device, &image)?, DeviceArray::upload(device, &before)?);
    for axes in [Axes::GREY, Axes::GREY.batched()] {
        for method in each_method(&before) {
            let method = method.noise(0.1).axes(axes).iterations(30);
            require_error(
                method.run_into(device, &spoiled, &mut out),
                &["`image`", "[1, 69, 71]"],
            )?;
        }
    }
    let endless = FgpTv::new(0.1).axes(Axes::GREY).iterations(u32::MAX);
    let start = noise(&[3, 2, 70, 72], 3);
    let mut dual = DeviceArray::upload(device, &start)?;
    require_error(endless.run_warm(device, &spoiled, &mut out, &mut dual), &["`image`"])?;
    image[[1, 69, 71]] = 2e18;
    require_error(FgpTv::new(0.1).run_into(device, &image, &mut out), &["1e18"])?;
    require_error(endless.iterations(5).run_warm(device, &image, &mut out, &mut dual), &["1e18"])?;
    require_close(&dual.download()?, &start, 0.0)?;
    require_close(&out.download()?, &before, 0.0)
}
