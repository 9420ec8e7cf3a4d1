//! Splits a resize into passes over memory. Both back ends take the same ones, so they agree.

use super::{
    Resize, ResizeFilter,
    pass::{AxisPass, Method, Pass, Work},
    taps::Scaling,
};
use crate::{
    DType, Result,
    geometry::{
        alpha::widened,
        cost::Nanos,
        engine::{Engine, Plan, Sample},
    },
};
use kernels_gpu::geometry::{
    Layout, MAX_SIDE,
    alpha::{Channels, RGBA},
};

/// How many times the memory of another pass is worth avoiding one along x, whose lines are short.
const ACROSS_PENALTY: u128 = 4;

/// A whole resize.
pub struct Passes {
    /// At least one.
    passes: Vec<Pass>,
    input: Layout,
    output: Layout,
    /// Whether colours are weighted by alpha, and the passes do not see to that.
    premultiplies: bool,
}

impl Passes {
    pub fn new(resize: &Resize, input: Layout, output: Layout, dtype: DType) -> Self {
        let alpha = resize.alpha && resize.filter != ResizeFilter::Nearest;
        let scalings = [0, 1, 2].map(|axis| {
            Scaling::new(input.sides[axis], output.sides[axis], resize.filter, resize.antialias)
        });
        let changed = |axis: usize| input.sides[axis] != output.sides[axis];
        // A tile of a fused pass has several rows.
        let is_one_row = !changed(1) && input.sides[1] == 1 && output.samples() <= MAX_SIDE;
        let fused = Work::fused(scalings, input.interleaved, alpha && !changed(0))
            .filter(|_| changed(1) || changed(2) && !is_one_row);
        let singles =
            (0..3).filter(|&axis| changed(axis) && !fused.is_some_and(|work| work.covers(axis)));
        let mut works: Vec<_> =
            singles.map(|axis| Work::Axis(axis, scalings[axis])).chain(fused).collect();
        if works.is_empty() {
            works.push(Work::Axis(0, scalings[0]));
        }
        // With the strongest reduction first, nothing in between is much larger than both ends.
        works.sort_by_key(|work| {
            let size: u128 = work.output(input).sides.iter().map(|&side| side as u128).product();
            if let Work::Axis(2, _) = work { size * ACROSS_PENALTY } else { size }
        });
        // Only a pass along one axis converts integers, so it takes the larger end.
        if dtype != DType::F32 && fused.is_some() && works.len() > 1 {
            let shrinks = output.samples() < input.samples();
            if shrinks == (output.sides[0] < input.sides[0]) {
                works.sort_by_key(|work| matches!(work, Work::Axis(..)) != shrinks);
            }
        }
        let weighs = alpha
            && input.interleaved == RGBA
            && matches!(works[..], [Work::Slices { method: Method::DownFirst, .. }]);
        let passes = works.into_iter().scan(input, |layout, work| {
            let input = std::mem::replace(layout, work.output(*layout));
            Some(Pass { input, output: *layout, work, alpha: weighs })
        });
        Self { passes: passes.collect(), input, output, premultiplies: alpha && !weighs }
    }

    fn works_in_floats<T: Sample>(&self) -> bool {
        self.premultiplies || T::IS_INTEGER && self.passes.len() > 1
    }

    /// Works in `f32` from the first step to the last, so that integers are rounded only once.
    fn apply_in_floats<E: Engine, T: Sample>(
        &self,
        engine: &E,
        image: &E::Array<'_, T>,
        out: &mut E::Array<'_, T>,
    ) -> Result<()> {
        let alpha = self.premultiplies;
        let first =
            self.passes[0].along_axis().filter(|_| !alpha || self.input.interleaved == RGBA);
        let later = &self.passes[usize::from(first.is_some())..];
        let last = later.last().and_then(Pass::along_axis).filter(|_| !alpha);
        let between = &later[..later.len() - usize::from(last.is_some())];
        let step = |index| engine.part(index, between.len() + 2);

        let mut floats = match first.or((!alpha).then(|| AxisPass::conversion(&self.input))) {
            Some(pass) => {
                let mut floats = engine.scratch(pass.outer * pass.scaling.output * pass.inner)?;
                step(0).first_axis::<T>(image, &mut floats, &AxisPass { alpha, ..pass })?;
                floats
            }
            None => widened::<E, T>(&step(0), image, &self.input)?,
        };
        for (index, pass) in between.iter().enumerate() {
            let mut next = engine.scratch::<f32>(pass.output.samples())?;
            step(1 + index).resize::<f32>(&floats, &mut next, pass)?;
            floats = next;
        }
        let engine = step(1 + between.len());
        match alpha {
            true => engine.narrow::<T>(&floats, out, Channels::of(&self.output)),
            false => engine.last_axis::<T>(
                &floats,
                out,
                &last.unwrap_or(AxisPass::conversion(&self.output)),
            ),
        }
    }
}

/// Runs `passes`, of which there is at least one, in the type of the arrays.
fn chain<E: Engine, T: Sample>(
    engine: &E,
    passes: &[Pass],
    image: &E::Array<'_, T>,
    out: &mut E::Array<'_, T>,
) -> Result<()> {
    let (pass, later) = (&passes[0], &passes[1..]);
    if later.is_empty() {
        return engine.resize::<T>(image, out, pass);
    }
    let mut between = engine.scratch::<T>(pass.output.samples())?;
    engine.part(0, 2).resize::<T>(image, &mut between, pass)?;
    chain::<E, T>(&engine.part(1, 2), later, &between, out)
}

impl Plan for Passes {
    fn nanos<T: Sample>(&self) -> Nanos {
        if !self.works_in_floats::<T>() {
            return self.passes.iter().map(|pass| pass.nanos(size_of::<T>())).sum();
        }
        // An end that is not a pass along one axis has a conversion of its own.
        let ends =
            [(self.passes[0], self.input), (self.passes[self.passes.len() - 1], self.output)];
        let converted =
            ends.iter().filter(|(pass, _)| self.premultiplies || pass.along_axis().is_none());
        let conversions = converted.map(|(_, layout)| {
            Nanos::conversion(layout.samples(), size_of::<T>() + size_of::<f32>())
        });
        let bytes = size_of::<T>().midpoint(size_of::<f32>());
        self.passes.iter().map(|pass| pass.nanos(bytes)).chain(conversions).sum()
    }

    fn apply<E: Engine, T: Sample>(
        &self,
        engine: &E,
        image: &E::Array<'_, T>,
        out: &mut E::Array<'_, T>,
    ) -> Result<()> {
        match self.works_in_floats::<T>() {
            true => self.apply_in_floats::<E, T>(engine, image, out),
            false => chain::<E, T>(engine, &self.passes, image, out),
        }
    }
}
