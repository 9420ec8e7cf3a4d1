//! One pass over memory, and which kind suits a pair of axes.

use super::taps::{MARGIN, Scaling};
use kernels_gpu::geometry::{
    Layout, MAX_SIDE,
    alpha::RGBA,
    resize::{MAX_FUSED_TAPS, across_first, down_first},
};

/// Narrower output rows would leave most of an enlarging block idle.
const LEAST_ENLARGED_ROW: usize = 192;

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
    /// y and x together.
    Slices { down: Scaling, across: Scaling, method: Method },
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
    /// y and x in one pass, unless there are too many taps for that. With `alpha`, it is one that
    /// can weight RGBA pixels if there is any.
    pub fn fused(down: Scaling, across: Scaling, channels: usize, alpha: bool) -> Option<Self> {
        let taps = down.taps.max(across.taps).next_multiple_of(2);
        let enlarges = [down, across].iter().all(|axis| (taps..=axis.output).contains(&axis.input));
        let fits_shared_memory = down.grouped(down_first::STRIP_ROWS).taps.max(across.taps)
            <= MAX_FUSED_TAPS
            && (across.taps + MARGIN) * channels <= (down_first::SPAN - down_first::SLACK) / 2;
        let skips = [down, across].iter().all(|axis| axis.taps * axis.output <= axis.input);
        let slices = |method| Some(Self::Slices { down, across, method });
        if across.input.max(across.output) * channels > MAX_SIDE {
            None
        } else if alpha && channels == RGBA && fits_shared_memory {
            slices(Method::DownFirst)
        } else if enlarges
            && channels <= across_first::MAX_CHANNELS
            && across.output * channels >= LEAST_ENLARGED_ROW
        {
            let (down, across) = (Scaling { taps, ..down }, Scaling { taps, ..across });
            Some(Self::Slices { down, across, method: Method::AcrossFirst })
        } else if taps <= 2 && (skips || !fits_shared_memory || down.taps * across.taps == 1) {
            slices(Method::Sparse)
        } else if fits_shared_memory {
            slices(Method::DownFirst)
        } else {
            None
        }
    }

    /// The layout that this makes of `input`.
    pub fn output(&self, mut input: Layout) -> Layout {
        match *self {
            Self::Slices { down, across, .. } => {
                input.sides[1..].copy_from_slice(&[down.output, across.output])
            }
            Self::Axis(axis, scaling) => input.sides[axis] = scaling.output,
        }
        input
    }
}

impl Pass {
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
