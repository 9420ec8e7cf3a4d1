//! Means of whole blocks of pixels.

pub(super) mod cpu;
pub(super) mod gpu;

use super::{
    MAX_SIDE,
    cost::Nanos,
    engine::{self, Engine, Plan, Sample},
    shapes::Shapes,
};
use crate::{
    Axes, Device, Element, Error, Operation, Result,
    array::{Source, Spec, Target, Turn, region::three_axes},
    operation::Checked,
};
use derive_setters::Setters;
use kernels_gpu::geometry::{Layout, downsample::Blocks};

/// Shrinks one to three spatial axes by whole factors: each output is the mean of its block.
///
/// A side `n` becomes `ceil(n / factor)`, and a block cut short by the edge is the mean of the
/// pixels that it has. Integer results are exact.
///
/// ```
/// use oxel::{Device, Operation, geometry::Downsample, ndarray::array};
///
/// let half = Downsample::default().run(&Device::auto(), &array![1_u8, 2, 3, 4, 9])?;
/// assert_eq!(half, array![2, 4, 9].into_dyn());
/// # Ok::<(), oxel::Error>(())
/// ```
#[derive(Clone, Debug, Setters)]
#[non_exhaustive]
pub struct Downsample {
    /// The side of a block: one for all spatial axes, or one for each. The default is 2.
    #[setters(into)]
    pub factor: Vec<usize>,
    /// Whether the last channel is straight alpha, by which the colours are then weighted.
    pub alpha: bool,
    /// Which axes are channels and frames.
    pub axes: Axes,
}

impl Default for Downsample {
    fn default() -> Self {
        Self::new(2)
    }
}

impl Downsample {
    /// Shrinks every spatial axis by `factor`.
    pub fn new(factor: usize) -> Self {
        Self { factor: vec![factor], alpha: false, axes: Axes::default() }
    }

    /// The shapes for `image`, and the factor of each of its spatial axes.
    pub(super) fn shapes(&self, image: &Source) -> Result<(Shapes, Vec<usize>)> {
        let mut shapes = Shapes::of(image, self.axes, self.alpha, 1..=3)?;
        let rank = shapes.input.spatial.len();
        if self.factor.contains(&0) || ![1, rank].contains(&self.factor.len()) {
            let expected =
                format!("a whole number of at least 1, or one for each of the {rank} spatial axes");
            return Err(Error::argument("factor", format!("{:?}", self.factor), expected));
        }
        let factor: Vec<_> = self.factor.iter().copied().cycle().take(rank).collect();
        shrink(&mut shapes.output.spatial, &factor);
        Ok((shapes, factor))
    }
}

/// Turns an input's `sides` into its result's.
pub(super) fn shrink(sides: &mut [usize], factor: &[usize]) {
    sides.iter_mut().zip(factor).for_each(|(side, &factor)| *side = side.div_ceil(factor));
}

/// The blocks of `input`.
pub(super) fn blocks(input: Layout, factor: [usize; 3], alpha: bool) -> Blocks {
    let mut output = input;
    shrink(&mut output.sides, &factor);
    Blocks {
        input,
        output,
        factor: [0, 1, 2].map(|axis| factor[axis].min(input.sides[axis])),
        alpha,
    }
}

/// Whether these are 2x2 blocks, or pairs that pass for such with each pixel twice. That would round
/// floats otherwise.
fn are_fours<T: Sample>(blocks: &Blocks) -> bool {
    blocks.factor == [1, 2, 2] || T::IS_INTEGER && matches!(blocks.factor, [1, 1, 2] | [1, 2, 1])
}

/// Whether a GPU has a short cut for these blocks.
fn is_halving<T: Sample>(blocks: &Blocks) -> bool {
    are_fours::<T>(blocks)
        && !blocks.alpha
        && blocks.input.sides[1].max(blocks.input.row_len()) <= MAX_SIDE
}

impl Plan for Blocks {
    fn nanos<T: Sample>(&self) -> Nanos {
        let [inputs, outputs] = [self.input, self.output].map(|layout| layout.samples());
        let gpu = if is_halving::<T>(self) {
            0.0005 * inputs as f64
        } else {
            0.0005 * inputs as f64 + 0.002 * outputs as f64
        };
        Nanos::pass((inputs + outputs) * size_of::<T>(), cpu::nanos::<T>(self), gpu)
    }

    fn apply<E: Engine, T: Sample>(
        &self,
        engine: &E,
        image: &E::Array<'_, T>,
        out: &mut E::Array<'_, T>,
    ) -> Result<()> {
        engine.downsample::<T>(image, out, self)
    }
}

impl Operation for Downsample {
    type Output<T: Element> = T::Pixel;
    type Info = ();

    fn output(&self, image: &Source) -> Result<Spec> {
        self.shapes(image)?.0.spec(image)
    }

    fn execute(&self, device: &Device, image: Source, out: Target, _: Checked) -> Result<()> {
        let (shapes, factor) = self.shapes(&image)?;
        // The result is the smaller array to reorder. Alpha would have its channels moved anyway.
        if let Some(turn) = Turn::of(&image, &shapes.input).filter(|_| !self.alpha) {
            let factor = turn.spatial.iter().map(|&axis| factor[axis]).collect();
            let turned = Self { factor, axes: turn.axes, ..*self };
            return turned.run_into(device, turn.source(&image), turn.target(out));
        }
        let plan = blocks(shapes.layouts()[0], three_axes(&factor, 1), self.alpha);
        engine::execute(&plan, device, &shapes, image, out)
    }
}
