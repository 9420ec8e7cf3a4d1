//! Splits a warp into runs of images that read the same input.

use super::{WarpAffine, WarpFilter, with_sampler};
use crate::{
    Result,
    geometry::{
        Affine,
        alpha::widened,
        downsample,
        engine::{Engine, Plan, Sample},
        shapes::Shapes,
    },
};
use kernels_gpu::geometry::{
    Layout,
    alpha::{Channels, premultiply},
    warp::{Frame, Map, Period, sampler::Sampler},
};
use std::collections::BTreeSet;

/// What one output image shows.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// From an output pixel to its place in the downsampled input.
    pub to_input: Affine,
    /// By how much the input is downsampled first.
    pub factor: usize,
}

/// Consecutive output images, as one step of a back end.
pub struct Run<'a> {
    pub frame: Frame,
    /// The samples of the input and of the output that come before this run's.
    pub skipped: [usize; 2],
    /// One map for all of the images, or one for each.
    pub maps: Vec<Map>,
    /// One value for each channel, exact in the arrays' type.
    pub fill: &'a [f32],
    /// What a pixel that meets only the fill shows. It differs where that is transparent.
    pub shown_fill: &'a [f32],
    pub filter: WarpFilter,
    /// The taps of the filter along each axis.
    pub taps: usize,
    /// The number of spatial axes.
    pub axes: usize,
}

/// The fill of each channel as a back end takes it, and whether that weights by alpha.
struct Fills {
    values: Vec<f32>,
    shown: Vec<f32>,
    alpha: bool,
}

impl Fills {
    fn new(values: Vec<f32>, alpha: bool) -> Self {
        let mut shown = values.clone();
        if let [colours @ .., ..=0.0] = &mut shown[..]
            && alpha
        {
            colours.fill(0.0);
        }
        Self { values, shown, alpha }
    }
}

/// A whole warp.
pub struct Warps<'a> {
    options: &'a WarpAffine,
    input: Layout,
    output: Layout,
    axes: usize,
    /// One view for all output images, or one for each.
    views: Vec<View>,
}

impl<'a> Warps<'a> {
    pub fn new(options: &'a WarpAffine, shapes: &Shapes, views: Vec<View>) -> Self {
        let [input, output] = shapes.layouts();
        Self { options, input, output, axes: shapes.input.spatial.len(), views }
    }

    fn taps(&self) -> usize {
        with_sampler!(self.options.filter, S => S::TAPS)
    }

    /// Calls `warp` with the image downsampled by each factor in use, its layout and that factor.
    fn for_each_factor<E: Engine, T: Sample>(
        &self,
        engine: &E,
        image: &E::Array<'_, T>,
        mut warp: impl FnMut(&E, &E::Array<'_, T>, Layout, usize) -> Result<()>,
    ) -> Result<()> {
        let factors: BTreeSet<_> = self.views.iter().map(|view| view.factor).collect();
        for (index, &factor) in factors.iter().enumerate() {
            let engine = engine.part(index, factors.len());
            if factor == 1 {
                warp(&engine, image, self.input, factor)?;
            } else {
                let blocks =
                    downsample::blocks(self.input, [1, factor, factor], self.options.alpha);
                let mut smaller = engine.scratch::<T>(blocks.output.samples())?;
                engine.part(0, 2).downsample::<T>(image, &mut smaller, &blocks)?;
                warp(&engine.part(1, 2), &smaller, blocks.output, factor)?;
            }
        }
        Ok(())
    }

    /// The runs of the views with this `factor`, which read `input`.
    fn runs<'b>(
        &'b self,
        factor: usize,
        input: Layout,
        fills: &'b Fills,
    ) -> impl Iterator<Item = Run<'b>> {
        let mut next = 0;
        self.views.chunk_by(|a, b| a.factor == b.factor).filter_map(move |views| {
            let first = next;
            next += views.len();
            (views[0].factor == factor).then(|| self.run(views, first, input, fills))
        })
    }

    fn run<'b>(&self, views: &[View], first: usize, input: Layout, fills: &'b Fills) -> Run<'b> {
        let images = if self.views.len() == 1 { self.output.images } else { views.len() };
        let (input_images, first_input) = if input.images == 1 { (1, 0) } else { (images, first) };
        let border = self.options.border;
        let periods = input.sides.map(|side| border.period(side as i32));
        let maps = views.iter().map(|view| {
            // Pixels are whole, so taking whole periods off the entries changes nothing but keeps
            // far positions precise.
            let rows = [0, 1, 2].map(|axis| match periods[axis] {
                Some(period) => view.to_input.rows[axis].map(|entry| entry % f64::from(period)),
                None => view.to_input.rows[axis],
            });
            Map::new(rows, self.taps())
        });
        let maps: Vec<_> = maps.collect();
        let frame = Frame {
            input: Layout { images: input_images, ..input },
            output: Layout { images, ..self.output },
            border,
            alpha: fills.alpha,
            periods: periods.map(|period| period.map_or_else(Period::default, Period::new)),
            far: !maps.iter().all(|map| map.is_near(self.output.sides)),
        };
        let skipped = [(first_input, input), (first, self.output)]
            .map(|(count, layout)| Layout { images: count, ..layout }.samples());
        Run {
            frame,
            skipped,
            maps,
            fill: &fills.values,
            shown_fill: &fills.shown,
            filter: self.options.filter,
            taps: self.taps(),
            axes: self.axes,
        }
    }
}

impl Plan for Warps<'_> {
    fn operations(&self) -> f64 {
        self.output.samples() as f64 * (8 + 2 * self.taps().pow(self.axes as u32)) as f64
    }

    fn apply<E: Engine, T: Sample>(
        &self,
        engine: &E,
        image: &E::Array<'_, T>,
        out: &mut E::Array<'_, T>,
    ) -> Result<()> {
        let fill = self.options.fill.iter().cycle().take(self.input.channels());
        let mut fill: Vec<_> = fill.map(|&fill| T::from_f32(fill).to_f32()).collect();
        let alpha = self.options.alpha && self.options.filter != WarpFilter::Nearest;
        // The back ends weight by an alpha that lies beside its colours.
        if !alpha || self.input.planar == 1 {
            let fill = Fills::new(fill, alpha);
            return self.for_each_factor::<E, T>(engine, image, |engine, image, input, factor| {
                self.runs(factor, input, &fill)
                    .try_for_each(|run| engine.warp::<T>(image, out, &run))
            });
        }
        if let [colours @ .., alpha] = &mut fill[..] {
            colours.iter_mut().for_each(|colour| *colour = premultiply(*colour, Some(*alpha)));
        }
        let fill = Fills::new(fill, false);
        let mut warped = engine.scratch::<f32>(self.output.samples())?;
        self.for_each_factor::<E, T>(&engine.part(0, 2), image, |engine, image, input, factor| {
            let wide = widened::<E, T>(&engine.part(0, 2), image, &input)?;
            self.runs(factor, input, &fill)
                .try_for_each(|run| engine.part(1, 2).warp::<f32>(&wide, &mut warped, &run))
        })?;
        engine.part(1, 2).narrow::<T>(&warped, out, Channels::of(&self.output))
    }
}
