//! Copies between arrays of any strides and element types.
//!
//! A block moves one tile. It reads in the source's memory order and writes in the target's, and
//! where those differ its threads exchange the elements through shared memory.

use super::{DType, read_as_f32, write_from_f32};
use crate::{block::unrolled, with_constant};
use cuda_std::{kernel, shared::dynamic_shared_mem, thread};

/// The most axes of a tile.
pub const TILE_AXES: usize = 7;

/// The most elements that each thread of [`convert`] moves.
pub const PER_THREAD: usize = 16;

/// How tiles cover the two arrays. The last on an axis overlaps the one before, so all are whole.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Tiles {
    /// How many there are along each axis.
    pub counts: [u32; TILE_AXES],
    /// Their sides.
    pub sides: [u32; TILE_AXES],
    /// Where the last starts.
    pub lasts: [usize; TILE_AXES],
    /// The strides of the source and of the target, in bytes.
    pub strides: [[isize; TILE_AXES]; 2],
}

/// How a block's threads go through a tile of one array.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Route {
    /// The array's type.
    pub dtype: DType,
    /// How many threads lie along each axis, from the innermost outward.
    pub threads: [u32; TILE_AXES],
    /// The move from one to the next.
    pub steps: [Place; TILE_AXES],
    /// How many elements each of them has.
    pub count: u32,
    /// Where those lie, from its first. The rest are 0.
    pub elements: [Place; PER_THREAD],
}

/// Where an element lies.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Place {
    /// In the array, in bytes.
    pub array: isize,
    /// In shared memory, in words.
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
}

/// Calls `visit` with each axis and the coordinate there of number `index`. Gives whether it lies
/// within `sides`.
#[inline(always)]
fn locate(mut index: u32, sides: &[u32; TILE_AXES], mut visit: impl FnMut(usize, u32)) -> bool {
    unrolled(
        TILE_AXES,
        #[inline(always)]
        |axis| {
            if index > 0 {
                let side = sides[axis].max(1);
                let (outer, along) =
                    if index < side { (0, index) } else { (index / side, index % side) };
                visit(axis, along);
                index = outer;
            }
        },
    );
    index == 0
}

impl Tiles {
    /// The byte offsets of this block's tile, in the source and in the target.
    #[inline(always)]
    fn corner(&self) -> [isize; 2] {
        let mut corner = [0; 2];
        locate(thread::block_idx_x(), &self.counts, |axis, tile| {
            let start = (tile as usize * self.sides[axis] as usize).min(self.lasts[axis]) as isize;
            corner[0] += start * self.strides[0][axis];
            corner[1] += start * self.strides[1][axis];
        });
        corner
    }
}

/// One thread's elements on a route. Those past its count repeat others.
struct Share<'a> {
    route: &'a Route,
    in_array: *mut u8,
    in_shared: *mut u32,
    count: u32,
}

impl<'a> Share<'a> {
    #[inline(always)]
    fn new(route: &'a Route, corner: *mut u8, shared: *mut u32) -> Self {
        let mut first = Place::default();
        let is_busy = locate(thread::thread_idx_x(), &route.threads, |axis, along| {
            first = first.moved(along, route.steps[axis]);
        });
        Self {
            route,
            in_array: corner.wrapping_offset(first.array),
            in_shared: shared.wrapping_add(first.shared as usize),
            count: if is_busy { route.count } else { 0 },
        }
    }

    /// The addresses of an element in the array and in shared memory.
    #[inline(always)]
    fn addresses(&self, index: usize) -> (*mut u8, *mut u32) {
        let Place { array, shared } = self.route.elements[index];
        (self.in_array.wrapping_offset(array), self.in_shared.wrapping_add(shared as usize))
    }

    /// Reads the repeats too, since a branch between two reads would wait for memory twice.
    #[inline(always)]
    fn read(&self, read: impl Fn((*mut u8, *mut u32)) -> u32) -> [u32; PER_THREAD] {
        let mut words = [0; PER_THREAD];
        for index in 0..PER_THREAD {
            words[index] = read(self.addresses(index));
        }
        words
    }

    #[inline(always)]
    fn write(&self, words: &[u32; PER_THREAD], write: impl Fn((*mut u8, *mut u32), u32)) {
        for index in 0..PER_THREAD {
            if (index as u32) < self.count {
                write(self.addresses(index), words[index]);
            }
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
    tiles: Tiles,
    reading: Route,
    writing: Route,
    is_exchanged: bool,
) {
    let (shared, types) = (dynamic_shared_mem::<u32>(), (reading.dtype, writing.dtype));
    let [from_corner, to_corner] = tiles.corner();
    // SAFETY: the caller vouches for each place, and only one thread writes it in a block.
    unsafe {
        let reads = Share::new(&reading, from.offset(from_corner).cast_mut(), shared);
        let mut words = match types {
            (DType::U8, DType::U8) => reads.read(|(at, _)| (*at).into()),
            (DType::U16, DType::U16) => reads.read(|(at, _)| (*at.cast::<u16>()).into()),
            (dtype, _) => with_constant!(dtype, FROM => {
                reads.read(|(at, _)| read_as_f32(at, FROM).to_bits())
            }),
        };
        let writes = Share::new(&writing, to.offset(to_corner), shared);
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
