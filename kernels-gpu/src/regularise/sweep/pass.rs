//! What the host tells one launch of the GPU engine.

use super::Oversight;
use crate::regularise::cut::Cut;
use crate::regularise::scheme::{Fields, MAX_FIELDS};
use crate::regularise::stopping::Squares;
use cuda_std::bits::opaque;

/// The most iterations that a [`Tiling`](super::Tiling) may fuse.
pub const MAX_FUSED: usize = 6;

/// The samples of a row that one thread holds: 16 bytes.
pub const QUAD: usize = 4;

/// Where the samples of a stack of images lie, in samples from the first.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Strides {
    /// From one image to the next.
    pub image: isize,
    /// From one plane to the next.
    pub plane: isize,
    /// From one row to the next.
    pub row: isize,
    /// Whether every row starts on a multiple of 16 bytes and may be accessed in whole quads.
    pub aligned: bool,
}

/// Which block takes which tile. The tiles of all images are numbered in one run.
///
/// Tiles that fill whole waves of the GPU take one block each. The rest would leave it part idle,
/// so each is cut into chunks of planes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Deal {
    /// The tiles of one image.
    pub tiles: u32,
    /// How many tiles take one block each.
    pub uncut: u32,
    /// The blocks of each further tile.
    pub chunks: u32,
}

impl Deal {
    /// The first block of `image`.
    #[inline(always)]
    pub fn first_block(&self, image: u32) -> u32 {
        let tile = image * self.tiles;
        tile + tile.saturating_sub(self.uncut) * (self.chunks - 1)
    }

    /// The tile of `block`, and its chunk if the tile is cut.
    #[inline(always)]
    pub(super) fn tile_of(&self, block: u32) -> (u32, Option<u32>) {
        match block.checked_sub(self.uncut) {
            None => (block, None),
            Some(further) => (self.uncut + further / self.chunks, Some(further % self.chunks)),
        }
    }

    /// The same, with an image's blocks going chunk by chunk. Those that run together are then at the
    /// same planes, and share their halos in the cache.
    #[inline(always)]
    pub(super) fn tile_abreast(&self, block: u32) -> (u32, Option<u32>) {
        let Some(further) = block.checked_sub(self.uncut) else { return (block, None) };
        let image = self.tile_of(block).0 / self.tiles;
        let first_cut = self.uncut.max(image * self.tiles);
        let cut = (image + 1) * self.tiles - first_cut;
        let rank = further - (first_cut - self.uncut) * self.chunks;
        (first_cut + rank % cut, Some(rank / cut))
    }
}

/// Several iterations over a range of planes of every image.
///
/// A 2D image is a stack of one-row planes to a tiling that marches, and one plane to the others.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass {
    /// The planes, rows and columns of an image.
    pub shape: [i32; 3],
    /// The [shape](super::Tiling::block) of a block. It has at most the threads of the kernel's tiling.
    pub block: [u32; 2],
    /// How blocks share each of those axes.
    pub cuts: [Cut; 3],
    /// Which block takes which tile.
    pub deal: Deal,
    /// The number of iterations, from 1 to what the tiling fuses.
    pub iterations: i32,
    /// Their momenta, after those of the iterations that a march leaves idle.
    pub momenta: [f32; MAX_FUSED],
    /// The weight, for kernels that read no map.
    pub weight: f32,
    /// The given arrays and the state before the pass, by field. Never null.
    pub sources: [*const f32; MAX_FIELDS],
    /// The fields of the state that are read. The others start as zero.
    pub loaded: Fields,
    /// 1 if the iterate is read from the input, and so still has its level, and else 0.
    pub iterate_is_input: f32,
    /// The state after the pass, by field. Never null.
    pub targets: [*mut f32; MAX_FIELDS],
    /// Whether the state is written.
    pub stores: bool,
    /// The result of the last iteration.
    pub result: *mut f32,
    /// Whether the result is written.
    pub reports: bool,
    /// The layout of the given arrays and the result.
    pub dense: Strides,
    /// The layout of the state before the pass.
    pub source: Strides,
    /// The layout of the state after the pass. It must be aligned.
    pub target: Strides,
    /// Where each warp leaves the norms of the last iteration, or null.
    pub squares: *mut Squares,
    /// The stopping rule's origin, as a share of the input.
    pub input_share: f32,
    /// Each image's level, which have stopped, and any trial to hold.
    pub oversight: Oversight,
}

impl Pass {
    /// The momentum of `iteration`. An index would move the whole pass to local memory.
    #[inline(always)]
    pub(super) fn momentum(&self, iteration: i32) -> f32 {
        let of = |index: usize| f32::from_bits(opaque(self.momenta[index].to_bits()));
        let either = |even: usize| if iteration & 1 == 0 { of(even) } else { of(even + 1) };
        const { assert!(MAX_FUSED == 6) };
        if iteration < 2 {
            either(0)
        } else if iteration < 4 {
            either(2)
        } else {
            either(4)
        }
    }
}
