//! Enlarging, which takes few taps.
//!
//! A block copies its input to shared memory. A thread then owns a few columns of the output and
//! walks down a band of rows. It filters each input row across once, and keeps the last `TAPS`
//! results in registers to filter them down.
//!
//! A volume is enlarged as an image whose rows are its slices, so no width leaves threads idle.

use super::{Slices, Table, TableShape};
use crate::block::warp::shuffle_up;
use crate::geometry::{
    Divisor, MAX_SIDE, Tiles,
    chunk::{CHUNK, finish_copies, start_copy, start_of_chunk},
    quad::write_packed,
    sample::{EMPTY_SUM, Sample, add_tap},
    stepped,
};
use core::array::from_fn;
use cuda_std::{
    bits::{byte_perm, opaque},
    kernel,
    memory::load_wide,
    shared::dynamic_shared_mem,
    thread,
    warp::WARP_SIZE,
};

/// The most warps in a block. A launch may have fewer, but at least one thread for each row of a tile
/// and one more.
pub const MAX_WARPS: usize = 6;
/// The most output rows in a tile.
pub const MAX_TILE_ROWS: usize = 64;
/// The most interleaved channels, which bounds how far taps reach along a row.
pub const MAX_CHANNELS: usize = 8;
const MAX_QUADS: usize = 2;

/// The groups of four columns that a thread owns. Where there is little else to do for each, two
/// share the cost of the loop.
const fn quads(sample_bytes: usize, taps: usize) -> usize {
    if sample_bytes == 1 && taps == 2 { MAX_QUADS } else { 1 }
}

/// The output samples that a warp stores at once. Where rows are not `aligned` to four samples, its
/// first lane only helps its second.
const fn store_samples(aligned: bool) -> u32 {
    4 * if aligned { WARP_SIZE } else { WARP_SIZE - 1 }
}

/// The output samples across a warp's part of a tile. Where rows are not `aligned` to four samples,
/// tiles start up to three samples early, and so must cover three more.
pub const fn warp_samples(sample_bytes: usize, taps: usize, aligned: bool) -> usize {
    store_samples(aligned) as usize * quads(sample_bytes, taps)
}

/// The tiles, and the shape of a block's copy of its input.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Staging {
    /// The blocks of an output slice.
    pub tiles: Tiles,
    /// The chunks of a row.
    pub chunks: Divisor,
    /// The bytes from one row to the next.
    pub pitch: u32,
    /// The samples in the whole input.
    pub samples: usize,
}

/// The taps of one output row, as a block keeps them in shared memory.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Row<const TAPS: usize> {
    weights: [f32; TAPS],
    /// The input row of the last tap.
    last: u32,
}

/// After a band's rows comes one that is never reached.
type Band<const TAPS: usize> = [Row<TAPS>; MAX_TILE_ROWS + 1];

/// Enlarges slices whose two tables both have `TAPS` taps.
///
/// # Safety
/// The arrays and tables match `job`, and there is a block for each tile of each slice. The launch
/// adds shared memory for a `copy` of any tile's input, and a chunk. If `ALIGNED`, output rows are
/// multiples of four samples.
#[kernel(
    threads = MAX_WARPS * WARP_SIZE as usize,
    blocks = if TAPS == 6 { 3 } else if T::IS_INTEGER { 5 } else { 4 },
    shared = size_of::<Band<TAPS>>(),
    arch = [80],
    each(T = [u8, u16, f32], TAPS = [2, 4, 6], ALIGNED = [false]),
    each(T = [u8, f32], TAPS = [2, 4], ALIGNED = [true])
)]
pub unsafe fn across_first<T: Sample, const TAPS: usize, const ALIGNED: bool>(
    input: *const T,
    output: *mut T,
    down: *const u32,
    across: *const u32,
    job: Slices,
    copy: Staging,
) {
    let across = Table { stride: TAPS as u32, ..Table::new(across, job.across) };
    // SAFETY: the conditions are the caller's, and `enlarge_tile` asks only for pixels of the table.
    unsafe {
        let taps = Across {
            least: |x| job.across.reach(x, 0)[0],
            of: |x| (across.first(x), load_wide::<[f32; TAPS]>(across.weights(x).cast())),
            apart: from_fn(|tap| tap as u32),
        };
        enlarge_tile::<T, TAPS, TAPS, ALIGNED>(input, output, down, &job, &copy, taps);
    }
}

/// The slices of a volume, and their tiles.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Planes {
    /// The taps along y and x.
    pub tables: [TableShape; 2],
    /// The pixels of an output row.
    pub width: Divisor,
    /// The tiles, where a slice's rows are laid end to end.
    pub copy: Staging,
}

/// Enlarges volumes whose three tables have two taps. `job` takes z as down, and its `across` has
/// only the pixels of a whole slice. A tile's copy starts at the first row that it reads.
///
/// # Safety
/// As for [`across_first`], and the tables `down` and `across` match `planes`.
#[kernel(
    threads = MAX_WARPS * WARP_SIZE as usize,
    blocks = 3,
    shared = size_of::<Band<2>>(),
    arch = [80],
    each(T = [u8, u16])
)]
pub unsafe fn slices_first<T: Sample>(
    input: *const T,
    output: *mut T,
    through: *const u32,
    down: *const u32,
    across: *const u32,
    job: Slices,
    planes: Planes,
) {
    let table = |words, axis: usize| Table { stride: 2, ..Table::new(words, planes.tables[axis]) };
    let (down, across, width) = (table(down, 0), table(across, 1), planes.tables[1].input);
    // SAFETY: the conditions are the caller's, and `enlarge_tile` asks only for pixels of a slice.
    unsafe {
        let of = |pixel| {
            let [y, x] = planes.width.divide(pixel);
            let (down_weights, across_weights): ([f32; 2], [f32; 2]) =
                (load_wide(down.weights(y).cast()), load_wide(across.weights(x).cast()));
            let weights = from_fn(|tap| down_weights[tap / 2] * across_weights[tap % 2]);
            (down.first(y) * width + across.first(x), weights)
        };
        let least = |pixel| planes.tables[0].first(planes.width.divide(pixel)[0]) * width;
        let taps = Across { least, of, apart: [0, 1, width, width + 1] };
        enlarge_tile::<T, 2, 4, false>(input, output, through, &job, &planes.copy, taps);
    }
}

/// The `N` taps of each pixel within a row.
struct Across<Least, Of, const N: usize> {
    /// For an output pixel, an input pixel before which neither it nor a later one has a tap.
    least: Least,
    /// For an output pixel, its first tap and its weights.
    of: Of,
    /// The pixels from the first tap to each.
    apart: [u32; N],
}

/// # Safety
/// As for [`across_first`].
#[inline(always)]
unsafe fn enlarge_tile<T: Sample, const TAPS: usize, const N: usize, const ALIGNED: bool>(
    input: *const T,
    output: *mut T,
    down: *const u32,
    job: &Slices,
    copy: &Staging,
    across: Across<impl Fn(u32) -> u32, impl Fn(u32) -> (u32, [f32; N]), N>,
) {
    let band = dynamic_shared_mem::<Row<TAPS>>().wrapping_add(opaque(0) as usize);
    let copied = band.wrapping_add(MAX_TILE_ROWS + 1).cast::<u8>();
    let down = Table { stride: TAPS as u32, ..Table::new(down, job.down) };
    let (size, channels, [input_row, output_row]) =
        (size_of::<T>() as u32, job.channels.value, job.row_lens());
    let quads = quads(size_of::<T>(), TAPS);
    let (columns, warp_samples) = (4 * quads, warp_samples(size_of::<T>(), TAPS, ALIGNED) as u32);
    let tile_samples = thread::block_dim_x() / WARP_SIZE * warp_samples;
    let [slice, tile_y, tile_x] = copy.tiles.mine();
    let (me, top, left) = (thread::thread_idx_x(), tile_y * job.tile_side, tile_x * tile_samples);
    let rows = job.tile_side.min(job.down.output - top);
    let [first_row, end_row] = job.down.reach(top, top + rows - 1);
    let first_x = (across.least)(job.channels.divide(left.saturating_sub(4))[0]);
    let (warp_left, lane) = (left + me / WARP_SIZE * warp_samples, me % WARP_SIZE);
    let (mine, to_quad) =
        ((warp_left + 4 * lane) as i32 - if ALIGNED { 0 } else { 4 }, store_samples(ALIGNED));
    let place = |column: usize| mine + (column / 4 * to_quad as usize + column % 4) as i32;

    // SAFETY: columns and rows are clamped to the tables, whose taps lie inside the copy. Every
    // thread reaches the barrier, which parts the writes to shared memory from the reads.
    unsafe {
        let corner =
            job.input_row(input, slice, first_row).add((first_x * channels) as usize).cast::<u8>();
        let skew = corner.addr() as u32 % CHUNK;
        let mut index = me;
        while index < (end_row - first_row) * copy.chunks.value {
            let [row, chunk] = copy.chunks.divide(index);
            let from =
                stepped(corner, row, input_row * size).wrapping_add((chunk * CHUNK) as usize);
            let to = (skew + row * copy.pitch) / CHUNK + chunk;
            start_copy(
                copied.add((to * CHUNK) as usize),
                start_of_chunk(from),
                input.add(copy.samples).cast(),
            );
            index = opaque(index + thread::block_dim_x());
        }
        let (mut starts, mut weights) = ([0; 4 * MAX_QUADS], [[0.0; N]; 4 * MAX_QUADS]);
        for column in 0..columns {
            let [x, channel] =
                job.channels.divide((place(column).max(0) as u32).min(output_row - 1));
            let (first, own) = (across.of)(x);
            starts[column] = ((first - first_x) * channels + channel) * size + skew;
            weights[column] = own.map(|weight| weight * T::FIRST_GAIN);
        }
        if me <= rows {
            let y = top + me.min(rows - 1);
            let last = if me < rows {
                down.first(y) - first_row + TAPS as u32 - 1
            } else {
                MAX_SIDE as u32
            };
            let weights = load_wide::<[f32; TAPS]>(down.weights(y).cast())
                .map(|weight| weight * T::SECOND_GAIN);
            band.add(me as usize).write(Row { weights, last });
        }
        finish_copies();
        thread::sync_threads();
        let is_idle = if ALIGNED { mine as u32 >= output_row } else { warp_left >= output_row + 3 };
        if is_idle {
            return;
        }

        // A warp's first lane only helps its second.
        let is_clear_of_ends = lane > 0 && mine >= 4 && place(columns - 1) < output_row as i32;
        let is_at_an_end = lane > 0 && !is_clear_of_ends && mine < output_row as i32 + 3;
        let mut window = [[0.0; 4 * MAX_QUADS]; TAPS];
        let mut to = job.output_row(output, slice, top).wrapping_offset(mine as isize);
        let (mut next_row, mut row) = (band, band.read());
        let mut loaded = 0;
        while row.last < MAX_SIDE as u32 {
            window = from_fn(|tap| window[(tap + 1) % TAPS]);
            for column in 0..columns {
                window[TAPS - 1][column] = (0..N).fold(EMPTY_SUM, |sum, tap| {
                    let place = loaded * copy.pitch + across.apart[tap] * channels * size;
                    let sample = *copied
                        .add(starts[column] as usize)
                        .add(opaque(place) as usize)
                        .cast::<T>();
                    add_tap::<T>(sum, weights[column][tap], sample.raw())
                });
            }
            while row.last == loaded {
                let sum = |column: usize| {
                    (0..TAPS).fold(T::BIAS, |sum, tap| {
                        add_tap::<T>(sum, row.weights[tap], window[tap][column])
                    })
                };
                let sums: [f32; 4 * MAX_QUADS] = from_fn(sum);
                let quad = |quad: usize| {
                    (
                        to.wrapping_add(quad * to_quad as usize),
                        T::pack(from_fn(|index| sums[4 * quad + index])),
                    )
                };
                let early = if ALIGNED { 0 } else { to.addr() as u32 % (4 * size) };
                let first_quad = to.map_addr(|at| at & !(4 * size as usize - 1));
                let shifted = |index: usize| {
                    (
                        first_quad.wrapping_add(index * to_quad as usize),
                        shift::<T>(quad(index).1, early),
                    )
                };
                if ALIGNED {
                    for index in 0..quads {
                        if index == 0 || (place(4 * index) as u32) < output_row {
                            write_packed(quad(index).0, quad(index).1);
                        }
                    }
                } else {
                    let mut all = [(to, [0; 4]); MAX_QUADS];
                    for index in 0..quads {
                        all[index] = shifted(index);
                    }
                    for index in 0..quads {
                        if is_clear_of_ends {
                            write_packed(all[index].0, all[index].1);
                        }
                    }
                    if is_at_an_end {
                        for index in 0..quads {
                            write_inside(
                                all[index].0,
                                all[index].1,
                                place(4 * index) - (early / size) as i32,
                                output_row,
                            );
                        }
                    }
                }
                to = to.wrapping_add(output_row as usize);
                next_row = next_row.add(1);
                row = next_row.read();
            }
            loaded += 1;
        }
    }
}

/// For four packed samples that start `early` bytes past an aligned four, that aligned four. Its
/// start comes from the lane before. Narrower stores would leave the cache many sectors to complete
/// from memory.
///
/// The whole warp must make the call.
#[inline(always)]
fn shift<T>(words: [u32; 4], early: u32) -> [u32; 4] {
    let count = size_of::<T>();
    let mut both = [0; 8];
    for word in 0..count {
        (both[word], both[count + word]) = (shuffle_up(words[word], 1), words[word]);
    }
    for step in 1..count / 2 + 1 {
        // An `if` would become an index, and move the words to local memory.
        let selector = if early & (4 * step as u32) == 0 { 0x7654 } else { 0x3210 };
        both = from_fn(|word| byte_perm(both[word.saturating_sub(step)], both[word], selector));
    }
    let selector = 0x7654 - 0x1111 * (early % 4);
    from_fn(|word| match count {
        4 => both[count + word],
        _ => byte_perm(both[count + word - 1], both[count + word], selector),
    })
}

/// Writes those of four packed samples, from `place` in a row on, that are inside the row.
///
/// # Safety
/// `to` is the address of that place, and is aligned to four samples.
#[inline(always)]
unsafe fn write_inside<T: Sample>(to: *mut T, words: [u32; 4], place: i32, row_len: u32) {
    // SAFETY: only samples inside the row are written.
    unsafe {
        if (place as u32) < row_len.saturating_sub(3) {
            return write_packed(to, words);
        }
        for index in 0..4 {
            let bits = words[index / T::PER_WORD] >> (index % T::PER_WORD * 8 * size_of::<T>());
            if ((place + index as i32) as u32) < row_len {
                *to.wrapping_add(index) = (&raw const bits).cast::<T>().read();
            }
        }
    }
}
