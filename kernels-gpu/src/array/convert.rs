//! Copies between arrays of any strides and element types.
//!
//! A block moves one tile. It reads in the source's memory order and writes in the target's, and
//! where those differ its threads exchange the elements through shared memory.

use super::{DType, read_as_f32, write_from_f32};
use crate::{block::unrolled, geometry::Divisor, with_constant};
use cuda_std::{kernel, shared::dynamic_shared_mem, thread};

/// The most axes of a tile.
pub const TILE_AXES: usize = 7;

/// The most elements that each thread of [`convert`] moves.
pub const PER_THREAD: usize = 16;

/// Elements are written so many at a time, since a test for each would cost as much as its write.
const GROUP: usize = 4;

/// A box whose places are numbered from its innermost axis outward, with a `T` for each axis.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lattice<T> {
    rank: u32,
    sides: [Divisor; TILE_AXES],
    axes: [T; TILE_AXES],
}

impl<T: Copy + Default> Lattice<T> {
    /// The box with these sides, each beside its `T`.
    pub fn new(axes: impl Iterator<Item = (usize, T)>) -> Self {
        let mut lattice = Self { rank: 0, sides: [Divisor::new(1); _], axes: [T::default(); _] };
        for (side, axis) in axes.filter(|&(side, _)| side > 1) {
            let index = lattice.rank as usize;
            (lattice.sides[index], lattice.axes[index]) = (Divisor::new(side), axis);
            lattice.rank += 1;
        }
        lattice
    }

    /// Calls `visit` with each axis of place `index`, and its coordinate. Gives whether it is inside.
    #[inline(always)]
    fn locate(&self, mut index: u32, mut visit: impl FnMut(T, u32)) -> bool {
        unrolled(
            self.rank.min(TILE_AXES as u32) as usize,
            #[inline(always)]
            |axis| {
                let [outer, along] = self.sides[axis].divide(index);
                visit(self.axes[axis], along);
                index = outer;
            },
        );
        index == 0
    }
}

/// How tiles cover one axis. The last overlaps the one before, so that all are whole.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Tiling {
    /// The bytes from one tile to the next, in the source and in the target.
    pub steps: [isize; 2],
    /// The bytes by which the last falls short of that.
    pub overlaps: [isize; 2],
    /// The last one's number.
    pub last: u32,
}

/// How a block's threads go through a tile of one array.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Route {
    /// The array's type.
    pub dtype: DType,
    /// The threads, and the move from one to the next.
    pub threads: Lattice<Place>,
    /// How many elements each of them has.
    pub count: u32,
    /// Where those lie, from its first. The rest are 0, and so repeat the first.
    pub elements: [Place; PER_THREAD],
}

/// Where an element lies in its tile, in bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Place {
    /// In the array.
    pub array: isize,
    /// In shared memory.
    pub shared: u32,
}

impl Place {
    /// The place `count` times `step` further on.
    #[inline(always)]
    pub fn moved(self, count: u32, step: Self) -> Self {
        Self {
            array: self.array + count as isize * step.array,
            shared: self.shared + count * step.shared,
        }
    }

    #[inline(always)]
    fn after(self, (array, shared): Addresses) -> Addresses {
        (array.wrapping_offset(self.array), shared.wrapping_byte_add(self.shared as usize))
    }
}

/// The addresses of an element in its array and in shared memory.
type Addresses = (*mut u8, *mut u32);

/// One thread's elements on a route.
struct Share<'a> {
    route: &'a Route,
    first: Addresses,
    is_busy: bool,
}

impl<'a> Share<'a> {
    #[inline(always)]
    fn new(route: &'a Route, corner: Addresses) -> Self {
        let mut first = Place::default();
        let is_busy = route.threads.locate(thread::thread_idx_x(), |step, along| {
            first = first.moved(along, step);
        });
        Self { route, first: first.after(corner), is_busy }
    }

    /// Reads the repeats too, since a branch between two reads would wait for memory twice.
    #[inline(always)]
    fn read(&self, read: impl Fn(Addresses) -> u32) -> [u32; PER_THREAD] {
        let mut words = [0; PER_THREAD];
        for index in 0..PER_THREAD {
            words[index] = read(self.route.elements[index].after(self.first));
        }
        words
    }

    #[inline(always)]
    fn write(&self, words: &[u32; PER_THREAD], write: impl Fn(Addresses, u32)) {
        let groups = self.route.count.div_ceil(GROUP as u32).min((PER_THREAD / GROUP) as u32);
        if self.is_busy {
            unrolled(
                groups as usize,
                #[inline(always)]
                |group| {
                    for index in group * GROUP..(group + 1) * GROUP {
                        write(self.route.elements[index].after(self.first), words[index]);
                    }
                },
            );
        }
    }
}

/// Copies `from` to `to`: bit for bit if both hold `U8`, `U16` or `F32`, and otherwise through `f32`.
///
/// # Safety
/// There is a block for each of the `tiles`, and both routes cover one, in arrays that do not
/// overlap. If `is_exchanged`, shared memory has a word for each of their places, and otherwise the
/// routes go through a tile alike.
#[kernel(threads = 256)]
pub unsafe fn convert(
    from: *const u8,
    to: *mut u8,
    tiles: Lattice<Tiling>,
    reading: Route,
    writing: Route,
    is_exchanged: bool,
) {
    let (shared, types) = (dynamic_shared_mem::<u32>(), (reading.dtype, writing.dtype));
    let mut corners = [from.cast_mut(), to];
    tiles.locate(thread::block_idx_x(), |Tiling { steps, overlaps, last }, tile| {
        for array in 0..2 {
            let overlap = if tile == last { overlaps[array] } else { 0 };
            corners[array] = corners[array].wrapping_offset(tile as isize * steps[array] - overlap);
        }
    });
    // SAFETY: the caller vouches for each place, and only one thread writes it in a block.
    unsafe {
        let reads = Share::new(&reading, (corners[0], shared));
        let mut words = match types {
            (DType::U8, DType::U8) => reads.read(|(at, _)| (*at).into()),
            (DType::U16, DType::U16) => reads.read(|(at, _)| (*at.cast::<u16>()).into()),
            (dtype, _) => with_constant!(dtype, FROM => {
                reads.read(|(at, _)| read_as_f32(at, FROM).to_bits())
            }),
        };
        let writes = Share::new(&writing, (corners[1], shared));
        if is_exchanged {
            reads.write(&words, |(_, at), word| *at = word);
            thread::sync_threads();
            words = writes.read(|(_, at)| *at);
        }
        match types {
            (DType::U8, DType::U8) => writes.write(&words, |(at, _), word| *at = word as u8),
            (DType::U16, DType::U16) => {
                writes.write(&words, |(at, _), word| *at.cast() = word as u16)
            }
            (_, dtype) => with_constant!(dtype, TO => writes.write(&words, |(at, _), word| {
                write_from_f32(at, TO, f32::from_bits(word))
            })),
        }
    }
}
