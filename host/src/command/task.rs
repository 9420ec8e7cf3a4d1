//! One input on its way to the file that its result goes to.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::files::{Conversion, require_rank};
use crate::array::{Room, Spec};
use crate::io::{Draft, Image, Output, Picture, Samples};
use crate::{Axes, DType, Device, Operation};

pub struct Task {
    pub image: Picture<'static>,
    pub batch: bool,
    /// Its place among the inputs.
    pub index: usize,
    pub conversion: Conversion,
    pub output: Output,
}

/// A result for an operation to fill.
pub struct Pending {
    draft: Draft,
    /// Where the operation writes, if its values are yet to be converted.
    unconverted: Option<(Room, Conversion)>,
}

impl Task {
    /// The roles of the axes, for an operation that works along one of `ranks` numbers of them.
    pub fn axes(&self, ranks: RangeInclusive<usize>) -> Result<Axes> {
        require_rank(&self.image, self.batch, ranks)?;
        Ok(Axes { batch: self.batch, ..self.image.axes() })
    }

    /// The sides that an operation works along, once [`axes`](Self::axes) has passed.
    pub fn sides(&self) -> &[usize] {
        &self.image.sides()[usize::from(self.batch)..]
    }

    /// Room for a result of this `shape`.
    pub fn pending(&self, shape: &[usize]) -> Result<Pending> {
        let spec = |dtype| Spec { dtype, shape: shape.to_vec() };
        let notes = self.conversion.notes(self.image.notes.clone());
        let image = Image { notes, ..self.image.with_samples(spec(self.conversion.dtype)) };
        let draft = self.output.draft(image)?;
        let room = (!self.conversion.keeps_values()).then(|| Room::zeroed(&spec(DType::F32)));
        Ok(Pending { draft, unconverted: room.transpose()?.map(|room| (room, self.conversion)) })
    }

    /// For an operation that spreads NaN, which then stands for missing samples, and that rounds to
    /// its input's type, which would lose what the result's holds.
    pub fn unrounded(mut self) -> Result<Self> {
        let samples = &self.image.samples;
        if let Some(no_data) = self.image.notes.no_data {
            let mut room = Room::zeroed(&Spec { dtype: DType::F32, ..samples.spec() })?;
            room.target().assign(&samples.source())?;
            let values = bytemuck::cast_slice_mut::<u8, f32>(room.bytes_mut());
            values
                .iter_mut()
                .filter(|value| **value == no_data as f32)
                .for_each(|value| *value = f32::NAN);
            self.image.samples = room.into();
        } else if samples.dtype().pixel() != DType::F32
            && (samples.dtype() != self.conversion.dtype || !self.conversion.keeps_values())
        {
            self.image.samples = self.image.samples.converted(DType::F32)?;
        }
        Ok(self)
    }

    /// Runs `operation` on all the channels.
    pub fn apply<O: Operation>(self, operation: &O, device: &Device) -> Result<(Pending, O::Info)> {
        let task = self.unrounded()?;
        let input = task.image.samples.source();
        let mut pending = task.pending(&operation.output(&input)?.shape)?;
        let info = operation.run_into(device, input, pending.samples().target())?;
        Ok((pending, info))
    }
}

impl Pending {
    pub fn samples(&mut self) -> &mut Room {
        self.unconverted.as_mut().map_or(&mut self.draft.samples, |(room, _)| room)
    }

    /// Completes the file.
    pub fn finish(mut self) -> Result<()> {
        if let Some((mut room, conversion)) = self.unconverted {
            conversion.apply(&mut room);
            self.draft.samples.target().assign(&Samples::from(room).source())?;
        }
        Ok(self.draft.finish()?)
    }
}
