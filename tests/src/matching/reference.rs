//! The definition of a score, in `f64`, and a check of the product against it.

use crate::support::compare::to_f64;
use anyhow::{Context, Result, ensure};
use ndarray::{Array5, ArrayD, Axis, Ix5};
use oxel::{
    AnyArray, Axes, ChannelAxis, Device, Operation,
    matching::{Combine, MatchTemplate, Mode},
};

/// Beyond this many taps in all, only an even sample of the windows is checked.
const MOST_TAPS: usize = 3_000_000;

/// A search, with arrays that the reference can read.
#[derive(Clone)]
pub struct Case {
    pub image: AnyArray,
    pub template: AnyArray,
    pub mode: Mode,
    pub mask: Option<ArrayD<f64>>,
    /// Channels, if any, are last.
    pub axes: Axes,
    pub combine: Combine,
}

fn is_float(array: &AnyArray) -> bool {
    !matches!(array, AnyArray::U8(_) | AnyArray::U16(_))
}

impl Case {
    pub fn new(image: impl Into<AnyArray>, template: impl Into<AnyArray>) -> Self {
        let (image, template) = (image.into(), template.into());
        Self {
            image,
            template,
            mode: Mode::Valid,
            mask: None,
            axes: Axes::GREY,
            combine: Combine::Joint,
        }
    }

    pub fn matching(&self) -> MatchTemplate<'_> {
        let mut matching = MatchTemplate::new(&self.template)
            .mode(self.mode)
            .axes(self.axes)
            .combine(self.combine);
        matching.mask = self.mask.clone();
        matching
    }

    pub fn run(&self, device: &Device) -> oxel::Result<ArrayD<f32>> {
        self.matching().run(device, &self.image)?.into_typed()
    }

    /// Runs the search, and checks it to the accuracy that is promised.
    pub fn check(&self, device: &Device) -> Result<ArrayD<f32>> {
        let scores = self.run(device)?;
        let describe = |array: &AnyArray| format!("{} {:?}", array.dtype(), array.shape());
        let (image, template, masked) =
            (describe(&self.image), describe(&self.template), self.mask.is_some());
        self.compare(&scores).with_context(|| {
            format!("{template} in {image}, {}, {}, masked: {masked}", self.mode, self.combine)
        })?;
        Ok(scores)
    }

    fn compare(&self, scores: &ArrayD<f32>) -> Result<()> {
        let (coloured, masked) = (self.axes.channel_axis != ChannelAxis::None, self.mask.is_some());
        let image = five_axes(to_f64(&self.image), self.axes.batch, coloured)?;
        let template = five_axes(to_f64(&self.template), false, coloured)?;
        let scores = five_axes(to_f64(scores), self.axes.batch, false)?;
        let (sides, reach) = (&image.shape()[1..4], &template.shape()[1..4]);
        let same = self.mode == Mode::Same;
        let map =
            [0, 1, 2].map(|axis| if same { sides[axis] } else { sides[axis] - reach[axis] + 1 });
        ensure!(
            scores.shape() == [image.shape()[0], map[0], map[1], map[2], 1],
            "the shape is {:?}",
            scores.shape()
        );
        ensure!(scores.iter().all(|score| score.abs() <= 1.0), "a score is not from -1 to 1");

        let places: Vec<_> = ndarray::indices((reach[0], reach[1], reach[2])).into_iter().collect();
        let weights = self
            .mask
            .as_ref()
            .map_or(vec![1.0; places.len()], |mask| mask.iter().copied().collect());
        let channels = template.axis_iter(Axis(4)).map(|channel| channel.iter().copied().collect());
        let templates: Vec<_> = channels
            .map(|values| centred(values, &weights, masked || is_float(&self.template)))
            .collect();
        let tolerance =
            if masked || is_float(&self.image) || is_float(&self.template) { 1e-4 } else { 1e-5 };

        let step = (scores.len() * template.len() / MOST_TAPS) | 1;
        let windows = scores.indexed_iter().step_by(step).chain(scores.indexed_iter().last());
        for ((frame, z, y, x, _), &got) in windows {
            let source = |axis: usize, at: usize| {
                at.saturating_sub(if same { reach[axis] / 2 } else { 0 }).min(sides[axis] - 1)
            };
            let sums = templates.iter().enumerate().map(|(channel, template)| {
                let pixel = |&(k, j, i): &_| {
                    image[(frame, source(0, z + k), source(1, y + j), source(2, x + i), channel)]
                };
                let window = centred(
                    places.iter().map(pixel).collect(),
                    &weights,
                    masked || is_float(&self.image),
                );
                [
                    dot(&window, template, &weights),
                    dot(&window, &window, &weights),
                    dot(template, template, &weights),
                ]
            });
            let (expected, is_flat) = score(&sums.collect::<Vec<_>>(), self.combine);
            let allowed = if is_flat { 0.0 } else { tolerance };
            ensure!(
                (got - expected).abs() <= allowed,
                "{got} is not {expected} at {:?}",
                [frame, z, y, x]
            );
        }
        Ok(())
    }
}

/// The array with axes for frames, z, y, x and channels.
fn five_axes(mut array: ArrayD<f64>, batch: bool, coloured: bool) -> Result<Array5<f64>> {
    if !coloured {
        array.insert_axis_inplace(Axis(array.ndim()));
    }
    while array.ndim() < 5 {
        array.insert_axis_inplace(Axis(usize::from(batch)));
    }
    Ok(array.into_dimensionality::<Ix5>()?)
}

fn dot(a: &[f64], b: &[f64], weights: &[f64]) -> f64 {
    (0..weights.len()).map(|index| weights[index] * a[index] * b[index]).sum()
}

/// The values less their weighted mean, or zeros if they are flat.
fn centred(mut values: Vec<f64>, weights: &[f64], is_inexact: bool) -> Vec<f64> {
    let (total, ones) = (weights.iter().sum::<f64>(), vec![1.0; values.len()]);
    // Taking one of the values off first makes a constant window exactly zero.
    let first = values[weights.iter().position(|&weight| weight > 0.0).unwrap_or(0)];
    values.iter_mut().for_each(|value| *value -= first);
    let mean = dot(&values, &ones, weights) / total;
    values.iter_mut().for_each(|value| *value -= mean);
    if is_inexact
        && (dot(&values, &values, weights) / total).sqrt() <= (first + mean).abs() / 1_048_576.0
    {
        values.fill(0.0);
    }
    values
}

/// The score from each channel's C, A and B, and whether it must be exactly 0.
fn score(sums: &[[f64; 3]], combine: Combine) -> (f64, bool) {
    let is_flat = |&[_, a, b]: &[f64; 3]| a == 0.0 || b == 0.0;
    let ratio =
        |sums: &[f64; 3]| if is_flat(sums) { 0.0 } else { sums[0] / (sums[1] * sums[2]).sqrt() };
    let joint = [0, 1, 2].map(|which| sums.iter().map(|sums| sums[which]).sum());
    match combine {
        Combine::Joint => (ratio(&joint), is_flat(&joint)),
        Combine::Mean => {
            (sums.iter().map(ratio).sum::<f64>() / sums.len() as f64, sums.iter().all(is_flat))
        }
        Combine::Product => (sums.iter().map(ratio).product(), sums.iter().any(is_flat)),
    }
}
