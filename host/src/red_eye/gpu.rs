//! A photograph on a GPU.

use super::{census::Rectangle, photo::Photo};
use crate::{
    Element, Result,
    array::{Pixel, Source, Target},
    device::{Backend, Buffer, Gpu},
};
use cuda_std::warp::WARP_SIZE;
use kernels_gpu::red_eye::{
    area::Frame,
    census::{CELL, red_eye_census},
    classic::red_eye_boxes,
    colour::red_eye_redness,
    recolour::{Patch, red_eye_amounts, red_eye_drain},
    survey::{Probe, Tally, red_eye_survey},
};

pub struct OnGpu<'a, T> {
    pub gpu: Gpu,
    pub frame: Frame,
    pub samples: Buffer<'a, T>,
}

impl<T: Element + Pixel> OnGpu<'_, T> {
    /// Fills `out` with a copy of the photograph that `edit` has changed.
    fn edited(&self, out: Target, edit: impl FnOnce(*mut T) -> Result<()>) -> Result<()> {
        out.fill_on_gpu(&self.gpu, |out: &mut Buffer<T>| {
            let source = self.source();
            out.as_target(source.shape()).assign(&source)?;
            edit(out.as_mut_ptr())
        })
    }
}

impl<T: Element + Pixel> Photo for OnGpu<'_, T> {
    fn backend(&self) -> Backend {
        Backend::Gpu(self.gpu.clone())
    }

    fn frame(&self) -> Frame {
        self.frame
    }

    fn source(&self) -> Source<'_> {
        self.samples.as_source(&[self.frame.height, self.frame.width, self.frame.channels])
    }

    fn census(&self) -> Result<Vec<u8>> {
        let kernel = red_eye_census::<T>();
        let mut cells = self.gpu.allocate(self.frame.cells().iter().product())?;
        let blocks = (cells.len() * CELL).div_ceil(kernel.threads as usize);
        let arguments = (self.samples.as_ptr(), self.frame, cells.as_mut_ptr());
        // SAFETY: the samples, the grid and the cells all cover the frame.
        unsafe { self.gpu.launch(kernel, blocks, arguments)? };
        cells.download()
    }

    fn redness(&self, [rows, columns]: &Rectangle, out: Target) -> Result<()> {
        let (kernel, pixels) = (red_eye_redness::<T>(), rows.len() * columns.len());
        let (image, corner) = (self.samples.as_ptr(), [rows.start as u32, columns.start as u32]);
        out.fill_on_gpu(&self.gpu, |out| {
            assert!(
                out.len() == pixels
                    && rows.end <= self.frame.height
                    && columns.end <= self.frame.width
            );
            let arguments = (image, self.frame, corner, columns.len(), pixels, out.as_mut_ptr());
            // SAFETY: the part lies in the frame, and the grid and `out` cover it.
            unsafe { self.gpu.launch(kernel, pixels.div_ceil(kernel.threads as usize), arguments) }
        })
    }

    fn survey(&self, probes: &[Probe]) -> Result<Vec<Tally>> {
        if probes.is_empty() {
            return Ok(Vec::new());
        }
        let (kernel, probes) = (red_eye_survey::<T>(), self.gpu.upload(probes)?);
        let mut tallies = self.gpu.allocate::<Tally>(probes.len())?;
        let blocks = probes.len().div_ceil((kernel.threads / WARP_SIZE) as usize);
        let arguments = (
            self.samples.as_ptr(),
            self.frame,
            probes.as_ptr(),
            probes.len(),
            tallies.as_mut_ptr().cast(),
        );
        // SAFETY: each probe was cut to the frame, and has a warp and a tally.
        unsafe { self.gpu.launch(kernel, blocks, arguments)? };
        tallies.download()
    }

    fn recolour(&self, patches: &[Patch], out: Target) -> Result<()> {
        if patches.is_empty() {
            return out.assign(&self.source());
        }
        let (gpu, image, frame) = (&self.gpu, self.samples.as_ptr(), self.frame);
        let (patches, mut amounts) = (gpu.upload(patches)?, gpu.zeroed(frame.pixels())?);
        // SAFETY: each patch was cut to the frame and has a block, and every buffer covers the frame.
        self.edited(out, |out| unsafe {
            gpu.launch(
                red_eye_amounts::<T>(),
                patches.len(),
                (image, frame, patches.as_ptr(), amounts.as_mut_ptr()),
            )?;
            gpu.launch(
                red_eye_drain::<T>(),
                patches.len(),
                (image, frame, patches.as_ptr(), amounts.as_ptr(), out),
            )
        })
    }

    fn paint_boxes(&self, indices: &Source, radius: u32, out: Target) -> Result<()> {
        let indices = indices.on_gpu::<i64>(&self.gpu)?;
        // SAFETY: the indices are into a map of the frame's pixels, and each has a block.
        self.edited(out, |out| unsafe {
            self.gpu.launch(
                red_eye_boxes::<T>(),
                indices.len(),
                (out, self.frame, indices.as_ptr(), radius),
            )
        })
    }
}
