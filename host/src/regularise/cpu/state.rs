//! The host memory that holds a scheme's state between passes.

use super::SHAPED;
use crate::{
    Result,
    device::{Cpu, zeroed},
    regularise::plan::{Schedule, Shuttle},
};
use ndarray::{ArrayView4, ArrayViewMut4};
use std::{cell::Cell, ops::Range};

/// Threads meet after each slab, so only planes of many tiles go in slabs.
const LEAST_PLANE_FOR_SLABS: usize = 512 * 512;
/// A state of up to this many samples stays for the thread's next call.
const MOST_KEPT: usize = 2 << 20;

thread_local! {
    /// Mapping new pages would take as long as the iterations on a small image do.
    static KEPT: Cell<Vec<f32>> = const { Cell::new(Vec::new()) };
}

/// The planes that a pass reads, by plane, field, row and column, and the number of the first.
type Old<'a> = (ArrayView4<'a, f32>, usize);

/// The state of all images, by image, plane, field, row and column.
pub struct State {
    values: Vec<f32>,
    /// How many images it holds: none, if no pass stores.
    images: usize,
    /// The fields, rows and columns of a plane.
    sides: [usize; 3],
    pub shuttle: Shuttle,
    /// Whether it is too large to keep, and so has new pages.
    pub is_fresh: bool,
}

impl State {
    /// The state for images of `shape`, whose passes read `halo` planes beyond a slab.
    pub fn new(cpu: &Cpu, schedule: &Schedule, shape: [usize; 3], halo: usize) -> Result<Self> {
        let ([depth, height, width], fields) = (shape, schedule.outline.state.count());
        let shuttle = if height * width >= LEAST_PLANE_FOR_SLABS {
            Shuttle::thrifty(depth, fields, halo)
        } else {
            Shuttle::whole(depth)
        };
        let images = if schedule.stores() { schedule.problem.images } else { 0 };
        let plane_len = fields * height * width;
        let len = images * shuttle.planes() * plane_len;
        let is_fresh = len > MOST_KEPT;
        let mut values = if is_fresh { Vec::new() } else { KEPT.take() };
        if values.len() < len {
            values = zeroed(len)?;
        }
        if is_fresh {
            // A run that stores only once leaves the end of each image's room untouched.
            let is_stored_again = schedule.steps().nth(1).is_some_and(|step| step.stores);
            let (room, once) = (len / images, depth * plane_len);
            let (stride, used) =
                if is_stored_again || room <= MOST_KEPT { (len, len) } else { (room, once) };
            values.chunks_mut(stride).try_for_each(|part| cpu.map_pages(&mut part[..used]))?;
        }
        Ok(Self { values, images, sides: [fields, height, width], shuttle, is_fresh })
    }

    /// For each image, what pass number `index` reads for `slab`, and what it writes: by field, plane,
    /// row and column.
    pub fn separate(
        &mut self,
        index: usize,
        slab: &Range<usize>,
    ) -> impl Iterator<Item = (Old<'_>, ArrayViewMut4<'_, f32>)> {
        let ([fields, height, width], plane_len) = (self.sides, self.plane_len());
        let by_plane = move |len: usize| [len / plane_len, fields, height, width];
        let [from, to] = [index + 1, index].map(|index| self.shuttle.offset(index));
        let images = self.values.chunks_mut(self.shuttle.planes() * plane_len).take(self.images);
        images.map(move |image| {
            let (below, rest) = image.split_at_mut((to + slab.start) * plane_len);
            let (new, above) = rest.split_at_mut(slab.len() * plane_len);
            let (old, first) = if from < to {
                (&*below, 0)
            } else {
                (&above[from.saturating_sub(slab.end) * plane_len..], slab.end.saturating_sub(from))
            };
            let old = ArrayView4::from_shape(by_plane(old.len()), old).expect(SHAPED);
            let new = ArrayViewMut4::from_shape(by_plane(new.len()), new).expect(SHAPED);
            ((old, first), new.permuted_axes([1, 0, 2, 3]))
        })
    }

    /// The first image's planes of the field of this `rank` after pass number `index`, and then others.
    pub fn planes(&self, rank: usize, index: usize) -> impl Iterator<Item = &[f32]> {
        let [fields, height, width] = self.sides;
        let first = self.shuttle.offset(index) * fields + rank;
        self.values.chunks(height * width).skip(first).step_by(fields)
    }

    fn plane_len(&self) -> usize {
        self.sides.iter().product()
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if !self.is_fresh {
            KEPT.set(std::mem::take(&mut self.values));
        }
    }
}
