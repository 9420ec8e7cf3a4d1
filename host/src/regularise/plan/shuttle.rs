//! The state's place between passes.

use std::ops::Range;

/// Thinner slabs would spend too much on their halos.
const LEAST_SLAB_PLANES: usize = 32;

/// Where the state lies in a buffer of a little more than one copy.
///
/// A pass goes slab by slab and writes each one `shift` planes from where it read it, into room that
/// the slabs before have freed. Passes move the state down and up in turn. With one slab, these are
/// two plain copies.
#[derive(Clone, Copy, Debug)]
pub struct Shuttle {
    depth: usize,
    slab: usize,
    shift: usize,
}

impl Shuttle {
    /// Two whole copies of `depth` planes.
    pub fn whole(depth: usize) -> Self {
        Self { depth, slab: depth, shift: depth }
    }

    /// Slabs so thin that the spare room of all `fields` together is under one volume, if the depth
    /// allows. A pass reads `halo` planes beyond a slab.
    pub fn thrifty(depth: usize, fields: usize, halo: usize) -> Self {
        let slab = depth.div_ceil((depth / LEAST_SLAB_PLANES).clamp(1, fields + 1));
        Self { depth, slab, shift: depth.min(slab + halo) }
    }

    /// The planes of the buffer.
    pub fn planes(&self) -> usize {
        self.depth + self.shift
    }

    /// The planes of the thickest slab.
    pub fn slab_planes(&self) -> usize {
        self.slab
    }

    /// The number of slabs.
    pub fn slab_count(&self) -> usize {
        self.depth.div_ceil(self.slab)
    }

    /// Where in the buffer pass number `index` puts the first plane. It reads from `index + 1`'s.
    pub fn offset(&self, index: usize) -> usize {
        index % 2 * self.shift
    }

    /// The slabs with their numbers, in the order in which pass number `index` must take them.
    pub fn slabs(self, index: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let count = self.slab_count();
        (0..count).map(move |turn| {
            let number = if index.is_multiple_of(2) { turn } else { count - 1 - turn };
            (number, number * self.slab..self.depth.min((number + 1) * self.slab))
        })
    }
}
