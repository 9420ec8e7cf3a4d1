//! One input on its way to the file that its result goes to.

use anyhow::Result;

use crate::array::Spec;
use crate::io::{Draft, Image, Output, Picture, PixelSize};
use crate::{DType, Device, Operation};

pub struct Task<'a> {
    pub image: Picture<'static>,
    /// The type of the result.
    pub dtype: DType,
    pub output: &'a Output,
}

impl Task<'_> {
    /// Room for a result of this `shape`.
    pub fn draft(&self, shape: &[usize], pixel_size: Option<PixelSize>) -> Result<Draft> {
        let spec = Spec { dtype: self.dtype, shape: shape.to_vec() };
        super::files::make_folder_for(&self.output.path)?;
        Ok(self.output.draft(Image { pixel_size, ..self.image.with_samples(spec) })?)
    }

    /// For an operation that rounds to its input's type, which would lose what the result's holds.
    pub fn unrounded(mut self) -> Result<Self> {
        let dtype = self.image.samples.dtype();
        if dtype.pixel() != DType::F32 && dtype != self.dtype {
            self.image.samples = self.image.samples.converted(DType::F32)?;
        }
        Ok(self)
    }

    /// Runs `operation` on all the channels. The result's pixels have `pixel_size`.
    pub fn apply<O: Operation>(
        self,
        operation: &O,
        device: &Device,
        pixel_size: Option<PixelSize>,
    ) -> Result<(Draft, O::Info)> {
        let task = self.unrounded()?;
        let input = task.image.samples.source();
        let mut draft = task.draft(&operation.output(&input)?.shape, pixel_size)?;
        let info = operation.run_into(device, input, draft.samples.target())?;
        Ok((draft, info))
    }
}
