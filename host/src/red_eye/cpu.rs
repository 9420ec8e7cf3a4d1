//! A photograph on the host.

use super::{census::Rectangle, photo::Photo};
use crate::{
    Element, Result,
    array::{Pixel, Source, Target},
    device::{Backend, Cpu, zeroed},
    vectorised,
};
use kernels_gpu::red_eye::{
    area::Frame,
    census::{CELL, cell, marks},
    classic::{box_round, neutral},
    colour::Colour,
    recolour::{Patch, drained},
    survey::{Probe, Tally},
};
use ndarray::ArrayView;
use std::borrow::Cow;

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
            // Long runs, because threads that meet in a new huge page would all clear it.
            let run = PIXELS_A_TASK.max(out.len().div_ceil(cpu.threads()));
            let tasks = out.chunks_mut(run).zip(self.samples.chunks(run));
            cpu.for_each(tasks, |(out, samples)| out.copy_from_slice(samples))?;
            edit(out);
            Ok(())
        })
    }
}

/// Updates each element of `out` from its pixel of `samples`, which have 3 or 4 `channels`.
#[inline(always)]
fn each_pixel<T: Pixel, U>(
    samples: &[T],
    channels: usize,
    out: &mut [U],
    update: impl Fn(&mut U, [T; 3]),
) {
    vectorised!(|_| if channels == 3 {
        for (out, &rgb) in out.iter_mut().zip(samples.as_chunks().0) {
            update(out, rgb);
        }
    } else {
        for (out, &[red, green, blue, _]) in out.iter_mut().zip(samples.as_chunks().0) {
            update(out, [red, green, blue]);
        }
    });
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

    fn census(&self) -> Result<Vec<u8>> {
        let (Frame { width, channels, .. }, [rows, columns]) = (self.frame, self.frame.cells());
        let (mut cells, band) = (zeroed(rows * columns)?, CELL * width * channels);
        let bands = PIXELS_A_TASK.div_ceil(CELL * width);
        let tasks = self.samples.chunks(bands * band).zip(cells.chunks_mut(bands * columns));
        self.cpu.unwatched().for_each_with(
            tasks,
            || vec![0_u32; width],
            |sums, (samples, cells)| {
                for (samples, cells) in samples.chunks(band).zip(cells.chunks_mut(columns)) {
                    sums.fill(0);
                    for row in samples.chunks(width * channels) {
                        each_pixel(
                            row,
                            channels,
                            sums,
                            #[inline(always)]
                            |sum, rgb| *sum += marks(rgb),
                        );
                    }
                    for (out, sums) in cells.iter_mut().zip(sums.chunks(CELL)) {
                        *out = cell(sums.iter().sum());
                    }
                }
            },
        )?;
        Ok(cells)
    }

    fn redness(&self, [rows, columns]: &Rectangle, out: Target) -> Result<()> {
        let (cpu, rows_a_task) = (self.cpu.unwatched(), PIXELS_A_TASK.div_ceil(columns.len()));
        out.fill_on_cpu(&cpu, |out: &mut [f32]| {
            let tops = rows.clone().step_by(rows_a_task);
            cpu.for_each(tops.zip(out.chunks_mut(rows_a_task * columns.len())), |(top, out)| {
                for (y, out) in (top as u32..).zip(out.chunks_mut(columns.len())) {
                    let samples = &self.samples[self.first_sample([y, columns.start as u32])..];
                    each_pixel(
                        samples,
                        self.frame.channels,
                        out,
                        #[inline(always)]
                        |out, rgb| {
                            *out = Colour::of(rgb).redness_in_levels();
                        },
                    );
                }
            })
        })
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
