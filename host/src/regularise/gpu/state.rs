//! The device memory that holds a scheme's state between passes.

use super::super::plan::{Problem, Schedule, Shuttle};
use super::geometry::Geometry;
use crate::{
    DType, Result,
    array::{Source, Strided},
    device::{Buffer, Gpu},
};
use kernels_gpu::regularise::{
    scheme::{Field, Fields},
    sweep::{QUAD, Strides},
};

/// The samples in one sector of the GPU's cache. Writing part of a sector costs a read of the rest.
pub const SECTOR: usize = 8;

/// The state of all images, in padded rows.
pub struct State {
    buffer: Buffer<'static, f32>,
    fields: Fields,
    field_stride: usize,
    /// The samples before the first, chosen so that tiles meet on the edges of sectors.
    margin: usize,
    shuttle: Shuttle,
    pub strides: Strides,
    /// If the result's memory stands in for a second copy: the parity of the passes that write it.
    result_parity: Option<usize>,
}

/// The layout of a stack of the problem's images, with `planes` planes each and rows `pitch` apart.
pub fn strides(problem: &Problem, planes: usize, pitch: usize) -> Strides {
    let plane = problem.shape()[1] * pitch;
    let [image, plane, row] = [planes * plane, plane, pitch].map(|samples| samples as isize);
    Strides { image, plane, row, aligned: pitch.is_multiple_of(QUAD) }
}

impl State {
    /// Allocates the state, unless no pass stores it.
    pub fn new(gpu: &Gpu, schedule: &Schedule, geometry: &Geometry) -> Result<Self> {
        let (Schedule { problem, outline, .. }, shuttle) = (schedule, geometry.shuttle);
        let [depth, _, width] = problem.shape();
        let result_parity = Self::result_parity(schedule);
        let (strides, margin) = match result_parity {
            Some(_) => (strides(problem, depth, width), 0),
            // Rows that no tile's edge cuts are written end to end.
            None if width <= geometry.tiling.lanes * QUAD => {
                (strides(problem, shuttle.planes(), width.next_multiple_of(QUAD)), 0)
            }
            None => (
                strides(problem, shuttle.planes(), width.next_multiple_of(SECTOR)),
                geometry.column_halo % SECTOR,
            ),
        };
        let (fields, field_stride) = (outline.state, problem.images * strides.image as usize);
        let buffer = gpu.allocate(if schedule.stores() {
            margin + fields.count() * field_stride
        } else {
            0
        })?;
        Ok(Self { buffer, fields, field_stride, margin, shuttle, strides, result_parity })
    }

    /// A state that is only the iterate can alternate with the result, if each test finds it there.
    pub fn result_parity(schedule: &Schedule) -> Option<usize> {
        let Schedule { problem, outline, .. } = schedule;
        let passes = schedule.passes(schedule.first_stretch()) as usize;
        let fits = outline.state == Fields::scalar(Field::ITERATE)
            && problem.shape()[2].is_multiple_of(QUAD);
        let keeps_time = schedule.passes(problem.rule.interval).is_multiple_of(2)
            || schedule.first_stretch() == problem.iterations;
        (fits && keeps_time).then_some((passes - 1) % 2)
    }

    /// Whether any pass leaves the state in the result's memory.
    pub fn shares_result(&self) -> bool {
        self.result_parity.is_some()
    }

    /// Whether pass number `index` leaves the state in the result's memory.
    pub fn is_in_result(&self, index: usize) -> bool {
        self.result_parity == Some(index % 2)
    }

    /// Where in this buffer pass number `index` leaves `field`.
    pub fn address(&mut self, field: Field, index: usize) -> *mut f32 {
        let planes = if self.shares_result() { 0 } else { self.shuttle.offset(index) };
        let offset =
            self.fields.rank(field) * self.field_stride + planes * self.strides.plane as usize;
        self.buffer.as_mut_ptr().wrapping_add(self.margin + offset)
    }

    /// Copies the iterate out of the result's memory, so that a pass may write there.
    pub fn take_from(&mut self, result: &Buffer<f32>) -> Result<()> {
        self.buffer.as_target(&[result.len()]).assign(&result.as_source(&[result.len()]))
    }

    /// The first image's `field` after pass number `index`, which stored it.
    pub fn view(&mut self, field: Field, index: usize, shape: [usize; 3]) -> Source<'_> {
        let strided = Strided {
            address: self.address(field, index) as usize,
            dtype: DType::F32,
            shape: shape[..].into(),
            strides: [self.strides.plane, self.strides.row, 1][..].into(),
            gpu: Some(self.buffer.gpu().clone()),
        };
        // SAFETY: the description lies within the buffer, which stays borrowed.
        unsafe { Source::from_strided(strided) }
    }
}
