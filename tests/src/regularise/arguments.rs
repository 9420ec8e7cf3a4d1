//! Arguments that are refused.

use super::case::noise;
use crate::support::compare::{require_close, require_error};
use anyhow::Result;
use ndarray::{ArrayD, arr0};
use oxel::{
    Axes, Device, Operation,
    array::Source,
    regularise::{Diffusion4, FgpTv, PdTv, RofTv},
};

tests!(on Cpu, Gpu: refuses_bad_numbers, refuses_bad_shapes, refuses_bad_samples, refuses_bad_duals);

fn refuses_bad_numbers(device: &Device) -> Result<()> {
    let (image, volume) = (&noise(&[5, 6], 1), &noise(&[5, 6, 7], 2));
    for bad in [-1.0, f32::NAN, f32::INFINITY] {
        require_error(FgpTv::new(bad).run(device, image), &["`weight`", "at least 0"])?;
        require_error(FgpTv::new(0.1).tolerance(bad).run(device, image), &["`tolerance`"])?;
        require_error(RofTv::new(0.1).step(bad).run(device, image), &["`step`"])?;
        require_error(PdTv::new(0.1).lipschitz(bad).run(device, image), &["`lipschitz`"])?;
        require_error(Diffusion4::default().edge(bad).run(device, image), &["`edge`"])?;
    }
    require_error(RofTv::new(0.1).step(0.0).run(device, image), &["`step`", "above 0"])?;
    require_error(RofTv::new(0.1).step(1.5).run(device, image), &["`step`", "1.5", "at most 1"])?;
    require_error(RofTv::new(0.1).max_fused(0).run(device, image), &["`max_fused`"])?;
    require_error(Diffusion4::default().edge(0.0).run(device, image), &["`edge`", "above 0"])?;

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

fn refuses_bad_samples(device: &Device) -> Result<()> {
    let (good, mut out) = (noise(&[5, 7], 1).abs(), ArrayD::<f32>::ones(&[5, 7][..]));
    for (at, bad) in [([0, 0], f32::NAN), ([2, 3], f32::INFINITY), ([4, 6], f32::NEG_INFINITY)] {
        let (mut spoiled, place) = (good.clone(), format!("{at:?}"));
        spoiled[at] = bad;
        require_error(
            RofTv::default().run_into(device, &spoiled, &mut out),
            &["`image`", "1 NaN or infinite", &place],
        )?;
        require_error(
            PdTv::new(Source::from(&spoiled)).run_into(device, &good, &mut out),
            &["`weight`", &place],
        )?;
    }
    let mut map = good.clone();
    map[[4, 5]] = -0.5;
    require_error(
        FgpTv::new(Source::from(&map)).run_into(device, &good, &mut out),
        &["`weight`", "-0.5 at [4, 5]"],
    )?;
    require_close(&out, &ArrayD::<f32>::ones(&[5, 7][..]), 0.0)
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
