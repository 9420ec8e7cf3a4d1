//! How threads fetch their neighbours within a plane.
//!
//! A thread on the rim of the tile gets an arbitrary value. That is harmless: it lies in the
//! halo, or on the image's border, where schemes do not use it.

use super::pass::QUAD;
use super::stencil::Stencil;
use super::tiling::Tiling;
use crate::block::warp::{shuffle_down, shuffle_up};
use crate::regularise::scheme::{Field, MAX_FIELDS, Stage};
use cuda_std::memory::{load_wide, store_wide};
use cuda_std::thread::{sync_threads, thread_idx_x};
use cuda_std::warp::WARP_SIZE;

/// Fills in the neighbours along the last axis, by shuffles. The whole warp makes the call.
#[inline(always)]
pub fn between_columns<const D: usize>(stencil: &mut Stencil<D>, stage: &Stage<D>) {
    let axis = D - 1;
    for field in 0..MAX_FIELDS {
        let [a, b, c, d] = stencil.here[field];
        if stage.behind[axis].has(Field(field)) {
            stencil.behind[axis][field] = [shuffle_up(d, 1), a, b, c];
        }
        if stage.ahead[axis].has(Field(field)) {
            stencil.ahead[axis][field] = [b, c, d, shuffle_down(a, 1)];
        }
    }
}

/// Fills in the neighbours along `axis`, which are `lanes` threads away, through shared memory.
///
/// # Safety
/// The whole block makes the call. `tiles` is shared memory with a padded tile for each
/// field read along `axis`, and a barrier has passed since it was last read.
#[inline(always)]
pub unsafe fn between_rows<const D: usize>(
    stencil: &mut Stencil<D>,
    stage: &Stage<D>,
    axis: usize,
    tiling: &Tiling,
    lanes: usize,
    tiles: *mut [f32; QUAD],
) {
    let fields = stage.reads_along(axis);
    let tiles = tiles.wrapping_add((WARP_SIZE + thread_idx_x()) as usize);
    for field in 0..MAX_FIELDS {
        if fields.has(Field(field)) {
            let tile = fields.rank(Field(field)) * tiling.padded_threads();
            // SAFETY: each thread writes its own quad of the field's tile.
            unsafe { store_wide(tiles.add(tile), stencil.here[field]) };
        }
    }
    sync_threads();
    for field in 0..MAX_FIELDS {
        let tile = fields.rank(Field(field)) * tiling.padded_threads();
        if stage.behind[axis].has(Field(field)) {
            // SAFETY: that quad was written before the barrier, or is spare.
            stencil.behind[axis][field] = unsafe { load_wide(tiles.sub(lanes).add(tile)) };
        }
        if stage.ahead[axis].has(Field(field)) {
            // SAFETY: that quad was written before the barrier, or is spare.
            stencil.ahead[axis][field] = unsafe { load_wide(tiles.add(lanes).add(tile)) };
        }
    }
}
