//! The moments of a tile's windows.

use super::defaults;
use crate::Result;
use kernels_gpu::matching::{
    fourier::{Lines, Tiling},
    moments::{Line, slide},
    term::Moments,
};

/// One thread's memory for the moments of a tile.
pub struct Windows {
    along: Lines,
    across: Vec<Lines>,
    done: Vec<Moments>,
    spare: Vec<Moments>,
}

/// Every `stride`-th element of a slice.
struct Strided<'a> {
    moments: &'a mut [Moments],
    stride: usize,
}

impl Line for Strided<'_> {
    #[inline(always)]
    fn get(&self, index: usize) -> Moments {
        self.moments[index * self.stride]
    }

    #[inline(always)]
    fn set(&mut self, index: usize, moments: Moments) {
        self.moments[index * self.stride] = moments;
    }
}

impl Windows {
    pub fn new(tiling: &Tiling) -> Result<Self> {
        let (along, across) = tiling.passes(1);
        let across: Vec<_> = across.collect();
        let spare = defaults(across.first().map_or(0, Lines::results))?;
        Ok(Self { done: defaults(along.results())?, spare, along, across })
    }

    /// The moments of the windows over `values`, in row-major order.
    pub fn measure(&mut self, values: &[f32]) -> &[Moments] {
        let (mut done, mut spare) = (&mut self.done, &mut self.spare);
        pass(&self.along, |index| Moments::of(values[index].into()), done);
        for lines in &self.across {
            pass(lines, |index| done[index], spare);
            (done, spare) = (spare, done);
        }
        done
    }
}

/// Slides along all `lines` of the array that `item` reads.
fn pass(lines: &Lines, item: impl Fn(usize) -> Moments, out: &mut [Moments]) {
    let Lines { outer, windows, width, inner: stride } = *lines;
    for outer in 0..outer {
        for first in (0..windows).step_by(width) {
            for inner in 0..stride {
                let start = lines.item(outer, first, inner);
                let mut out =
                    Strided { moments: &mut out[lines.result(outer, first, inner)..], stride };
                slide::<1>(
                    width,
                    width.min(windows - first),
                    |index| item(start + index * stride),
                    &mut out,
                );
            }
        }
    }
}
