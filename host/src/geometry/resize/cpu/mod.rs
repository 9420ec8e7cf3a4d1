mod bands;
mod lines;

use super::{
    plan::{Pass, Work},
    taps::Scaling,
};
use crate::{Result, device::Cpu, geometry::engine::Sample, vectorised};
use kernels_gpu::geometry::resize::axis::{Axis, long_sums};
use lines::LANES;

/// The multiply-adds in a task of a pass along one axis.
const TAPS_A_TASK: usize = 1 << 17;

pub fn resize<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [T], pass: &Pass) -> Result<()> {
    match pass.work {
        Work::AcrossFirst { down, across } => {
            bands::resize(cpu, image, out, pass, [down, across], true)
        }
        Work::DownFirst { down, across } => {
            bands::resize(cpu, image, out, pass, [down, across], false)
        }
        Work::Axis(axis, scaling) => resize_axis(cpu, image, out, (pass.along(axis), scaling)),
    }
}

pub fn resize_axis<I: Sample, O: Sample>(
    cpu: &Cpu,
    image: &[I],
    out: &mut [O],
    (axis, scaling): (Axis, Scaling),
) -> Result<()> {
    let taps = scaling.table()?;
    let len = TAPS_A_TASK.div_ceil(taps.count).next_multiple_of(LANES);
    cpu.for_each(out.chunks_mut(len).enumerate(), |(task, out)| {
        let mut done = 0;
        while done < out.len() {
            let (line, inner) =
                ((task * len + done) / axis.inner, (task * len + done) % axis.inner);
            let (first, weights) = taps.of(line % axis.output);
            let from = &image[(line / axis.output * axis.input + first) * axis.inner + inner..];
            let run = (axis.inner - inner).min(out.len() - done);
            let (vectors, rest) = out[done..][..run].as_chunks_mut::<LANES>();
            vectorised!(|_| {
                sum_columns(from, axis.inner, weights, vectors);
                sum_columns(
                    &from[vectors.len() * LANES..],
                    axis.inner,
                    weights,
                    rest.as_chunks_mut::<1>().0,
                );
            });
            done += run;
        }
    })
}

/// Fills `out` with the weighted sums of the lines of `from`, which are `stride` apart.
#[inline(always)]
fn sum_columns<I: Sample, O: Sample, const N: usize>(
    from: &[I],
    stride: usize,
    weights: &[f32],
    out: &mut [[O; N]],
) {
    for (index, out) in out.iter_mut().enumerate() {
        let sums = long_sums::<N>(
            weights.len(),
            #[inline(always)]
            |tap| {
                let samples = &from[tap * stride + index * N..][..N];
                (weights[tap], std::array::from_fn(|lane| samples[lane].to_f32()))
            },
        );
        out.iter_mut().zip(sums).for_each(|(out, sum)| *out = O::from_f32(sum as f32));
    }
}
