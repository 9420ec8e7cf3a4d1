//! Splits a resize into passes over memory. Both back ends take the same ones, so they agree.

use super::{
    Resize, ResizeFilter,
    taps::{MARGIN, Scaling},
};
use crate::{
    Result,
    geometry::{
        alpha::widened,
        engine::{Engine, Plan, Sample},
    },
};
use kernels_gpu::geometry::{
    Layout, MAX_SIDE,
    alpha::Channels,
    resize::{MAX_FUSED_TAPS, across_first, axis::Axis, down_first},
};

/// One pass over memory.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub input: Layout,
    pub output: Layout,
    pub work: Work,
}

/// What a pass does.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// x and then y, for an enlargement. Both have the same even number of taps.
    AcrossFirst { down: Scaling, across: Scaling },
    /// y and then x.
    DownFirst { down: Scaling, across: Scaling },
    /// The axis of this number alone.
    Axis(usize, Scaling),
}

impl Work {
    /// y and x in one pass, unless there are too many taps or channels for that.
    fn fused(down: Scaling, across: Scaling, channels: usize) -> Option<Self> {
        let taps = down.taps.max(across.taps).next_multiple_of(2);
        let enlarges = [down, across].iter().all(|axis| (taps..=axis.output).contains(&axis.input));
        if across.input.max(across.output) * channels > MAX_SIDE {
            None
        } else if enlarges && channels <= across_first::MAX_CHANNELS {
            Some(Self::AcrossFirst {
                down: Scaling { taps, ..down },
                across: Scaling { taps, ..across },
            })
        } else {
            let most_taps = down.grouped(down_first::STRIP_ROWS).taps.max(across.taps);
            let fits = most_taps <= MAX_FUSED_TAPS
                && (across.taps + MARGIN) * channels <= down_first::MAX_SPAN / 2;
            fits.then_some(Self::DownFirst { down, across })
        }
    }

    /// The sides that this leaves of `sides`.
    fn sides_after(&self, mut sides: [usize; 3]) -> [usize; 3] {
        match *self {
            Self::AcrossFirst { down, across } | Self::DownFirst { down, across } => {
                [sides[0], down.output, across.output]
            }
            Self::Axis(axis, scaling) => {
                sides[axis] = scaling.output;
                sides
            }
        }
    }
}

impl Pass {
    /// The arrays as seen along `axis`.
    pub fn along(&self, axis: usize) -> Axis {
        let (input, inner) = (self.input.sides[axis], self.input.strides()[axis]);
        Axis {
            outer: self.input.samples() / (input * inner),
            input,
            output: self.output.sides[axis],
            inner,
        }
    }
}

/// A whole resize.
pub struct Passes {
    passes: Vec<Pass>,
    input: Layout,
    output: Layout,
    alpha: bool,
}

impl Passes {
    pub fn new(resize: &Resize, input: Layout, output: Layout) -> Self {
        let scalings = [0, 1, 2].map(|axis| {
            Scaling::new(input.sides[axis], output.sides[axis], resize.filter, resize.antialias)
        });
        let changed = |axis: usize| input.sides[axis] != output.sides[axis];
        let fused = Work::fused(scalings[1], scalings[2], input.interleaved)
            .filter(|_| changed(1) || changed(2));
        let singles = (0..if fused.is_some() { 1 } else { 3 }).filter(|&axis| changed(axis));
        let mut works: Vec<_> =
            singles.map(|axis| Work::Axis(axis, scalings[axis])).chain(fused).collect();
        if works.is_empty() {
            works.push(Work::Axis(2, scalings[2]));
        }
        // With the strongest reduction first, nothing in between is larger than both ends.
        works.sort_by_key(|work| {
            work.sides_after(input.sides).iter().map(|&side| side as u128).product::<u128>()
        });
        let passes = works.into_iter().scan(input, |layout, work| {
            let input = *layout;
            layout.sides = work.sides_after(input.sides);
            Some(Pass { input, output: *layout, work })
        });
        Self {
            passes: passes.collect(),
            input,
            output,
            alpha: resize.alpha && resize.filter != ResizeFilter::Nearest,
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
    fn operations(&self) -> f64 {
        let each = self.passes.iter().map(|pass| {
            let taps = match pass.work {
                Work::AcrossFirst { down, .. }
                | Work::DownFirst { down, .. }
                | Work::Axis(_, down) => down.taps,
            };
            pass.input.samples() as f64 * 2.0 + pass.output.samples() as f64 * (4 + 3 * taps) as f64
        });
        each.sum()
    }

    fn apply<E: Engine, T: Sample>(
        &self,
        engine: &E,
        image: &E::Array<'_, T>,
        out: &mut E::Array<'_, T>,
    ) -> Result<()> {
        // Integers are rounded only once.
        if !self.alpha && (self.passes.len() == 1 || !T::IS_INTEGER) {
            return chain::<E, T>(engine, &self.passes, image, out);
        }
        let (wide, later) = match &self.passes[..] {
            // Converting in the first pass spares a strong reduction a large copy of its input.
            [first @ Pass { work: Work::Axis(axis, scaling), .. }, later @ ..] if !self.alpha => {
                let mut wide = engine.scratch::<f32>(first.output.samples())?;
                engine.part(0, 3).resize_axis::<T>(
                    image,
                    &mut wide,
                    (first.along(*axis), *scaling),
                )?;
                (wide, later)
            }
            all => (widened::<E, T>(&engine.part(0, 3), image, &self.input, self.alpha)?, all),
        };
        let mut resized = engine.scratch::<f32>(self.output.samples())?;
        chain::<E, f32>(&engine.part(1, 3), later, &wide, &mut resized)?;
        engine.part(2, 3).narrow::<T>(&resized, out, Channels::of(&self.output, self.alpha))
    }
}
