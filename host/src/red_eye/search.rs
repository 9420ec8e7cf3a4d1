//! Looks for red discs of every size, in a pyramid of the photograph's redness.

use super::{
    Eye, FindRedEyes,
    photo::{self, Photo, Scratch},
};
use crate::{
    Device, Error, Operation, Result,
    array::Source,
    device::Cost,
    geometry::{Downsample, Resize},
    matching::{FindMatches, MatchTemplate, Matches, Mode},
};
use kernels_gpu::red_eye::area::Frame;
use ndarray::{Array2, ArrayD};
use std::f64::consts::PI;

const LEAST_RADIUS: f64 = 2.0;
const RADII_AN_OCTAVE: usize = 3;

/// A template's side over its red spot's radius, past which the spot cannot be its subject.
const MAX_TEMPLATE_SIDE: f64 = 64.0;

/// The most scores that searches may hold while they wait in a GPU's queue.
const QUEUED_SCORES: usize = 1 << 23;

pub fn cost(image: &Source) -> Cost {
    let samples = image.len() as f64;
    Cost { cpu_seconds: samples * 3e-8, gpu_seconds: 1e-3 + samples * 1e-10 }
}

/// The peaks at every radius: the smallest first, and then the best.
pub fn candidates(find: &FindRedEyes, photo: &dyn Photo, image: &Source) -> Result<Vec<Eye>> {
    let (device, frame) = (Device::from(photo.backend()), photo.frame());
    let pattern = find.template.as_ref().map_or(Ok(Pattern::Disc), Pattern::from_template)?;
    let mut redness = Scratch::<f32>::new(photo, &[frame.height, frame.width])?;
    if !photo.redness(redness.target())? {
        image.require_finite("image")?;
    }
    let (radii, mut candidates) = (radii(find, frame), Vec::new());
    // The first two octaves use the whole photograph, and each later one a level of its own.
    let (fine, coarse) = radii.split_at(radii.len().min(2 * RADII_AN_OCTAVE));
    let stage = |done, half| device.stage(done, radii.len()).stage(half, 2);
    let (mut done, mut queued) = (0, Vec::new());
    for (level, octave) in [fine].into_iter().chain(coarse.chunks(RADII_AN_OCTAVE)).enumerate() {
        if level > 0 {
            let halve = Downsample::new(2);
            let mut smaller = Scratch::new(photo, &halve.output(&redness.source())?.shape)?;
            halve.run_into(&stage(done, 0), redness.source(), smaller.target())?;
            redness = smaller;
        }
        let mut bytes = Scratch::<u8>::new(photo, redness.source().shape())?;
        bytes.target().assign(&redness.source())?;
        let cell = f64::from(1_u32 << level);
        for &radius in octave {
            let shape = pattern.at_radius(radius / cell)?;
            let matching = MatchTemplate::new(&shape).mode(Mode::Same).check_finite(false);
            let search = FindMatches::new(matching)
                .threshold(find.threshold)
                .min_distance([(radius / cell).ceil() as usize])
                .start(&stage(done, 1), bytes.source())?;
            queued.push((search, radius, cell));
            done += 1;
            if done == radii.len() || queued.len() * frame.pixels() >= QUEUED_SCORES {
                for (search, radius, cell) in queued.drain(..) {
                    candidates.extend(eyes(&search.finish()?, radius, cell));
                }
            }
        }
    }
    Ok(candidates)
}

/// The `peaks` for one `radius`, in a level whose pixels are `cell` wide.
fn eyes(peaks: &Matches, radius: f64, cell: f64) -> impl Iterator<Item = Eye> {
    let place = move |index: i64| ((index as f64 + 0.5) * cell - 0.5) as f32;
    peaks.positions.outer_iter().zip(&peaks.scores).map(move |(at, &score)| Eye {
        y: place(at[0]),
        x: place(at[1]),
        radius: radius as f32,
        score,
    })
}

fn radii(find: &FindRedEyes, Frame { height, width, .. }: Frame) -> Vec<f64> {
    let default = (height.min(width) as f64 / 12.0).max(8.0);
    // A larger pupil would leave no room for the face that the check looks at.
    let most =
        find.max_radius.map_or(default, f64::from).min((height as f64).hypot(width as f64) / 3.0);
    let radius = |step: usize| LEAST_RADIUS * (step as f64 / RADII_AN_OCTAVE as f64).exp2();
    (0..).map(radius).take_while(|&radius| radius <= most).collect()
}

/// What a pupil's redness looks like.
enum Pattern {
    Disc,
    /// A template's redness, and the radius of its red spot.
    Given(ArrayD<f32>, f64),
}

impl Pattern {
    fn from_template(template: &Source) -> Result<Self> {
        let photo = photo::place(&Device::cpu(), template, None, cost(template))?;
        let Frame { height, width, .. } = photo.frame();
        let mut redness = ArrayD::<f32>::zeros(vec![height, width]);
        if !photo.redness((&mut redness).into())? {
            template.require_finite("template")?;
        }
        let reddest = redness.fold(0.0, |most, &value| value.max(most));
        if reddest == 0.0 {
            return Err(Error::argument("template", "without red", "a picture of a red eye"));
        }
        let spot = redness.iter().filter(|&&value| value >= reddest / 2.0).count();
        let radius = (spot as f64 / PI).sqrt();
        if height.max(width) as f64 > MAX_TEMPLATE_SIDE * radius {
            let expected =
                format!("cropped to {MAX_TEMPLATE_SIDE} times its red spot's radius, {radius:.1}");
            return Err(Error::shape("template", template.shape(), expected));
        }
        Ok(Self::Given(redness, radius))
    }

    fn at_radius(&self, radius: f64) -> Result<ArrayD<f32>> {
        match self {
            Self::Disc => {
                let half = (1.5 * radius).ceil();
                let side = 2 * half as usize + 1;
                let cover = |(y, x)| {
                    (radius + 0.5 - (y as f64 - half).hypot(x as f64 - half)).clamp(0.0, 1.0) as f32
                };
                Ok(Array2::from_shape_fn((side, side), cover).into_dyn())
            }
            Self::Given(redness, own_radius) => {
                let side = |&side: &usize| {
                    2 * ((side as f64 * radius / (2.0 * own_radius)) as usize).max(1) + 1
                };
                Resize::new(redness.shape().iter().map(side).collect::<Vec<_>>())
                    .run(&Device::cpu(), redness)
            }
        }
    }
}
