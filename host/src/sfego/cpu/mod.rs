//! One band on the CPU: the GPU's tiles and formulas, with loops that run along x.

#![allow(clippy::needless_range_loop, reason = "plain loops over lanes vectorise most surely")]

mod blocks;
mod integral;
mod magnitude;
mod patches;
mod search;
mod vote;

use super::decompose::Job;
use crate::{
    Element, Result,
    array::parts::boxes,
    device::{Cpu, zeroed},
};
use blocks::{Block, Region};
use kernels_gpu::{Pixel, sfego::sum::Summable};
use ndarray::{ArrayViewMut3, ArrayViewMut4};

pub fn all_finite<T: Pixel>(values: &[T]) -> bool {
    values.iter().fold(true, |all, value| all & value.to_f32().is_finite())
}

/// Fills `out` with the band of each plane of `image`.
pub fn bands<T: Summable + Element>(
    cpu: &Cpu,
    job: Job,
    image: &[T],
    out: &mut [f32],
) -> Result<()> {
    if job.rank == 2 {
        let vote = vote::Vote::new(job);
        planes(cpu, job, (image, out), &|cpu, image, region, field| {
            vote.gradients(cpu, image, region, field)
        })
    } else {
        let search = search::Search::new(job);
        planes(cpu, job, (image, out), &|cpu, volume, _, field| {
            search.gradients(cpu, volume, field)
        })
    }
}

/// Fills a field with the gradients of one region of a plane.
type Gradients<'a, T, const N: usize> =
    &'a (dyn Fn(&Cpu, &[T], Region, &mut [[f32; N]]) -> Result<()> + Sync);

/// Takes each plane of `image` through both passes.
fn planes<T: Sync, const N: usize>(
    cpu: &Cpu,
    job: Job,
    (image, out): (&[T], &mut [f32]),
    gradients: Gradients<T, N>,
) -> Result<()> {
    let (len, [depth, height, width]) = (job.plane_len(), job.sides);
    let count = image.len() / len;
    let mut out = ArrayViewMut4::from_shape([count, depth, height, width], out)
        .expect("the band has the image's shape");
    let both_passes =
        |cpu: &Cpu, field: &mut [f32], plane: usize, block: Block, band: ArrayViewMut3<f32>| {
            let field = &mut field.as_chunks_mut().0[..block.field.len()];
            gradients(&cpu.stage(0, 2), &image[plane * len..][..len], block.field, field)?;
            integral::integrate(&cpu.stage(1, 2), job, (field, block), band)
        };

    let Some(blocks) = blocks::for_one_thread_each(job, count) else {
        let mut field = zeroed(len * N)?;
        return out.outer_iter_mut().enumerate().try_for_each(|(plane, band)| {
            both_passes(&cpu.stage(plane, count), &mut field, plane, Block::whole(job), band)
        });
    };
    let tasks = out.outer_iter_mut().enumerate().flat_map(|(plane, band)| {
        let parts = boxes(band, blocks[0].band.sides).map(|(_, part)| part);
        blocks.iter().zip(parts).map(move |(&block, part)| (plane, block, part))
    });
    let most = blocks.iter().map(|block| block.field.len() * N).max().unwrap_or(0);
    let (alone, tasks) = (cpu.unwatched().alone(), tasks.collect::<Vec<_>>());
    cpu.for_each_with(
        tasks.into_iter(),
        || vec![0.0; most],
        |field, (plane, block, band)| {
            both_passes(&alone, field, plane, block, band).expect("only a watcher stops a pass");
        },
    )
}
