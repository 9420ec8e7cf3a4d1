mod across;
mod bands;
mod blend;
mod nearest;

use super::pass::{AxisPass, Pass, Work};
use crate::{
    Result,
    device::Cpu,
    geometry::{alpha::vectors::load, engine::Sample},
    vectorised,
};
use blend::LANES;
use cuda_std::math::fma;
use kernels_gpu::geometry::{alpha::RGBA, resize::axis::long_sums, sample::EMPTY_SUM};
use std::ops::Range;

/// The multiply-adds in a task of a pass along one axis, where a vector's count as one.
const TAPS_A_TASK: usize = 1 << 13;
/// The columns that are summed together, which take at least a cache line.
const RUN: usize = 4 * LANES;

pub fn resize<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [T], pass: &Pass) -> Result<()> {
    match pass.work {
        Work::Slices { through, down, across, .. } => match pass.work.only_picks() {
            true => nearest::resize(cpu, image, out, pass, [through, down, across]),
            false => bands::resize(cpu, image, out, pass, [through, down, across]),
        },
        Work::Axis(axis, scaling) => {
            resize_axis(cpu, image, out, &AxisPass::new(&pass.input, axis, scaling))
        }
    }
}

pub fn resize_axis<I: Sample, O: Sample>(
    cpu: &Cpu,
    image: &[I],
    out: &mut [O],
    pass: &AxisPass,
) -> Result<()> {
    let (AxisPass { scaling, inner, .. }, taps) = (*pass, pass.scaling.table(cpu)?);
    let len = (TAPS_A_TASK * inner.min(RUN))
        .div_ceil(taps.count)
        .next_multiple_of(if inner < RUN { RGBA } else { RUN });
    cpu.for_each(out.chunks_mut(len).enumerate(), |(task, out)| {
        let (mut line, mut start, mut rest) = (task * len / inner, task * len % inner, out);
        vectorised!(|_| while !rest.is_empty() {
            let (first, weights) = taps.of(line % scaling.output);
            let from = &image[(line / scaling.output * scaling.input + first) * inner + start..];
            let count = (inner - start).min(rest.len());
            let out;
            (out, rest) = std::mem::take(&mut rest).split_at_mut(count);
            let (from, out) = sum_columns::<I, O, RUN>(from, pass, weights, out);
            let (from, out) = sum_columns::<I, O, LANES>(from, pass, weights, out);
            let (from, out) = sum_columns::<I, O, RGBA>(from, pass, weights, out);
            sum_columns::<I, O, 1>(from, pass, weights, out);
            (line, start) = (line + 1, 0);
        });
    })
}

/// Fills `out`, `N` samples at a time, with the weighted sums of the lines that start at `from`.
/// Returns what is left of both.
#[inline(always)]
fn sum_columns<'a, 'b, I: Sample, O: Sample, const N: usize>(
    from: &'a [I],
    pass: &AxisPass,
    weights: &[f32],
    out: &'b mut [O],
) -> (&'a [I], &'b mut [O]) {
    let (runs, rest) = out.as_chunks_mut::<N>();
    for (index, out) in runs.iter_mut().enumerate() {
        let sums = long_sums::<N>(
            weights.len() as u32,
            #[inline(always)]
            |taps| match pass.alpha {
                true => sum_taps::<I, N, true>(&from[index * N..], pass.inner, weights, taps),
                false => sum_taps::<I, N, false>(&from[index * N..], pass.inner, weights, taps),
            },
        );
        out.iter_mut().zip(sums).for_each(|(out, sum)| *out = O::from_f32(sum));
    }
    (&from[runs.len() * N..], rest)
}

/// The weighted sums of `N` columns over some `taps`, which are `stride` apart.
#[inline(always)]
fn sum_taps<T: Sample, const N: usize, const ALPHA: bool>(
    from: &[T],
    stride: usize,
    weights: &[f32],
    taps: Range<u32>,
) -> [f32; N] {
    let mut sums = [EMPTY_SUM; N];
    for tap in taps.start as usize..taps.end as usize {
        // A branch keeps this test out of the chain of sums.
        if weights[tap] != 0.0 {
            let values = load::<T, N>(&from[tap * stride..], ALPHA);
            for lane in 0..N {
                sums[lane] = fma(weights[tap], values[lane], sums[lane]);
            }
        }
    }
    sums
}
