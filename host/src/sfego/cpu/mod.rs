//! One band on the CPU: the GPU's tiles and formulas, with loops that run along x.

mod integral;
mod search;
mod vote;

use super::decompose::Job;
use crate::{
    Result,
    device::{Cpu, zeroed},
};
use kernels_gpu::{
    Pixel,
    sfego::{place::Place, sum::Summable, tile::Patch},
};

pub fn all_finite<T: Pixel>(values: &[T]) -> bool {
    values.iter().fold(true, |all, value| all & value.to_f32().is_finite())
}

/// Fills `out` with the band of each plane of `image`.
pub fn bands<T: Summable>(cpu: &Cpu, job: Job, image: &[T], out: &mut [f32]) -> Result<()> {
    match job.rank {
        2 => planes(cpu, job, image, out, |cpu, image, field| {
            vote::gradients(cpu, job, image, field)
        }),
        _ => {
            let search = search::Search::new(job);
            planes(cpu, job, image, out, |cpu, volume, field| search.gradients(cpu, volume, field))
        }
    }
}

fn planes<T, const N: usize>(
    cpu: &Cpu,
    job: Job,
    image: &[T],
    out: &mut [f32],
    gradients: impl Fn(&Cpu, &[T], &mut [[f32; N]]) -> Result<()>,
) -> Result<()> {
    let (len, count) = (job.plane_len(), image.len() / job.plane_len());
    let mut field = zeroed::<f32>(len * N)?;
    let field = field.as_chunks_mut().0;
    for (index, (plane, band)) in image.chunks(len).zip(out.chunks_mut(len)).enumerate() {
        let cpu = cpu.stage(index, count);
        gradients(&cpu.stage(0, 2), plane, field)?;
        integral::integrate(&cpu.stage(1, 2), job, field, band)?;
    }
    Ok(())
}

/// Cuts each slice of an array of `sides` into strips of `rows`, each with its first z and y.
fn strips<V>(
    values: &mut [V],
    sides: [usize; 3],
    rows: usize,
) -> std::vec::IntoIter<([usize; 2], &mut [V])> {
    let slices = values.chunks_mut(sides[1] * sides[2]).enumerate();
    let strips = slices.flat_map(|(z, slice)| {
        slice
            .chunks_mut(rows * sides[2])
            .enumerate()
            .map(move |(strip, values)| ([z, strip * rows], values))
    });
    strips.collect::<Vec<_>>().into_iter()
}

/// Fills `row` with the values of `array` from the offset `start` on, and `outside` beyond it.
#[inline(always)]
fn copy_row<T: Copy, V: Copy>(
    row: &mut [V],
    (array, origin): (&[T], &Place),
    [z, y, x]: [i32; 3],
    outside: V,
    convert: impl Fn(T) -> V,
) {
    let [left, right] = origin.room[2].map(|end| (end - x).clamp(0, row.len() as i32) as usize);
    let Some(first) = origin.index([z, y, x + left as i32]) else { return row.fill(outside) };
    row[..left].fill(outside);
    row[right..].fill(outside);
    for (to, &from) in row[left..right].iter_mut().zip(&array[first..]) {
        *to = convert(from);
    }
}

/// Fills `copy` with the `patch` of `array` round a tile's origin, and `outside` beyond the array.
#[inline(always)]
fn copy_patch<T: Copy, V: Copy>(
    copy: &mut [V],
    patch: &Patch,
    array: (&[T], &Place),
    outside: V,
    convert: impl Fn(T) -> V,
) {
    let ([_, height, width], [front, top, left]) = (patch.sides, patch.margin);
    for (index, row) in (0..).zip(copy.chunks_mut(patch.strides[1] as usize)) {
        let start = [index / height - front, index % height - top, -left];
        copy_row(&mut row[..width as usize], array, start, outside, &convert);
    }
}

/// The `N` values of `values` from `start + offset` on.
#[inline(always)]
fn lanes<V, const N: usize>(values: &[V], start: usize, offset: i32) -> &[V; N] {
    let start = start.wrapping_add_signed(offset as isize);
    values.array_windows().nth(start).expect("offsets stay inside a tile's margin")
}
