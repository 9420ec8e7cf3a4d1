//! Resizing, downsampling, warping and alignment.

mod affine;
mod align;
mod downsample;
mod golden;
mod reference;
mod resize;
mod resize_volumes;
mod warp;
mod warp_tiles;

use crate::support::{compare::to_f64, random};
use anyhow::{Result, ensure};
use ndarray::{ArrayD, Axis};
use oxel::{AnyArray, Axes, ChannelAxis, DType, Device, Operation, array::Source, with_array};
use reference::Image;

const TYPES: [DType; 3] = [DType::U8, DType::U16, DType::F32];

/// A random image with the axes (space..., channel), and the place to move its channels to.
#[derive(Clone, Debug)]
struct Picture {
    dtype: DType,
    sides: Vec<usize>,
    channels: usize,
    channel_axis: usize,
    /// Whether the last channel is at least half of white. As alpha, it then stays well away from 0
    /// under a filter with negative lobes, and dividing by it does not magnify rounding.
    is_solid: bool,
}

impl Picture {
    fn new(dtype: DType, sides: &[usize], channels: usize) -> Self {
        Self { dtype, sides: sides.to_vec(), channels, channel_axis: sides.len(), is_solid: false }
    }

    fn axes(&self) -> Axes {
        Axes { channel_axis: ChannelAxis::At(self.channel_axis as isize), batch: false }
    }

    fn white(&self) -> f64 {
        match self.dtype {
            DType::U8 => 255.0,
            DType::U16 => 65535.0,
            _ => 1.0,
        }
    }

    fn samples(&self) -> AnyArray {
        let (shape, seed) = ([&self.sides[..], &[self.channels]].concat(), self.sides[0] as u64);
        match self.dtype {
            DType::U8 => self.solidified(random::<u8>(&shape, seed), |value| value | 0x80).into(),
            DType::U16 => {
                self.solidified(random::<u16>(&shape, seed), |value| value | 0x8000).into()
            }
            _ => self.solidified(random::<f32>(&shape, seed), |value| 0.5 + value / 2.0).into(),
        }
    }

    fn solidified<T: Clone>(&self, mut samples: ArrayD<T>, raise: fn(T) -> T) -> ArrayD<T> {
        if self.is_solid {
            samples.index_axis_mut(Axis(self.sides.len()), self.channels - 1).mapv_inplace(raise);
        }
        samples
    }

    /// Runs `operation` with the channels in their place, and compares with `reference`.
    ///
    /// Floats may be off by `tolerance`. Integers must be exact if that is 0, and otherwise the
    /// nearest to a value that is off by as much of their range, but never by more than 1.
    fn check(
        &self,
        device: &Device,
        operation: &impl Operation,
        tolerance: f64,
        reference: impl Fn(&Image) -> Image,
    ) -> Result<()> {
        let samples = self.samples();
        let mut order: Vec<_> = (0..self.sides.len()).collect();
        order.insert(self.channel_axis, self.sides.len());
        let expected = reference(&to_f64(&samples)).permuted_axes(&*order);
        let input: AnyArray = with_array!(samples, array => array.permuted_axes(&*order).as_standard_layout().into_owned().into());
        let got = operation.run(device, &input)?;
        ensure!(Source::from(&got).dtype() == self.dtype, "the type became {:?}", got.dtype());
        let (expected, tolerance) = match self.dtype {
            DType::F32 => (expected, tolerance.max(1e-7)),
            _ if tolerance == 0.0 => ((expected + 0.5).floor(), 0.0),
            _ => (expected.clamp(0.0, self.white()), (0.5 + tolerance * self.white()).min(1.0)),
        };
        crate::support::compare::require_close(&got, &expected, tolerance)
    }
}

/// `image` with NaN and infinities at a few places.
fn with_holes(mut image: ArrayD<f32>) -> ArrayD<f32> {
    let holes = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY].into_iter().cycle();
    image.iter_mut().step_by(97).zip(holes).for_each(|(value, hole)| *value = hole);
    image
}
