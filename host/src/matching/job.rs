//! A search whose arguments have been checked against its image.

use super::{Combine, MatchTemplate, Mode, mask::Mask};
use crate::{
    DType, Error, Result,
    array::{Layout, Pixel, Source, region::three_axes},
    device::Cost,
};
use kernels_gpu::matching::{
    combine::Rule,
    moments::FLAT,
    search::{Search, unflatten, volume},
    weighing::Weighing,
};

pub struct Job<'a> {
    parameters: &'a MatchTemplate<'a>,
    /// The image as the caller holds it, which errors refer to.
    given: &'a Source<'a>,
    /// The image with its channels last, or first where they come before all other axes.
    pub image: Source<'a>,
    /// The template with its channels last.
    pub template: Source<'a>,
    pub image_layout: Layout,
    /// The spatial sides of the template.
    pub template_sides: Vec<usize>,
    /// The spatial sides of a score map.
    pub map_sides: Vec<usize>,
    pub search: Search,
}

impl<'a> Job<'a> {
    pub fn new(parameters: &'a MatchTemplate, image: &'a Source) -> Result<Self> {
        let image_layout = parameters.axes.resolve("image", image.shape(), 2..=3)?;
        let template_layout = template_layout(&parameters.template, &image_layout)?;
        let (sides, template_sides) = (&image_layout.spatial, template_layout.spatial.clone());
        let (map_sides, lead) = match parameters.mode {
            Mode::Same => (sides.clone(), three_axes(&template_sides, 1).map(|side| side / 2)),
            Mode::Valid => (valid_sides(sides, &template_sides)?, [0; 3]),
        };
        if let Some(mask) = parameters.mask.as_ref().filter(|mask| mask.shape() != template_sides) {
            return Err(Error::shape(
                "mask",
                mask.shape(),
                format!("of the template's spatial shape, {template_sides:?}"),
            ));
        }

        let (channels, is_planar) = (image_layout.channels, image_layout.channel_axis == Some(0));
        let mut search = Search {
            frames: image_layout.frames,
            channels,
            steps: if is_planar { [1, image.len() / channels] } else { [channels, 1] },
            image: three_axes(sides, 1),
            template: three_axes(&template_sides, 1),
            lead,
            scores: three_axes(&map_sides, 1),
        };
        if search.template[0] == 1 {
            // Slices are then searched apart, like frames.
            search.frames *= search.image[0];
            (search.image[0], search.scores[0]) = (1, 1);
        }
        Ok(Self {
            parameters,
            given: image,
            image: if is_planar { image.clone() } else { image.interleaved(&image_layout) },
            template: parameters.template.interleaved(&template_layout),
            image_layout,
            template_sides,
            map_sides,
            search,
        })
    }

    /// The shape of the scores.
    pub fn shape(&self) -> Vec<usize> {
        Layout { spatial: self.map_sides.clone(), channel_axis: None, ..self.image_layout }.shape()
    }

    pub fn cost(&self) -> Cost {
        let (taps, is_masked) =
            (volume(self.search.template) as f64, self.parameters.mask.is_some());
        let is_volume = self.search.template[0] > 1;
        // The fitted seconds for a sample. Transforms slow down as their tiles outgrow the caches.
        let cpu = match is_volume {
            true => 1.7e-8 * (1.0 + taps.cbrt() / 16.0).min(3.5),
            false => 1.1e-8 * (1.0 + taps.sqrt() / 340.0).min(3.5),
        } * if is_masked { 2.05 } else { 1.0 };
        let transforms = if is_masked { 9e-11 } else { 4.8e-11 };
        let [base, tap] = match (self.image.dtype().pixel(), is_masked) {
            (DType::U8, false) if is_volume => [1.1e-11, 1.8e-14],
            (DType::U8, false) => [5e-12, 3e-15],
            (DType::U8, true) if is_volume => [1.8e-11, 1e-13],
            (DType::U8, true) => [1.2e-11, 1.2e-14],
            (DType::U16, false) if !is_volume => [1.4e-11, 1e-14],
            (_, false) if !is_volume => [2e-11, 2e-14],
            _ => [transforms, 0.0],
        };
        let samples = (self.image.len() + self.template.len()) as f64;
        Cost {
            cpu_seconds: samples * cpu,
            gpu_seconds: samples * (base + tap * taps).min(transforms),
        }
    }

    pub fn rule(&self) -> Rule {
        match self.parameters.combine {
            Combine::Joint => Rule::Joint,
            Combine::Mean => Rule::Mean,
            Combine::Product => Rule::Product,
        }
    }

    /// The checked mask, unless all pixels weigh the same.
    pub fn mask(&self) -> Result<Option<Mask>> {
        self.parameters.mask.as_ref().map_or(Ok(None), Mask::new)
    }

    /// How the windows of an array of `dtype` are weighed.
    pub fn weighing(&self, dtype: DType, mask: Option<&Mask>) -> Weighing {
        let is_integer = !dtype.pixel().is_float();
        let lightest = mask.map_or(1.0 / volume(self.search.template) as f64, |mask| mask.lightest);
        Weighing {
            heaviest: unflatten(self.search.template, mask.map_or(0, |mask| mask.heaviest)),
            lightest,
            flatness: if is_integer && mask.is_none() { 0.0 } else { FLAT },
            // Two integers that differ lie at least 1 apart.
            least_variance: if is_integer { lightest / 2.0 } else { 0.0 },
            white: with_pixel!(dtype, T => <T as Pixel>::WHITE).into(),
        }
    }

    /// Whether `array` has to be searched for NaN and infinities.
    pub fn checks(&self, array: &Source) -> bool {
        self.parameters.check_finite && array.dtype().pixel().is_float()
    }

    /// To be called on finding NaN or an infinity. Fails and says where, unless they are allowed.
    pub fn found_not_finite(&self) -> Result<()> {
        let arrays = [("template", &self.parameters.template), ("image", self.given)];
        arrays
            .iter()
            .filter(|(_, array)| self.checks(array))
            .try_for_each(|(name, array)| array.require_finite(name))
    }
}

/// The layout of a template, which has the axes and channels of one frame of the image.
fn template_layout(template: &Source, image: &Layout) -> Result<Layout> {
    template.require_samples("template")?;
    let channel_axis = image.channel_axis.map(|axis| axis - usize::from(image.batch));
    let (shape, rank) =
        (template.shape(), image.spatial.len() + usize::from(channel_axis.is_some()));
    if shape.len() != rank {
        return Err(Error::shape(
            "template",
            shape,
            format!("an array with {rank} axes, like one frame of the image"),
        ));
    }
    let mut spatial = shape.to_vec();
    match channel_axis {
        Some(axis) if spatial.remove(axis) != image.channels => Err(Error::shape(
            "template",
            shape,
            format!("an array with the image's {} channels on axis {axis}", image.channels),
        )),
        _ => {
            Ok(Layout { frames: 1, channels: image.channels, spatial, channel_axis, batch: false })
        }
    }
}

/// The number of windows inside an image, along each axis.
fn valid_sides(image: &[usize], template: &[usize]) -> Result<Vec<usize>> {
    let sides =
        image.iter().zip(template).map(|(image, template)| Some(image.checked_sub(*template)? + 1));
    let too_large = || {
        Error::shape(
            "template",
            template,
            format!("no larger than the image, {image:?}, unless `mode` is \"same\""),
        )
    };
    sides.collect::<Option<_>>().ok_or_else(too_large)
}
