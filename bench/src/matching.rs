//! Template matching by normalised cross-correlation.

use crate::{
    harness::{Bench, Workload},
    scenes::photo,
};
use anyhow::{Result, ensure};
use ndarray::{ArrayD, Slice, s};
use oxel::{
    Axes, Element,
    array::Pixel,
    matching::{FindMatches, MatchTemplate, Mode},
};

const LARGE: [usize; 2] = [4096, 4096];

/// Where each template is cut from its image, on every spatial axis.
const CORNER: usize = 40;

/// The weight of a grey from 0 to 1.
type Weight = fn(f32) -> f64;

const MASKS: [(&str, Weight); 3] = [
    ("binary", |grey| f64::from(grey.to_bits() % 4 > 0)),
    ("alpha", |grey| f64::from(255.0 * grey).round()),
    ("float", f64::from),
];

/// The least time for the tensor cores of an H100, or for its memory.
fn floor_ms(side: usize, bytes: usize) -> f64 {
    let windows = (LARGE[0] - side + 1).pow(2) as f64;
    let moved = (LARGE[0] * LARGE[1] * bytes) as f64 + 4.0 * windows;
    let products = if bytes == 1 && side <= 129 { windows * (side * side) as f64 } else { 0.0 };
    (products / 638e9).max(moved / 3.03e9)
}

/// A template with `side` pixels on the first `rank` axes.
fn cut<T: Clone>(image: &ArrayD<T>, rank: usize, side: usize) -> ArrayD<T> {
    let part = |axis: usize| {
        if axis < rank { Slice::from(CORNER..CORNER + side) } else { Slice::from(..) }
    };
    image.slice_each_axis(|axis| part(axis.axis.index())).to_owned()
}

/// Times a search for part of `image`, with both where the work runs.
fn time<T: Element + Pixel>(
    bench: &Bench,
    image: &ArrayD<T>,
    template: &ArrayD<T>,
    options: impl Fn(MatchTemplate) -> MatchTemplate,
) -> Result<f64> {
    let template = bench.place(template)?;
    let matching = options(MatchTemplate::new(template.source()));
    let tolerance = if T::IS_INTEGER && matching.mask.is_none() { 1e-5 } else { 1e-4 };
    bench.time_against_cpu(&matching, image, tolerance)
}

/// A row for a square template in the large image.
fn square<T: Element + Pixel>(bench: &mut Bench, side: usize, target: f64, rival: Option<f64>) {
    let name = format!("match_template {} 4096x4096, {side}x{side}", T::DTYPE);
    let mut workload =
        Workload::new(name).floor_ms(floor_ms(side, size_of::<T>())).target_ms(target);
    if let Some(ms) = rival {
        workload = workload.rival_ms("cuFFT", ms);
    }
    bench.measure(workload, |bench| {
        let image = photo::<T>(&LARGE, 0)?;
        time(bench, &image, &cut(&image, 2, side), |matching| matching)
    });
}

/// A row for any shapes. An image with one more axis than `sides` has channels there.
fn shaped<T: Element + Pixel>(bench: &mut Bench, shape: &[usize], sides: &[usize]) {
    let show = |sides: &[usize]| sides.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
    let axes = if shape.len() > sides.len() { Axes::CHANNELS_LAST } else { Axes::GREY };
    let name = format!("match_template {} {}, {}", T::DTYPE, show(shape), show(sides));
    bench.measure(Workload::new(name), |bench| {
        let image = photo::<T>(shape, 0)?;
        time(bench, &image, &cut(&image, sides.len(), sides[0]), |matching| matching.axes(axes))
    });
}

pub fn run(bench: &mut Bench) -> Result<()> {
    square::<u8>(bench, 9, 0.08, Some(0.805));
    square::<u8>(bench, 33, 0.15, Some(0.811));
    square::<u8>(bench, 129, 0.7, Some(0.819));
    square::<u16>(bench, 33, 0.6, None);
    square::<f32>(bench, 33, 0.6, Some(1.04));
    square::<f32>(bench, 129, 2.5, None);
    square::<u8>(bench, 256, 2.5, None);
    square::<u8>(bench, 1024, 2.5, None);
    square::<f32>(bench, 1024, 2.5, None);

    let colour =
        Workload::new("match_template u8 424x520x3, 33x33").target_ms(0.025).floor_ms(0.00098);
    bench.measure(colour.rival_ms("cuFFT", 0.0968), |bench| {
        let image = photo::<u8>(&[424, 520, 3], 0)?;
        time(bench, &image, &cut(&image, 2, 33), |matching| matching.axes(Axes::CHANNELS_LAST))
    });
    bench.measure(
        Workload::new("match_template f32 4096x4096, 33x33, all in f64").target_ms(2.5),
        |bench| {
            let mut image = photo::<f32>(&LARGE, 0)?;
            let template = cut(&image, 2, 33);
            // Bright lines in every tile leave the rest too faint for 24 bits.
            image.slice_mut(s![.., ..;128]).fill(1e4);
            time(bench, &image, &template, |matching| matching)
        },
    );
    bench.measure(
        Workload::new("match_template f32 4096x4096, 1024x1024, same").target_ms(2.5),
        |bench| {
            let image = photo::<f32>(&LARGE, 0)?;
            time(bench, &image, &cut(&image, 2, 1024), |matching| matching.mode(Mode::Same))
        },
    );
    for (name, weight) in MASKS {
        let name = format!("match_template u8 4096x4096, 33x33, {name} mask");
        bench.measure(Workload::new(name), |bench| {
            let (image, mask) = (photo::<u8>(&LARGE, 0)?, photo::<f32>(&[33, 33], 1)?.mapv(weight));
            time(bench, &image, &cut(&image, 2, 33), |matching| matching.mask(mask.clone()))
        });
    }
    shaped::<u8>(bench, &[4001, 3967], &[9, 9]);
    shaped::<u8>(bench, &[4096, 4096, 3], &[9, 9]);
    shaped::<u8>(bench, &[4096, 4096, 3], &[33, 33]);
    shaped::<u8>(bench, &[256; 3], &[5; 3]);
    shaped::<u8>(bench, &[256; 3], &[9; 3]);
    shaped::<u16>(bench, &[256; 3], &[17; 3]);
    bench.measure(Workload::new("find_matches u8 4096x4096, 33x33"), |bench| {
        let image = photo::<u8>(&LARGE, 0)?;
        let (template, image) = (bench.place(&cut(&image, 2, 33))?, bench.place(&image)?);
        let search = FindMatches::new(MatchTemplate::new(template.source())).count(1);
        let found = search.run(&bench.device, image.source())?.positions;
        ensure!(found.iter().eq(&[CORNER as i64; 2]), "the best match is at {found}");
        bench.time(|| search.run(&bench.device, image.source()).map(drop))
    });
    Ok(())
}
