//! One pass over memory, and which kind suits a pair of axes.

use super::{
    ResizeFilter,
    taps::{MARGIN, Scaling},
};
use kernels_gpu::geometry::{
    Layout, MAX_SIDE,
    alpha::RGBA,
    filter::MAX_TAPS,
    resize::{MAX_FUSED_TAPS, STRIP_ROWS, across_first, down_first},
};

/// Narrower output rows would leave most of an enlarging block idle.
pub const LEAST_ENLARGED_ROW: usize = 192;
/// The most taps along z times those along y that one GPU thread should take in turn.
const MOST_BOX_TAPS: usize = 512;

/// One pass over memory.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub input: Layout,
    pub output: Layout,
    pub work: Work,
    /// Whether pixels are RGBA, and this pass over y and x weights their colours by alpha.
    pub alpha: bool,
}

/// What a pass does.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// y and x together. `through` takes one slice to one, unless [`Method::Boxes`] resizes z too.
    Slices { through: Scaling, down: Scaling, across: Scaling, method: Method },
    /// The axis of this number alone.
    Axis(usize, Scaling),
}

/// The order and the kernel of a pass over y and x.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// x and then y, for an enlargement. Both have the same even number of taps.
    AcrossFirst,
    /// y and then x, reading whole rows.
    DownFirst,
    /// y and then x, reading only the taps.
    Sparse,
    /// z, y and then x, for volumes and for narrow enlargements.
    Boxes,
}

/// A pass that makes `[outer, output, inner]` of an array of the shape `[outer, input, inner]`.
#[derive(Clone, Copy, Debug)]
pub struct AxisPass {
    pub outer: usize,
    pub scaling: Scaling,
    pub inner: usize,
    /// Whether pixels are RGBA, and are premultiplied as they are read.
    pub alpha: bool,
}

impl Work {
    /// y and x in one pass, unless there are too many taps for that, and z too where that is faster.
    /// With `alpha`, it is a pass that can weight RGBA pixels if there is any.
    pub fn fused(
        [through, down, across]: [Scaling; 3],
        channels: usize,
        alpha: bool,
    ) -> Option<Self> {
        let taps = down.taps.max(across.taps).next_multiple_of(2);
        let strip_taps = down.grouped(STRIP_ROWS).taps;
        let enlarges = [down, across].iter().all(|axis| (taps..=axis.output).contains(&axis.input));
        let fits_shared_memory = strip_taps.max(across.taps) <= MAX_FUSED_TAPS
            && (across.taps + MARGIN) * channels <= (down_first::SPAN - down_first::SLACK) / 2;
        let skips = [down, across].iter().all(|axis| axis.taps * axis.output <= axis.input);
        // Slices that shrink should do so before z multiplies them.
        let grows = down.output * across.output >= down.input * across.input;
        let takes_z = through.input != through.output
            && through.taps * strip_taps <= MOST_BOX_TAPS
            && (grows || through.output <= 2 * through.input);
        let has_quads = across.input * channels >= 4;
        let is_narrow = across.output * channels < LEAST_ENLARGED_ROW;

        let unchanged = Scaling::identity(1);
        let slices = |method| Some(Self::Slices { through: unchanged, down, across, method });
        if across.input.max(across.output) * channels > MAX_SIDE {
            None
        } else if takes_z && fits_shared_memory && has_quads {
            Some(Self::Slices { through, down, across, method: Method::Boxes })
        } else if alpha && channels == RGBA && fits_shared_memory {
            slices(Method::DownFirst)
        } else if enlarges && channels <= across_first::MAX_CHANNELS && !is_narrow {
            let (down, across) = (Scaling { taps, ..down }, Scaling { taps, ..across });
            Some(Self::Slices { through: unchanged, down, across, method: Method::AcrossFirst })
        } else if taps <= 2 && (skips || !fits_shared_memory || down.taps * across.taps == 1) {
            slices(Method::Sparse)
        } else if fits_shared_memory {
            slices(if enlarges && has_quads { Method::Boxes } else { Method::DownFirst })
        } else {
            None
        }
    }

    /// Whether this resizes `axis`, or would if its length changed.
    pub fn covers(&self, axis: usize) -> bool {
        match *self {
            Self::Slices { through, .. } => axis > 0 || through.input != through.output,
            Self::Axis(own, _) => own == axis,
        }
    }

    /// Whether each output of a pass over slices is one input.
    pub fn only_picks(&self) -> bool {
        let Self::Slices { through, down, across, .. } = self else { return false };
        [through, down, across].iter().all(|axis| axis.filter == ResizeFilter::Nearest)
    }

    /// Whether the CPU filters across before it filters down. An image takes the GPU's order, and
    /// so gets its bits.
    pub fn starts_across(&self) -> bool {
        let Self::Slices { down, method, .. } = *self else { return false };
        method == Method::AcrossFirst
            || self.covers(0) && down.input < down.output && down.taps <= MAX_TAPS
    }

    /// The layout that this makes of `input`.
    pub fn output(&self, mut input: Layout) -> Layout {
        match *self {
            Self::Slices { through, down, across, .. } => {
                let depth = input.sides[0] / through.input * through.output;
                input.sides = [depth, down.output, across.output];
            }
            Self::Axis(axis, scaling) => input.sides[axis] = scaling.output,
        }
        input
    }
}

impl Pass {
    /// The slices of the input, in all planes.
    pub fn slices(&self) -> usize {
        self.input.planes() * self.input.sides[0]
    }

    /// This pass, if it is along one axis.
    pub fn along_axis(&self) -> Option<AxisPass> {
        let Work::Axis(axis, scaling) = self.work else { return None };
        Some(AxisPass::new(&self.input, axis, scaling))
    }
}

impl AxisPass {
    pub fn new(input: &Layout, axis: usize, scaling: Scaling) -> Self {
        let inner = input.strides()[axis];
        Self { outer: input.samples() / (scaling.input * inner), scaling, inner, alpha: false }
    }

    /// The pass that only converts an array's type.
    pub fn conversion(layout: &Layout) -> Self {
        Self { outer: 1, scaling: Scaling::identity(1), inner: layout.samples(), alpha: false }
    }
}
