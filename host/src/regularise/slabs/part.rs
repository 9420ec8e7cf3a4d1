//! What the slab engine asks of a back end: one pass over one box of an image.

use crate::{
    Result,
    regularise::plan::{Outline, Step},
};
use kernels_gpu::regularise::scheme::MAX_FIELDS;
use std::ops::Range;

/// One pass over a box of an image, of which only the planes near the box are at hand.
///
/// Each pointer is to where a field's first plane would lie, which may be outside any allocation.
pub struct Part {
    pub step: Step,
    /// The planes, rows and columns of the image.
    pub shape: [usize; 3],
    /// What the pass writes and measures. Its columns are whole quads, as far as the image goes.
    pub region: [Range<usize>; 3],
    /// How many planes beyond the region the pass may read.
    pub halo: usize,
    /// The samples from one row to the next.
    pub pitch: usize,
    /// By field. One that is read but missing here is zero.
    pub sources: [Option<*const f32>; MAX_FIELDS],
    /// The first field of the state after the pass.
    pub state: *mut f32,
    /// The samples from one field of that state to the next.
    pub field_stride: usize,
    pub result: *mut f32,
}

/// A scheme on a back end.
pub trait Parts {
    fn outline(&self) -> Outline;

    /// The most iterations in a pass.
    fn fused(&self) -> usize;

    /// Rows must lie a multiple of this many samples apart.
    fn row_multiple(&self) -> usize;

    /// Runs or queues `part`.
    ///
    /// # Safety
    /// Its pointers are to this back end's memory. Until [`finish`](Self::finish), the sources hold
    /// the region's planes and their halo, and the targets, which lie apart from those, the region's.
    unsafe fn queue(&mut self, part: &Part) -> Result<()>;

    /// Waits for the queued parts, and gives the stopping rule's sums for each that has a test.
    fn finish(&mut self) -> Result<Vec<[f64; 2]>>;
}
