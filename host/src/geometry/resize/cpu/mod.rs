mod bands;
mod lines;
mod nearest;

use super::{
    ResizeFilter::Nearest,
    pass::{AxisPass, Method, Pass, Work},
};
use crate::{Result, device::Cpu, geometry::engine::Sample, vectorised};
use kernels_gpu::geometry::{
    alpha::RGBA,
    resize::axis::long_sums,
    sample::{EMPTY_SUM, add_tap},
};
use lines::{LANES, load};

/// The multiply-adds in a task of a pass along one axis.
const TAPS_A_TASK: usize = 1 << 17;

pub fn resize<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [T], pass: &Pass) -> Result<()> {
    match pass.work {
        Work::Slices { down, across, .. } if [down.filter, across.filter] == [Nearest; 2] => {
            nearest::resize(cpu, image, out, pass, [down.grouped(1), across.grouped(1)])
        }
        Work::Slices { down, across, method } => {
            bands::resize(cpu, image, out, pass, [down, across], method == Method::AcrossFirst)
        }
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
    let (AxisPass { scaling, inner, .. }, taps) = (*pass, pass.scaling.table()?);
    let len = TAPS_A_TASK.div_ceil(taps.count).next_multiple_of(LANES);
    cpu.for_each(out.chunks_mut(len).enumerate(), |(task, out)| {
        let (mut line, mut start, mut rest) = (task * len / inner, task * len % inner, out);
        vectorised!(|_| while !rest.is_empty() {
            let (first, weights) = taps.of(line % scaling.output);
            let from = &image[(line / scaling.output * scaling.input + first) * inner + start..];
            let count = (inner - start).min(rest.len());
            let out;
            (out, rest) = std::mem::take(&mut rest).split_at_mut(count);
            let (vectors, out) = out.as_chunks_mut::<LANES>();
            let (pixels, samples) = out.as_chunks_mut::<RGBA>();
            sum_columns(from, pass, weights, vectors);
            sum_columns(&from[vectors.len() * LANES..], pass, weights, pixels);
            sum_columns(
                &from[count - samples.len()..],
                pass,
                weights,
                samples.as_chunks_mut::<1>().0,
            );
            (line, start) = (line + 1, 0);
        });
    })
}

/// Fills `out` with the weighted sums of the lines that start at `from`.
#[inline(always)]
fn sum_columns<I: Sample, O: Sample, const N: usize>(
    from: &[I],
    pass: &AxisPass,
    weights: &[f32],
    out: &mut [[O; N]],
) {
    for (index, out) in out.iter_mut().enumerate() {
        let sums = long_sums::<N>(
            weights.len() as u32,
            #[inline(always)]
            |taps| {
                let mut sums = [EMPTY_SUM; N];
                for tap in taps.start as usize..taps.end as usize {
                    let values = load::<I, N>(&from[tap * pass.inner + index * N..], pass.alpha);
                    for lane in 0..N {
                        sums[lane] = add_tap::<I>(sums[lane], weights[tap], values[lane]);
                    }
                }
                sums
            },
        );
        out.iter_mut().zip(sums).for_each(|(out, sum)| *out = O::from_f32(sum));
    }
}
