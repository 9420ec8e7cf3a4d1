//! Resizing volumes in one pass, and images whose rows are too short for a tile of their own.
//!
//! The strips of all output slices form one list, of which a block takes a run. Its threads share
//! out the quads of those strips, to filter them along z and y, and then the output columns, to
//! filter them across from shared memory. So no width leaves threads idle.

use super::{STRIP_ROWS, Slices, Table, TableShape};
use crate::geometry::{
    Divisor, Tiles,
    quad::Quad,
    sample::{EMPTY_SUM, Sample, add_tap},
    stepped,
};
use core::array::from_fn;
use cuda_std::{
    bits::{funnel_shift_right, opaque},
    kernel,
    math::fma,
    memory::{load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
};

/// The threads in a block, and the most strips that it takes.
pub const THREADS: usize = 128;
/// The input rows whose loads are in flight together: all of a strip's, in a linear enlargement.
/// The table of taps along y is padded to a multiple.
pub const BATCH: usize = 5;
/// The taps across that are taken together. Their table is padded to a multiple.
pub const PAIR: usize = 2;
/// The strips that a thread filters across together. A block has room for a multiple.
pub const TOGETHER: usize = 4;

/// One column of a strip.
pub type Column = [f32; STRIP_ROWS];

/// Where a strip keeps `column`. The gaps put neighbouring quads in different banks.
#[inline(always)]
pub fn padded(column: u32) -> u32 {
    column + column / 8
}

/// The z axis, and how the strips are shared out.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Boxes {
    /// The taps along z.
    pub through: TableShape,
    /// The slices of an output volume, and the strips of a slice.
    pub stack: Tiles,
    /// The strips of all volumes.
    pub all_strips: u32,
    /// The strips of a block.
    pub strips: u32,
    /// The blocks across a strip.
    pub across: Divisor,
    /// The quads of input columns across a block.
    pub quads: Divisor,
    /// The output samples across a block.
    pub samples: Divisor,
    /// The samples in the whole input.
    pub len: usize,
}

/// Where a strip's input starts, and the outputs whose weights it takes.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Source {
    start: usize,
    z: u32,
    top: u32,
}

/// Where a strip's output starts, and how many of its rows exist.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Target {
    start: usize,
    rows: usize,
}

/// Resizes z, y and x, in that order.
///
/// # Safety
/// The arrays and tables match `job` and `boxes`, and there are blocks across every run of strips.
/// Input rows have at least four samples, and if `ALIGNED` a multiple.
/// A block's quads cover its reach, from a multiple of four samples on. The launch adds shared
/// memory for each strip's [`padded`] columns, and for more strips up to a multiple of [`TOGETHER`].
#[kernel(
    threads = THREADS,
    blocks = if T::IS_INTEGER { 6 } else { 5 },
    shared = THREADS * (size_of::<Source>() + size_of::<Target>()),
    each(T = [u8, f32], ALIGNED = [true]),
    each(T = [u8, u16, f32], ALIGNED = [false])
)]
pub unsafe fn boxes<T: Sample, const ALIGNED: bool>(
    input: *const T,
    output: *mut T,
    through: *const u32,
    down: *const u32,
    across: *const u32,
    job: Slices,
    boxes: Boxes,
) {
    let sources = dynamic_shared_mem::<Source>();
    let targets = sources.wrapping_add(THREADS).cast::<Target>();
    let filtered = targets.wrapping_add(THREADS).cast::<Column>();
    let (through, down) = (Table::new(through, boxes.through), Table::new(down, job.down));
    let (across, channels) = (Table::new(across, job.across), job.channels.value);
    let ([input_row, output_row], me) = (job.row_lens(), thread::thread_idx_x());
    let [run, tile] = boxes.across.divide(thread::block_idx_x());
    let (first_strip, left) = (run * boxes.strips, tile * job.tile_side);
    let (strips, right) = (
        boxes.strips.min(boxes.all_strips - first_strip),
        job.across.output.min(left + job.tile_side),
    );
    let [start, end] = job.across.reach(left, right - 1).map(|x| x * channels);
    let (start, pitch) = (start & !3, padded(4 * boxes.quads.value));
    let slice_len = job.down.input as usize * input_row as usize;

    // SAFETY: strips and columns are those of the tile, and the tables' taps lie inside the volume.
    // Every thread reaches both barriers, which part the writes to shared memory from the reads.
    unsafe {
        let tail =
            Tail::of(input.cast(), if ALIGNED || size_of::<T>() > 1 { 0 } else { boxes.len });
        let [volume, z, strip] = boxes.stack.at(first_strip + me.min(strips - 1));
        let top = strip * STRIP_ROWS as u32;
        let slice =
            volume as usize * boxes.through.input as usize + boxes.through.first(z) as usize;
        let first = slice * job.down.input as usize + job.down.first(top) as usize;
        *sources.add(me as usize) = Source { start: first * input_row as usize, z, top };
        let slice = volume as usize * boxes.through.output as usize + z as usize;
        *targets.add(me as usize) = Target {
            start: (slice * job.down.output as usize + top as usize) * output_row as usize,
            rows: if me < strips { (job.down.output - top) as usize } else { 0 },
        };
        thread::sync_threads();

        let mut index = me;
        while index < strips * boxes.quads.value {
            let [strip, quad] = boxes.quads.divide(index);
            let source = load_wide(sources.add(strip as usize));
            let own = start + 4 * quad;
            if own < end {
                // The last quad of a row overlaps the one before, rather than being short.
                let first = if ALIGNED { own } else { own.min(input_row - 4) };
                let columns = Columns::<T, ALIGNED> {
                    first: input.wrapping_add(source.start + first as usize),
                    row_len: input_row,
                    slice_len,
                    tail,
                };
                let sums = columns.filter(through.of(source.z), down.of(source.top));
                let to = filtered.add((strip * pitch + padded(4 * quad)) as usize);
                for column in 0..4 {
                    if first + column as u32 >= own {
                        store_wide(to.add(column + first as usize - own as usize), sums[column]);
                    }
                }
            }
            index = opaque(index + THREADS as u32);
        }
        thread::sync_threads();

        let mut index = me;
        while index < strips.div_ceil(TOGETHER as u32) * boxes.samples.value {
            let [group, place] = boxes.samples.divide(index);
            let (strip, sample) = (group * TOGETHER as u32, left * channels + place);
            if sample < right * channels {
                let [x, channel] = job.channels.divide(sample);
                let first = across.first(x) * channels + channel - start;
                let from = filtered.add((strip * pitch) as usize);
                let sums = filter_across::<T>(from, pitch, [first, channels], across.of(x));
                for more in 0..TOGETHER {
                    let target = load_wide(targets.add(strip as usize + more));
                    let to = output.add(sample as usize).wrapping_add(target.start);
                    write(to, output_row, target.rows as u32, sums[more]);
                }
            }
            index = opaque(index + THREADS as u32);
        }
    }
}

/// Writes up to so many `rows` of a column, which are `row_len` apart.
///
/// # Safety
/// They are in the output.
#[inline(always)]
unsafe fn write<T: Sample>(to: *mut T, row_len: u32, rows: u32, sums: Column) {
    let values = sums.map(|sum| T::truncate(fma(sum, T::SECOND_GAIN, T::BIAS)));
    let place = |row: usize| stepped(to, row as u32, row_len * size_of::<T>() as u32).cast_mut();
    // SAFETY: the caller vouches for the rows.
    unsafe {
        if opaque(rows) >= STRIP_ROWS as u32 {
            return (0..STRIP_ROWS).for_each(|row| *place(row) = values[row]);
        }
        for row in 0..STRIP_ROWS - 1 {
            if (row as u32) < rows {
                *place(row) = values[row];
            }
        }
    }
}

/// The bytes after an array's last whole word.
#[derive(Clone, Copy)]
struct Tail {
    place: *const u32,
    word: u32,
}

impl Tail {
    /// # Safety
    /// `array` has `len` bytes.
    #[inline(always)]
    unsafe fn of(array: *const u8, len: usize) -> Self {
        let place = array.wrapping_add(len & !3);
        // SAFETY: the bytes are the array's.
        let byte = |index: usize| if index < len % 4 { unsafe { *place.add(index) } } else { 0 };
        Self { place: place.cast(), word: u32::from_le_bytes(from_fn(byte)) }
    }
}

/// Four neighbouring columns of a strip's input.
struct Columns<T, const ALIGNED: bool> {
    /// The first tap of the first.
    first: *const T,
    row_len: u32,
    slice_len: usize,
    tail: Tail,
}

impl<T: Sample, const ALIGNED: bool> Columns<T, ALIGNED> {
    /// The columns of the strip, given its weights and their count along z and along y.
    ///
    /// # Safety
    /// The taps are in the input, and the weights along y have zeros to the end of their batch.
    #[inline(always)]
    unsafe fn filter(
        &self,
        through: (*const f32, u32),
        (weights, taps): (*const f32, u32),
    ) -> [Column; 4] {
        let (mut sums, mut first) = ([[EMPTY_SUM; STRIP_ROWS]; 4], 0);
        // SAFETY: rows are clamped to the taps, and the caller vouches for those.
        unsafe {
            loop {
                let weights = weights.cast::<Column>().add(first as usize);
                let rows = self.blend(from_fn(|tap| (first + tap as u32).min(taps - 1)), through);
                for tap in 0..BATCH {
                    let weights = load_wide(weights.add(tap));
                    for column in 0..4 {
                        sums[column] = from_fn(|row| {
                            add_tap::<T>(sums[column][row], weights[row], rows[tap][column])
                        });
                    }
                }
                first = opaque(first + BATCH as u32);
                if first >= taps {
                    return sums;
                }
            }
        }
    }

    /// The raw samples of the quads at these `places`.
    ///
    /// # Safety
    /// They are in the input.
    #[inline(always)]
    unsafe fn read(&self, places: [*const T; BATCH]) -> [[f32; 4]; BATCH] {
        // SAFETY: the caller vouches for the quads, and so for the words in which they start.
        unsafe {
            if ALIGNED || size_of::<T>() > 1 {
                let quad = Quad::<ALIGNED>::new(0, 1, 4);
                return from_fn(|tap| Quad::<ALIGNED>::unpack::<T>(quad.read(places[tap])));
            }
            // Two words are faster to load than four bytes.
            from_fn(|tap| {
                let low = places[tap].map_addr(|at| at & !3).cast::<u32>();
                let high = if low.add(1) < self.tail.place { *low.add(1) } else { self.tail.word };
                let word =
                    funnel_shift_right(*low, high, (places[tap].addr() as u32).wrapping_mul(8));
                Quad::<true>::unpack::<T>([word, 0, 0, 0])
            })
        }
    }

    /// These `rows`, filtered along z.
    ///
    /// # Safety
    /// The rows are in each of the `taps` slices.
    #[inline(always)]
    unsafe fn blend(
        &self,
        rows: [u32; BATCH],
        (weights, taps): (*const f32, u32),
    ) -> [[f32; 4]; BATCH] {
        let (mut sums, mut slice, mut z) = ([[EMPTY_SUM; 4]; BATCH], self.first, 0);
        // SAFETY: the caller vouches for the rows.
        unsafe {
            loop {
                let row =
                    |tap: usize| stepped(slice, rows[tap], self.row_len * size_of::<T>() as u32);
                let weight = *weights.add(z as usize) * T::FIRST_GAIN;
                let values = self.read(from_fn(row));
                for tap in 0..BATCH {
                    sums[tap] = from_fn(|i| add_tap::<T>(sums[tap][i], weight, values[tap][i]));
                }
                (slice, z) = (slice.wrapping_add(self.slice_len), opaque(z + 1));
                if z >= taps {
                    return sums;
                }
            }
        }
    }
}

/// One output column of [`TOGETHER`] strips that are `pitch` apart, from every `step`-th of their
/// columns.
///
/// # Safety
/// The strips are in shared memory, and the weights have zeros to the end of their [`PAIR`].
#[inline(always)]
unsafe fn filter_across<T: Sample>(
    strips: *const Column,
    pitch: u32,
    [first, step]: [u32; 2],
    (weights, taps): (*const f32, u32),
) -> [Column; TOGETHER] {
    let (mut sums, mut tap) = ([[EMPTY_SUM; STRIP_ROWS]; TOGETHER], 0);
    // SAFETY: the caller vouches for the taps.
    unsafe {
        loop {
            let weights: [f32; PAIR] = load_wide(weights.add(tap as usize).cast());
            for index in 0..PAIR {
                let column = padded(first + (tap + index as u32).min(taps - 1) * step);
                for strip in 0..TOGETHER {
                    let values = load_wide(strips.add((column + strip as u32 * pitch) as usize));
                    sums[strip] =
                        from_fn(|row| add_tap::<T>(sums[strip][row], weights[index], values[row]));
                }
            }
            tap = opaque(tap + PAIR as u32);
            if tap >= taps {
                return sums;
            }
        }
    }
}
