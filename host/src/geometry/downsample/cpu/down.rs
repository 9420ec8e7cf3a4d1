//! Adds up the rows of a stack, column by column.

use crate::geometry::engine::Sample;
use kernels_gpu::geometry::{Sum, alpha::RGBA, downsample::Blocks};

/// The most columns whose sums are kept at once.
pub const MAX_COLUMNS: usize = 1 << 12;
/// The columns that are added up together. Each buffer has as many to spare.
pub const LANES: usize = 32;
/// The most rows that are read side by side. More would be too many for the CPU to fetch ahead.
const STREAMS: usize = 4;

/// Writes the sums of `len` columns of the `rows` of `image`, and may spoil up to [`LANES`] more.
/// Colours count times their alpha if they have one.
#[inline(always)]
pub fn add_down<T: Sample>(
    image: &[T],
    rows: &[usize],
    blocks: &Blocks,
    len: usize,
    columns: &mut [T::ShortSum],
) {
    let padded = len.next_multiple_of(LANES);
    // Nothing can be read after the array's last rows.
    let is_readable = rows[rows.len() - 1] + padded <= image.len();
    match (weighed_together(blocks), is_readable) {
        (1, true) => add_vectors::<T, 1>(image, rows, &mut columns[..padded]),
        (2, true) => add_vectors::<T, 2>(image, rows, &mut columns[..padded]),
        (RGBA, true) => add_vectors::<T, RGBA>(image, rows, &mut columns[..padded]),
        (pixel, _) => add_singly(image, rows, pixel, &mut columns[..len]),
    }
}

/// The neighbouring samples of which the last weights the others.
#[inline(always)]
pub fn weighed_together(blocks: &Blocks) -> usize {
    if blocks.alpha { blocks.input.interleaved } else { 1 }
}

#[inline(always)]
fn add_vectors<T: Sample, const PIXEL: usize>(
    image: &[T],
    rows: &[usize],
    columns: &mut [T::ShortSum],
) {
    let (columns, mut is_first) = (columns.as_chunks_mut::<LANES>().0, true);
    let (fours, rest) = rows.as_chunks::<STREAMS>();
    for &rows in fours {
        add_rows::<T, _, PIXEL>(image, rows, std::mem::take(&mut is_first), columns);
    }
    match *rest {
        [a] => add_rows::<T, _, PIXEL>(image, [a], is_first, columns),
        [a, b] => add_rows::<T, _, PIXEL>(image, [a, b], is_first, columns),
        [a, b, c] => add_rows::<T, _, PIXEL>(image, [a, b, c], is_first, columns),
        _ => {}
    }
}

/// Adds `N` rows to `columns`, which for the first rows hold nothing yet.
#[inline(always)]
fn add_rows<T: Sample, const N: usize, const PIXEL: usize>(
    image: &[T],
    rows: [usize; N],
    is_first: bool,
    columns: &mut [[T::ShortSum; LANES]],
) {
    let (len, are_last) = (columns.len(), are_last::<LANES, PIXEL>());
    let rows = rows.map(
        #[inline(always)]
        |row| &image[row..].as_chunks::<LANES>().0[..len],
    );
    for index in 0..len {
        let mut sums = if is_first { [T::ShortSum::default(); LANES] } else { columns[index] };
        for row in rows {
            let samples = row[index];
            let weights = weights::<T, LANES, PIXEL>(samples, T::from_f32(1.0), are_last);
            for lane in 0..LANES {
                sums[lane] = sums[lane] + term(samples[lane]) * term(weights[lane]);
            }
        }
        columns[index] = sums;
    }
}

#[inline(never)]
fn add_singly<T: Sample>(image: &[T], rows: &[usize], pixel: usize, columns: &mut [T::ShortSum]) {
    columns.fill(Default::default());
    for &row in rows {
        for (sums, samples) in columns.chunks_exact_mut(pixel).zip(image[row..].chunks_exact(pixel))
        {
            let last = term(samples[pixel - 1]);
            for channel in 0..pixel - 1 {
                sums[channel] = sums[channel] + term(samples[channel]) * last;
            }
            sums[pixel - 1] = sums[pixel - 1] + last;
        }
    }
}

#[inline(always)]
pub fn term<T: Sample>(sample: T) -> T::ShortSum {
    Sum::term(sample.raw())
}

/// Which of `N` samples are the last of their pixel. As constants they would split up the vectors.
#[inline(always)]
pub fn are_last<const N: usize, const PIXEL: usize>() -> [bool; N] {
    let are_last = std::array::from_fn(|index| index % PIXEL == PIXEL - 1);
    if PIXEL > 1 { std::hint::black_box(are_last) } else { are_last }
}

/// For each of the `values`, the last of its pixel, and for those that [`are_last`], `own`.
#[inline(always)]
pub fn weights<V: Copy, const N: usize, const PIXEL: usize>(
    values: [V; N],
    own: V,
    are_last: [bool; N],
) -> [V; N] {
    let mut weights = values;
    for index in 0..N {
        let last = values[index / PIXEL * PIXEL + PIXEL - 1];
        weights[index] = if are_last[index] { own } else { last };
    }
    weights
}
