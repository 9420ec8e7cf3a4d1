//! An array between two steps of large work.

use crate::{
    Result,
    array::{Source, Spec, Strided, Target},
    device::{Cpu, Scratch},
};

/// A row-major array on the host: in memory if there is room, and else in a scratch file.
pub struct Stored {
    bytes: Scratch,
    spec: Spec,
}

impl Stored {
    pub fn new(cpu: &Cpu, spec: Spec) -> Result<Self> {
        Ok(Self { bytes: cpu.scratch(spec.checked_len()? * spec.dtype.size())?, spec })
    }

    pub fn source(&self) -> Source<'_> {
        // SAFETY: the description is that of the bytes, which stay borrowed.
        unsafe { Source::from_strided(self.describe(self.bytes.as_ptr() as usize)) }
    }

    pub fn target(&mut self) -> Target<'_> {
        let address = self.bytes.as_mut_ptr() as usize;
        // SAFETY: the description is that of the bytes, which stay borrowed exclusively.
        unsafe { Target::from_strided(self.describe(address)) }
    }

    fn describe(&self, address: usize) -> Strided {
        Strided::dense(address, self.spec.dtype, &self.spec.shape, None)
    }
}
