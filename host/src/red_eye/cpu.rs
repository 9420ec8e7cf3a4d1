//! A photograph on the host.

use super::photo::Photo;
use crate::{
    Element, Result,
    array::{Pixel, Source, Target},
    device::{Backend, Cpu},
    vectorised,
};
use kernels_gpu::red_eye::{
    area::Frame,
    classic::{box_round, neutral},
    colour::Colour,
    recolour::{Patch, drained},
    survey::{Probe, Tally},
};
use ndarray::ArrayView;
use std::{
    borrow::Cow,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

const PIXELS_A_TASK: usize = 1 << 16;
const PROBES_A_TASK: usize = 64;

pub struct OnCpu<'a, T: Clone> {
    pub cpu: Cpu,
    pub frame: Frame,
    pub samples: Cow<'a, [T]>,
}

impl<T: Element + Pixel> OnCpu<'_, T> {
    fn first_sample(&self, pixel: [u32; 2]) -> usize {
        self.frame.index(pixel) * self.frame.channels
    }

    fn rgb(&self, pixel: [u32; 2]) -> [T; 3] {
        std::array::from_fn(|channel| self.samples[self.first_sample(pixel) + channel])
    }

    /// Fills `out` with a copy of the photograph that `edit` has changed.
    fn edited(&self, out: Target, edit: impl FnOnce(&mut [T])) -> Result<()> {
        let cpu = self.cpu.unwatched();
        out.fill_on_cpu(&cpu, |out: &mut [T]| {
            let tasks = out.chunks_mut(PIXELS_A_TASK).zip(self.samples.chunks(PIXELS_A_TASK));
            cpu.for_each(tasks, |(out, samples)| out.copy_from_slice(samples))?;
            edit(out);
            Ok(())
        })
    }
}

/// Writes the redness of pixels of `N` channels, and says whether all of their colours are finite.
#[inline(always)]
fn redness<T: Pixel, const N: usize>(samples: &[T], out: &mut [f32]) -> bool {
    let mut is_finite = true;
    for (pixel, out) in samples.as_chunks::<N>().0.iter().zip(out) {
        let colour = Colour::of([pixel[0], pixel[1], pixel[2]]);
        *out = colour.redness_in_levels();
        is_finite &= T::IS_INTEGER || colour.is_finite();
    }
    is_finite
}

impl<T: Element + Pixel> Photo for OnCpu<'_, T> {
    fn backend(&self) -> Backend {
        Backend::Cpu(self.cpu.clone())
    }

    fn frame(&self) -> Frame {
        self.frame
    }

    fn source(&self) -> Source<'_> {
        let Frame { height, width, channels } = self.frame;
        let view = ArrayView::from_shape((height, width, channels), &self.samples[..]);
        view.expect("the samples fill the frame").into()
    }

    fn redness(&self, out: Target) -> Result<bool> {
        let (cpu, channels, is_finite) =
            (self.cpu.unwatched(), self.frame.channels, AtomicBool::new(true));
        out.fill_on_cpu(&cpu, |out| {
            let tasks =
                self.samples.chunks(PIXELS_A_TASK * channels).zip(out.chunks_mut(PIXELS_A_TASK));
            cpu.for_each(tasks, |(samples, out)| {
                let finite = vectorised!(|_| match channels {
                    3 => redness::<T, 3>(samples, out),
                    _ => redness::<T, 4>(samples, out),
                });
                is_finite.fetch_and(finite, Relaxed);
            })
        })?;
        Ok(is_finite.into_inner())
    }

    fn survey(&self, probes: &[Probe]) -> Result<Vec<Tally>> {
        let mut tallies = vec![Tally::default(); probes.len()];
        let tasks = probes.chunks(PROBES_A_TASK).zip(tallies.chunks_mut(PROBES_A_TASK));
        self.cpu.unwatched().for_each(tasks, |(probes, tallies)| {
            for (probe, tally) in probes.iter().zip(tallies) {
                *tally = probe.tally(0, 1, |pixel| Colour::of(self.rgb(pixel)));
            }
        })?;
        Ok(tallies)
    }

    fn recolour(&self, patches: &[Patch], out: Target) -> Result<()> {
        self.edited(out, |out| {
            for patch in patches {
                patch.area.for_each(0, 1, |pixel| {
                    let rgb = self.rgb(pixel);
                    let drained = drained(rgb, patch.amount(pixel, Colour::of(rgb)));
                    // Where pupils overlap, the greater amount gives the darker channels.
                    for (sample, drained) in out[self.first_sample(pixel)..].iter_mut().zip(drained)
                    {
                        if drained < *sample {
                            *sample = drained;
                        }
                    }
                });
            }
        })
    }

    fn paint_boxes(&self, indices: &Source, radius: u32, out: Target) -> Result<()> {
        let indices = indices.on_cpu::<i64>(&self.cpu)?;
        self.edited(out, |out| {
            for &index in &indices[..] {
                box_round(index as usize, radius, self.frame).for_each(0, 1, |pixel| {
                    let [_, green, blue] = self.rgb(pixel);
                    out[self.first_sample(pixel)] = neutral(green, blue);
                });
            }
        })
    }
}
