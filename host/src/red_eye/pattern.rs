//! What a pupil's redness looks like.

use super::{census::Census, photo};
use crate::{
    Device, Error, Operation, Result,
    array::Source,
    device::{Backend, Cpu},
    geometry::Resize,
};
use kernels_gpu::red_eye::area::Frame;
use ndarray::{Array2, ArrayD};
use std::f64::consts::PI;

/// A template's side over its red spot's radius, past which the spot cannot be its subject.
const MAX_TEMPLATE_SIDE: f64 = 64.0;

pub enum Pattern {
    Disc,
    /// A template's redness, and the radius of its red spot.
    Given(ArrayD<f32>, f64),
}

impl Pattern {
    pub fn from_template(template: &Source) -> Result<Self> {
        let photo = photo::place(Backend::Cpu(Cpu::default()), template)?;
        // The census refuses colours that are not finite.
        Census::take(&*photo, "template", template)?;
        let Frame { height, width, .. } = photo.frame();
        let mut redness = ArrayD::<f32>::zeros(vec![height, width]);
        photo.redness(&[0..height, 0..width], (&mut redness).into())?;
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

    /// The pixels on each side of its centre, down and across, for a pupil of `radius`.
    pub fn reach(&self, radius: f64) -> [usize; 2] {
        match self {
            Self::Disc => [(1.5 * radius).ceil() as usize; 2],
            Self::Given(redness, own_radius) => [0, 1].map(|axis| {
                ((redness.shape()[axis] as f64 * radius / (2.0 * own_radius)) as usize).max(1)
            }),
        }
    }

    /// Runs `work` on the pattern for a pupil of `radius`. A GPU keeps the discs from call to call.
    pub fn with_radius<R>(
        &self,
        backend: &Backend,
        radius: f64,
        work: impl FnOnce(Source) -> Result<R>,
    ) -> Result<R> {
        let sides = self.reach(radius).map(|reach| 2 * reach + 1);
        let disc = move || {
            let from_centre = |index: usize| index as f64 - (sides[0] / 2) as f64;
            Array2::from_shape_fn(sides, |(y, x)| {
                (radius + 0.5 - from_centre(y).hypot(from_centre(x))).clamp(0.0, 1.0) as f32
            })
        };
        match (self, backend) {
            (Self::Given(redness, _), _) => {
                work((&Resize::new(sides).run(&Device::cpu(), redness)?).into())
            }
            (Self::Disc, Backend::Cpu(_)) => work((&disc()).into()),
            (Self::Disc, Backend::Gpu(gpu)) => {
                let key = [radius.to_bits() as usize];
                work(gpu.cached(&key, move || disc().into_iter().collect())?.as_source(&sides))
            }
        }
    }
}
