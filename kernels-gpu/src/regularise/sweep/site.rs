//! A thread's place in the data, and its accesses to global memory.

use super::inbox::Sink;
use super::pass::{Pass, QUAD, Strides};
use super::stencil::Cell;
use super::tiling::Tiling;
use crate::regularise::cut::Piece;
use crate::regularise::scheme::{Field, Fields, MAX_FIELDS};
use core::ops::Range;
use cuda_std::bits::opaque;
use cuda_std::memory::{prefetch, store_wide};
use cuda_std::thread::{block_idx_x, thread_idx_x};

/// The line of quads, one in each plane, that a thread works on.
pub struct Site<'a> {
    pub pass: &'a Pass,
    pub image: u32,
    pub planes: Piece,
    pub row: i32,
    pub column: i32,
    /// Whether the quad begins inside the image.
    inside: bool,
    /// Whether it also lies outside the block's halo.
    owned: bool,
}

impl<'a> Site<'a> {
    /// Neighbouring tiles get neighbouring blocks, so that they find their halos in the cache.
    #[inline(always)]
    pub fn new(pass: &'a Pass, tiling: &Tiling) -> Self {
        let [planes, rows, columns] = &pass.cuts;
        let (tile, chunk) = match tiling.marches {
            true => pass.deal.tile_abreast(block_idx_x()),
            // A patch is never cut, but saying so here makes `ptxas` spill a register.
            false => pass.deal.tile_of(block_idx_x()),
        };
        let (image, tile) = (tile / pass.deal.tiles, tile % pass.deal.tiles);
        let planes = chunk.map_or(planes.whole(), |chunk| planes.piece(chunk));
        let (rows, columns) =
            (rows.piece(tile / columns.count), columns.piece(tile % columns.count));
        let lanes = if tiling.rows > 1 { pass.block[0] } else { tiling.lanes as u32 };
        let row = rows.origin + (thread_idx_x() >> lanes.trailing_zeros()) as i32;
        let column = columns.origin + (thread_idx_x() & (lanes - 1)) as i32 * QUAD as i32;
        let inside = (row < pass.shape[1]) & (column < pass.shape[2]);
        Self {
            pass,
            image,
            planes,
            row,
            column,
            inside,
            owned: rows.owns(row) & columns.owns(column),
        }
    }

    /// Whether this thread writes its quad of `plane`.
    #[inline(always)]
    pub fn owns(&self, plane: i32) -> bool {
        self.owned & self.planes.owns(plane)
    }

    /// Whether sample `lane` of a quad that begins inside the image is inside too.
    #[inline(always)]
    pub fn covers(&self, lane: usize) -> bool {
        lane == 0 || (lane as i32) < self.pass.shape[2] - self.column
    }

    #[inline(always)]
    fn offset(&self, strides: &Strides, plane: i32) -> isize {
        let start = self.image as isize * strides.image + self.row as isize * strides.row;
        start + self.column as isize + plane as isize * strides.plane
    }

    /// Hands `sink` this thread's quads of `given` and `state`: the `late` ones from the plane before
    /// `plane`, and the others from `plane`. It skips those outside the image or the piece's halo.
    ///
    /// # Safety
    /// The pass's sources hold those fields, and `plane` lies in the piece or its halo.
    #[inline(always)]
    pub unsafe fn load(&self, sink: &mut impl Sink, plane: i32, [given, state, late]: [Fields; 3]) {
        let (pass, mut wanted) = (self.pass, self.pass.loaded.and(given));
        if plane == self.planes.origin {
            wanted = wanted.without(late);
        }
        if plane == pass.shape[0] {
            wanted = wanted.without(Fields::ALL.without(late));
        }
        if self.inside & (plane <= pass.shape[0]) {
            // SAFETY: each wanted quad begins inside the image.
            unsafe {
                self.load_from(&pass.dense, sink, plane, [given, late, wanted]);
                self.load_from(&pass.source, sink, plane, [state, late, wanted]);
            }
        }
    }

    /// The planes before `end` for which [`load`](Self::load) would take every field in aligned quads.
    #[inline(always)]
    pub fn plain_planes(&self, end: i32, state: Fields) -> Range<i32> {
        let (pass, start) = (self.pass, self.planes.origin + 1);
        let is_plain =
            self.inside & pass.dense.aligned & pass.source.aligned & (pass.loaded == state);
        start..if is_plain { end.min(pass.shape[0]) } else { start }
    }

    /// [`load`](Self::load) without its tests. It also asks the cache for `lookahead` planes on.
    ///
    /// # Safety
    /// As there, and both `plane` and that one are [plain](Self::plain_planes).
    #[inline(always)]
    pub unsafe fn load_plain(
        &self,
        sink: &mut impl Sink,
        plane: i32,
        [given, state, late]: [Fields; 3],
        lookahead: i32,
    ) {
        for field in 0..MAX_FIELDS {
            if given.and(state).has(Field(field)) {
                let strides =
                    if given.has(Field(field)) { &self.pass.dense } else { &self.pass.source };
                let offset = self.offset(strides, plane) - back(strides, late, field);
                // SAFETY: both quads lie inside the image.
                unsafe {
                    let quad = self.pass.sources[field].offset(offset);
                    sink.take_quad(Field(field), quad.cast());
                    prefetch(quad.offset(lookahead as isize * strides.plane));
                }
            }
        }
    }

    /// Loads those of the constant set `fields` that are also `wanted`.
    ///
    /// # Safety
    /// Their quads begin inside the image, and are laid out as `strides` says.
    #[inline(always)]
    unsafe fn load_from(
        &self,
        strides: &Strides,
        sink: &mut impl Sink,
        plane: i32,
        [fields, late, wanted]: [Fields; 3],
    ) {
        let offset = self.offset(strides, plane);
        let address = |field: usize| {
            self.pass.sources[field].wrapping_offset(offset - back(strides, late, field))
        };
        if strides.aligned {
            for field in 0..MAX_FIELDS {
                if fields.has(Field(field)) && wanted.has(Field(field)) {
                    // SAFETY: aligned rows hold whole quads.
                    unsafe { sink.take_quad(Field(field), address(field).cast()) };
                }
            }
        } else {
            for lane in 0..QUAD {
                if self.covers(lane) {
                    for field in 0..MAX_FIELDS {
                        if fields.has(Field(field)) && wanted.has(Field(field)) {
                            // SAFETY: the sample is inside the image.
                            unsafe {
                                sink.take_sample(Field(field), lane, address(field).add(lane))
                            };
                        }
                    }
                }
            }
        }
    }

    /// Writes the `state` fields of `cell` to `plane`, if the pass stores and this thread owns them.
    ///
    /// # Safety
    /// The pass's targets hold those fields.
    #[inline(always)]
    pub unsafe fn store_state(&self, cell: &Cell, plane: i32, state: Fields) {
        if !(self.pass.stores & self.owns(plane)) {
            return;
        }
        let offset = self.offset(&self.pass.target, plane) as u64;
        // LLVM would keep an address for each field in registers, if it saw what the planes share.
        let offset = (offset >> 32 << 32 | u64::from(opaque(offset as u32))) as isize;
        for field in 0..MAX_FIELDS {
            if state.has(Field(field)) {
                let quad = self.pass.targets[field].wrapping_offset(offset);
                // SAFETY: targets are aligned, and no other thread writes this quad.
                unsafe { store_wide(quad.cast(), cell[field]) };
            }
        }
    }

    /// Writes a quad of the result.
    ///
    /// # Safety
    /// This thread [owns](Self::owns) the quad.
    #[inline(always)]
    pub unsafe fn store_result(&self, values: [f32; QUAD], plane: i32) {
        let quad = self.pass.result.wrapping_offset(self.offset(&self.pass.dense, plane));
        if self.pass.dense.aligned {
            // SAFETY: aligned rows hold whole quads.
            unsafe { store_wide(quad.cast(), values) };
        } else {
            for lane in 0..QUAD {
                if self.covers(lane) {
                    // SAFETY: the sample is inside the image.
                    unsafe { quad.add(lane).write(values[lane]) };
                }
            }
        }
    }
}

/// How far before its plane `field` is loaded from.
#[inline(always)]
fn back(strides: &Strides, late: Fields, field: usize) -> isize {
    if late.has(Field(field)) { strides.plane } else { 0 }
}
