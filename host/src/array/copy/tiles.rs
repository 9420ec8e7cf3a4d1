//! Reordering and converting on a GPU: the tile, and the threads' routes through it.

use super::{
    Strided,
    walk::{MAX_AXES, Walk},
};
use crate::{
    DType, Result,
    device::{Gpu, Grid},
};
use cuda_std::warp::WARP_SIZE;
use kernels_gpu::array::{Lattice, PER_THREAD, Place, Route, TILE_AXES, Tiling, convert};

const SOURCE: usize = 0;
const TARGET: usize = 1;

/// A warp's worth of neighbours, which a tile gets in both arrays whatever that wastes.
const LEAST_RUN: u32 = WARP_SIZE;

#[derive(Clone, Copy)]
struct Axis {
    side: usize,
    /// The bytes from one element to the next, in the source and in the target.
    strides: [isize; 2],
    /// The tile's side: the whole axis, or a power of two.
    tile: u32,
}

/// A copy's axes, from the target's innermost outward.
struct Plan {
    axes: Vec<Axis>,
    /// The indices of the axes in each array's memory order.
    orders: [Vec<usize>; 2],
    types: [DType; 2],
}

/// # Safety
/// As for [`super::copy`], with both arrays on `gpu`, and `walk` is theirs.
pub unsafe fn copy(gpu: &Gpu, from: &Strided, to: &Strided, walk: &Walk) -> Result<()> {
    let mut plan = Plan::new(from, to, walk);
    plan.grow_tile();
    let tiles = Lattice::new(plan.axes.iter().map(|axis| (axis.tiles(), axis.tiling())));
    let (pitches, words) = plan.shared_layout();
    let is_exchanged = !plan.tiled(SOURCE).eq(plan.tiled(TARGET));
    let blocks: usize = plan.axes.iter().map(Axis::tiles).product();
    let grid = Grid::from(blocks).shared(if is_exchanged { words * size_of::<u32>() } else { 0 });
    let [reading, writing] = [SOURCE, TARGET].map(|array| plan.route(array, &pitches));
    let arguments = (from.address as _, to.address as _, tiles, reading, writing, is_exchanged);
    // SAFETY: the plan describes the caller's arrays, and the grid covers it.
    unsafe { gpu.launch(convert(), grid, arguments) }
}

impl Axis {
    fn tiles(&self) -> usize {
        self.side.div_ceil(self.tile as usize)
    }

    fn tiling(&self) -> Tiling {
        let [steps, overlaps] = [self.tile as usize, self.tiles() * self.tile as usize - self.side]
            .map(|elements| self.strides.map(|stride| elements as isize * stride));
        Tiling { steps, overlaps, last: self.tiles() as u32 - 1 }
    }

    fn doubled(self) -> Self {
        Self { tile: self.side.min(2 * self.tile as usize) as u32, ..self }
    }
}

impl Plan {
    fn new(from: &Strided, to: &Strided, walk: &Walk) -> Self {
        let axis = |index: usize| Axis {
            side: walk.sides[index],
            strides: [walk.from_strides[index], walk.to_strides[index]],
            tile: 1,
        };
        let mut axes: Vec<_> = (0..MAX_AXES).map(axis).filter(|axis| axis.side > 1).collect();
        let types = match from.dtype == to.dtype {
            true => [as_words(&mut axes, to.dtype.size(), from.address | to.address); 2],
            false => [from.dtype, to.dtype],
        };
        let mut orders = [SOURCE, TARGET].map(|_| Vec::from_iter(0..axes.len()));
        // An axis that repeats one element needs no neighbours.
        orders[SOURCE]
            .sort_by_key(|&axis| axes[axis].strides[SOURCE].unsigned_abs().wrapping_sub(1));
        Self { axes, orders, types }
    }

    /// The axes along which a tile extends, in the memory order of `array`.
    fn tiled(&self, array: usize) -> impl Iterator<Item = usize> {
        self.orders[array].iter().copied().filter(|&axis| self.axes[axis].tile > 1)
    }

    /// Doubles the tile for as long as the threads can hold it. Every block costs the same, so an axis
    /// whose tiles would then overlap much comes last. Of the others, short runs come first.
    fn grow_tile(&mut self) {
        let mut growing = Vec::from_iter(0..self.axes.len());
        loop {
            let runs = [SOURCE, TARGET].map(|array| self.run(array));
            let order = |&index: &usize| {
                let ended = runs.iter().filter(|&&(_, end)| end == Some(index));
                let run = ended.map(|&(run, _)| run).min().unwrap_or(u32::MAX);
                let axis = self.axes[index];
                let is_wasteful = 19 * axis.doubled().tiles() > 10 * axis.tiles();
                (run >= LEAST_RUN && is_wasteful, run)
            };
            let Some(index) = growing.iter().copied().min_by_key(order) else { return };
            let before = self.axes[index];
            self.axes[index] = before.doubled();
            if before.tiles() == 1 || !self.fits(SOURCE) || !self.fits(TARGET) {
                self.axes[index] = before;
                growing.retain(|&other| other != index);
            }
        }
    }

    /// How many elements of a tile follow each other in `array`, and the axis that ends them.
    fn run(&self, array: usize) -> (u32, Option<usize>) {
        let mut run = 1;
        let end = self.orders[array].iter().copied().find(|&axis| {
            let Axis { side, tile, .. } = self.axes[axis];
            run *= tile;
            (tile as usize) < side
        });
        (run, end)
    }

    /// Whether the threads can hold a tile of `array`.
    fn fits(&self, array: usize) -> bool {
        self.spread(array).map(|(_, _, turns)| turns).product::<u32>() <= PER_THREAD as u32
    }

    /// Each axis of a tile of `array`, with the threads along it and the turns that they take.
    fn spread(&self, array: usize) -> impl Iterator<Item = (usize, u32, u32)> {
        let mut spare = convert().threads;
        self.tiled(array).map(move |axis| {
            let tile = self.axes[axis].tile;
            let threads =
                if tile <= spare { tile } else { 1 << spare.ilog2().min(tile.trailing_zeros()) };
            spare /= threads;
            (axis, threads, tile / threads)
        })
    }

    /// The words along each axis of a tile in shared memory, and in all. It lies in the target's
    /// order, padded so that a warp of readers meets many banks.
    fn shared_layout(&self) -> ([u32; TILE_AXES], usize) {
        let turned =
            self.tiled(SOURCE).zip(self.tiled(TARGET)).find(|(read, written)| read != written);
        let (mut pitches, mut words) = ([0; TILE_AXES], 1_u32);
        for (index, axis) in self.axes.iter().enumerate() {
            if turned.is_some_and(|(read, _)| read == index) {
                let banks_each = (WARP_SIZE / axis.tile).max(1);
                words =
                    if words.is_multiple_of(WARP_SIZE) { words + banks_each } else { words | 1 };
            }
            pitches[index] = words;
            words *= axis.tile;
        }
        (pitches, words as usize)
    }

    fn route(&self, array: usize, pitches: &[u32; TILE_AXES]) -> Route {
        let step = |axis: usize| Place {
            array: self.axes[axis].strides[array],
            shared: pitches[axis] * size_of::<u32>() as u32,
        };
        let (mut elements, mut count) = ([Place::default(); PER_THREAD], 1);
        for (axis, threads, turns) in self.spread(array) {
            for index in count..count * turns as usize {
                elements[index] = elements[index - count].moved(threads, step(axis));
            }
            count *= turns as usize;
        }
        let threads = self.spread(array).map(|(axis, threads, _)| (threads as usize, step(axis)));
        Route {
            dtype: self.types[array],
            threads: Lattice::new(threads),
            count: count as u32,
            elements,
        }
    }
}

/// Redescribes elements of `size` bytes as the widest type that the kernel moves bit for bit.
/// `addresses` has the bits of both arrays' addresses.
fn as_words(axes: &mut Vec<Axis>, size: usize, addresses: usize) -> DType {
    let is_contiguous = axes.first().is_some_and(|axis| axis.strides == [size as isize; 2]);
    let bytes = if is_contiguous { size * axes.remove(0).side } else { size };
    let strides = axes.iter().flat_map(|axis| axis.strides);
    let offsets = strides.fold(addresses | bytes, |bits, stride| bits | stride as usize);
    let dtype = match offsets.trailing_zeros() {
        0 => DType::U8,
        1 => DType::U16,
        _ => DType::F32,
    };
    axes.insert(
        0,
        Axis { side: bytes / dtype.size(), strides: [dtype.size() as isize; 2], tile: 1 },
    );
    dtype
}
