//! Splits a warp into runs of images that read the same input.

use super::{WarpAffine, WarpFilter, cpu, with_sampler};
use crate::{
    Result,
    geometry::{
        Affine, Border,
        cost::Nanos,
        downsample,
        engine::{Engine, Plan, Sample},
        shapes::Shapes,
    },
};
use kernels_gpu::geometry::{
    Layout,
    downsample::Blocks,
    warp::{Frame, Map, Period, sampler::Sampler},
};
use std::collections::BTreeSet;

/// Smaller slices would leave most of an image's tile empty, which only a long filter makes up for.
const LEAST_IMAGE_SIDE: usize = 64;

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
        let warps = Self { options, input, output, axes: shapes.input.spatial.len(), views };
        warps.slice_by_slice()
    }

    /// A map that keeps each slice in its place warps them as images, which takes half the taps.
    fn slice_by_slice(mut self) -> Self {
        let depth = self.input.sides[0];
        if let [
            View {
                to_input: Affine { rows: [[1.0, 0.0, 0.0, 0.0], [0.0, ..], [0.0, ..]], .. },
                ..
            },
        ] = self.views[..]
            && (self.axes, self.output.sides[0]) == (3, depth)
            && (self.taps() > 2
                || self.output.sides[1..].iter().all(|&side| side >= LEAST_IMAGE_SIDE))
        {
            self.axes = 2;
            for layout in [&mut self.input, &mut self.output] {
                *(if layout.planar > 1 { &mut layout.planar } else { &mut layout.images }) *= depth;
                layout.sides[0] = 1;
            }
        }
        self
    }

    fn taps(&self) -> usize {
        with_sampler!(self.options.filter, S => S::TAPS)
    }

    /// Whether colours are weighted by alpha.
    fn has_alpha(&self) -> bool {
        self.options.alpha && self.options.filter != WarpFilter::Nearest
    }

    /// Roughly the CPU's work, beside that of a warp that fills its output and does not shrink.
    fn work_share(&self) -> f64 {
        // A tile stages all the input under it, until that is more than picking the taps.
        let staged = |view: &View| view.to_input.rows.iter().map(|row| row[2] * row[2]).sum();
        (self.seen_share() * self.views.first().map_or(1.0, staged).clamp(1.0, 3.0)).max(0.2)
    }

    /// Roughly the share of the output that needs more than the fill.
    fn seen_share(&self) -> f64 {
        let (Border::Constant, [View { to_input, factor: 1 }]) =
            (self.options.border, &self.views[..])
        else {
            return 1.0;
        };
        let is_seen = |&probe: &usize| {
            let quarter = |axis: usize| (probe >> (2 * (2 - axis)) & 3) as f64 + 0.5;
            let point =
                [0, 1, 2].map(|axis| quarter(axis) / 4.0 * (self.output.sides[axis] - 1) as f64);
            let inside = |(at, side): (f64, usize)| (-1.0..side as f64).contains(&at);
            to_input.apply(point).into_iter().zip(self.input.sides).all(inside)
        };
        let probes = 4_usize.pow(self.axes as u32);
        (0..probes).filter(is_seen).count() as f64 / probes as f64
    }

    /// The factors by which views want the input downsampled.
    fn factors(&self) -> BTreeSet<usize> {
        self.views.iter().map(|view| view.factor).collect()
    }

    fn blocks(&self, factor: usize) -> Blocks {
        downsample::blocks(self.input, [1, factor, factor], self.options.alpha)
    }

    /// Calls `warp` with the image downsampled by each factor in use, its layout and that factor.
    fn for_each_factor<E: Engine, T: Sample>(
        &self,
        engine: &E,
        image: &E::Array<'_, T>,
        mut warp: impl FnMut(&E, &E::Array<'_, T>, Layout, usize) -> Result<()>,
    ) -> Result<()> {
        let factors = self.factors();
        for (index, &factor) in factors.iter().enumerate() {
            let engine = engine.part(index, factors.len());
            if factor == 1 {
                warp(&engine, image, self.input, factor)?;
            } else {
                let blocks = self.blocks(factor);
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
    fn nanos<T: Sample>(&self) -> Nanos {
        let (samples, channels) = (self.output.samples(), self.output.interleaved);
        let pixel =
            cpu::pixel_nanos::<T>(self.options.filter, self.axes, channels, self.has_alpha());
        let sample = 0.0012
            + 0.0002 * self.taps().pow(self.axes as u32) as f64
            + 0.0012 * (self.axes - 2) as f64;
        let bytes = 2 * samples * size_of::<T>();
        let warps = Nanos::pass(
            bytes,
            pixel * self.work_share() * (samples / channels) as f64,
            sample * samples as f64,
        );
        let factors = self.factors().into_iter().filter(|&factor| factor > 1);
        warps + factors.map(|factor| self.blocks(factor).nanos::<T>()).sum()
    }

    fn apply<E: Engine, T: Sample>(
        &self,
        engine: &E,
        image: &E::Array<'_, T>,
        out: &mut E::Array<'_, T>,
    ) -> Result<()> {
        // Slices that count as channels have the fill of their own.
        let (given, channels) = (&self.options.fill, self.input.channels());
        let fill = (0..channels).map(|channel| given[channel / (channels / given.len())]);
        let fill = fill.map(|fill| T::from_f32(fill).to_f32()).collect();
        let fill = Fills::new(fill, self.has_alpha());
        self.for_each_factor::<E, T>(engine, image, |engine, image, input, factor| {
            self.runs(factor, input, &fill).try_for_each(|run| engine.warp::<T>(image, out, &run))
        })
    }
}
