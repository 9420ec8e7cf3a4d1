//! The fewest axes that describe a copy.

use super::Strided;
use crate::{Error, Result};

/// The most axes that one copy walks.
pub const MAX_AXES: usize = 6;

/// How a copy walks its two arrays. Axes run from the innermost outward; unused ones have side 1.
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    pub sides: [usize; MAX_AXES],
    /// The source's strides, in bytes.
    pub from_strides: [isize; MAX_AXES],
    /// The target's strides, in bytes.
    pub to_strides: [isize; MAX_AXES],
    /// The product of the sides.
    pub len: usize,
}

impl Walk {
    /// Walks in the target's memory order, joining the axes that run on from each other in both arrays.
    pub fn new(from: &Strided, to: &Strided) -> Result<Self> {
        let none = [0; MAX_AXES];
        let mut walk =
            Self { sides: [1; MAX_AXES], from_strides: none, to_strides: none, len: to.len() };
        let mut used = 0_usize;
        for axis in to.memory_order().into_iter().rev().filter(|&axis| to.shape[axis] > 1) {
            let strides = [from, to].map(|array| array.strides[axis] * array.dtype.size() as isize);
            let ends = |last: usize| {
                [walk.from_strides[last], walk.to_strides[last]]
                    .map(|step| step * walk.sides[last] as isize)
            };
            if used > 0 && ends(used - 1) == strides {
                walk.sides[used - 1] *= to.shape[axis];
            } else if used < MAX_AXES {
                (walk.sides[used], [walk.from_strides[used], walk.to_strides[used]]) =
                    (to.shape[axis], strides);
                used += 1;
            } else {
                return Err(Error::shape(
                    "array",
                    &to.shape,
                    format!("contiguous, or have at most {MAX_AXES} axes"),
                ));
            }
        }
        Ok(walk)
    }

    /// The axis along which the source's elements lie closest.
    pub fn nearest_in_source(&self) -> usize {
        let longer = (0..MAX_AXES).filter(|&axis| self.sides[axis] > 1);
        longer.min_by_key(|&axis| self.from_strides[axis].unsigned_abs()).unwrap_or(0)
    }

    /// Exchanges two axes.
    pub fn swap(&mut self, one: usize, other: usize) {
        self.sides.swap(one, other);
        self.from_strides.swap(one, other);
        self.to_strides.swap(one, other);
    }

    /// The byte offsets of the element numbered `index`, in the source and in the target.
    pub fn offsets(&self, mut index: usize) -> (isize, isize) {
        let (mut from, mut to) = (0, 0);
        for axis in 0..MAX_AXES {
            let side = self.sides[axis].max(1);
            let (outer, along) =
                if index < side { (0, index) } else { (index / side, index % side) };
            from += along as isize * self.from_strides[axis];
            to += along as isize * self.to_strides[axis];
            index = outer;
        }
        (from, to)
    }
}
