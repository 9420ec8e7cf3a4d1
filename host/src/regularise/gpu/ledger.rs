//! The host's side of what a run keeps on the GPU about each image.

use crate::{
    Result,
    device::{Buffer, Event, Gpu},
    regularise::{
        extent,
        plan::{Problem, REFUSAL},
    },
};
use kernels_gpu::regularise::ledger::{
    Entry, SPAN_LEN, Spans, raise_stopped, survey, zero_last_face,
};

/// An entry for each image. Only reading it waits for the GPU.
pub struct Ledger {
    entries: Buffer<'static, Entry>,
    /// Whether the recorded input is checked.
    checks: bool,
}

impl Ledger {
    pub fn new(gpu: &Gpu, images: usize) -> Result<Self> {
        gpu.zeroed(images).map(|entries| Self { entries, checks: false })
    }

    /// The ledger of one image whose level is known.
    pub fn with_level(gpu: &Gpu, level: f32) -> Result<Self> {
        gpu.upload(&[Entry { level, ..Entry::default() }])
            .map(|entries| Self { entries, checks: false })
    }

    pub fn entries(&mut self) -> *mut Entry {
        self.entries.as_mut_ptr()
    }

    /// Enters the extent of each image in `input`. If it `checks`, all values must be workable.
    pub fn record(&mut self, input: &Buffer<f32>, checks: bool) -> Result<()> {
        let (spans, blocks) = spans(input, self.entries.len());
        self.checks = checks;
        let arguments = (input.as_ptr(), spans, true, checks, extent::WORKABLE, self.entries());
        // SAFETY: the spans cover the buffer, and each image has an entry.
        unsafe { self.entries.gpu().launch(survey(), blocks, arguments) }
    }

    /// Refuses the run unless all `values` are finite and none is below `floor`.
    pub fn check(&mut self, values: &Buffer<f32>, floor: f32) -> Result<()> {
        let (spans, blocks) = spans(values, 1);
        let arguments = (values.as_ptr(), spans, false, true, [floor, f32::MAX], self.entries());
        // SAFETY: the spans cover the buffer, and there is a first entry.
        unsafe { self.entries.gpu().launch(survey(), blocks, arguments) }
    }

    /// Zeroes what would flow out of the image, unless the run is refused.
    pub fn close_dual(&self, problem: &Problem, dual: &mut Buffer<f32>) -> Result<()> {
        for (component, shape @ [outer, _, inner]) in problem.dual_components().enumerate() {
            let values = dual.as_mut_ptr().wrapping_add(component * problem.image_len());
            let blocks = (outer * inner).div_ceil(zero_last_face().threads as usize);
            // SAFETY: the component has that shape, and the grid covers its face.
            unsafe {
                self.entries.gpu().launch(
                    zero_last_face(),
                    blocks,
                    (values, shape, self.entries.as_ptr()),
                )?
            };
        }
        Ok(())
    }

    /// Gives its level back to each image in `result` that stopped before `iterations`.
    pub fn raise_stopped(&self, result: &mut Buffer<f32>, iterations: u32) -> Result<()> {
        let (spans, blocks) = spans(result, self.entries.len());
        let arguments = (result.as_mut_ptr(), spans, iterations, self.entries.as_ptr());
        // SAFETY: the spans cover the buffer, and each image has an entry.
        unsafe { self.entries.gpu().launch(raise_stopped(), blocks, arguments) }
    }

    /// The entries after all queued work. It fails if the run is refused.
    pub fn read(&self) -> Result<Vec<Entry>> {
        self.unless_refused(self.entries.download()?)
    }

    /// [`read`](Self::read), but it waits only as far as `mark`.
    pub fn read_at(&self, mark: &Event) -> Result<Vec<Entry>> {
        self.unless_refused(self.entries.download_at(mark)?)
    }

    fn unless_refused(&self, entries: Vec<Entry>) -> Result<Vec<Entry>> {
        // NaN comes first, as on the CPU.
        if self.checks && entries.iter().all(|entry| entry.extent.is_finite()) {
            entries.iter().try_for_each(|entry| extent::require_workable(entry.extent))?;
        }
        if entries[0].is_refused == 0 { Ok(entries) } else { Err(REFUSAL) }
    }
}

/// The spans of so many `images` in `values`, and their number.
fn spans(values: &Buffer<f32>, images: usize) -> (Spans, usize) {
    let image_len = values.len() / images;
    let per_image = image_len.div_ceil(SPAN_LEN);
    (Spans { image_len, per_image: per_image as u32 }, per_image * images)
}
