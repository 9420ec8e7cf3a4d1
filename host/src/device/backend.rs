//! What work that goes in pieces asks of either back end.

use super::{Backend, Cpu, Gpu, host_memory::HOST};
use crate::{DType, Error, Result, array::Strided};

/// Work that does not fit in one piece, as which it needs `bytes` or more in `place`.
pub(crate) struct TooLarge {
    bytes: usize,
    place: String,
}

impl TooLarge {
    /// Runs the work as `pieces`. A refusal gives the lesser need, since with their margins the
    /// pieces of a small array may need more than the whole.
    pub fn instead<R>(self, pieces: impl FnOnce() -> Result<R>) -> Result<R> {
        pieces().map_err(|error| match error {
            Error::OutOfMemory { bytes, place, limit } if place == self.place => {
                Error::OutOfMemory { bytes: bytes.min(self.bytes), place, limit }
            }
            other => other,
        })
    }
}

impl Backend {
    /// The GPU, if the work runs on one.
    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        match self {
            Self::Cpu(_) => None,
            Self::Gpu(gpu) => Some(gpu),
        }
    }

    /// The host's side of the call. A GPU's memory limit does not bind it.
    pub(crate) fn host(&self) -> Cpu {
        match self {
            Self::Cpu(cpu) => cpu.clone(),
            Self::Gpu(gpu) => Cpu { progress: gpu.progress.clone(), ..Cpu::default() },
        }
    }

    /// The bytes that the work may take here.
    pub(crate) fn room(&self) -> Result<usize> {
        self.gpu().map_or_else(|| Ok(self.host().room()), Gpu::room)
    }

    /// This back end for part `index` of `count` equal parts of a job, so that progress adds up.
    pub(crate) fn stage(&self, index: usize, count: usize) -> Self {
        match self {
            Self::Cpu(cpu) => Self::Cpu(cpu.stage(index, count)),
            Self::Gpu(gpu) => Self::Gpu(gpu.stage(index, count)),
        }
    }

    /// Reports progress, and fails if the caller cancels.
    pub(crate) fn report(&self, fraction: f64) -> Result<()> {
        self.host().progress.report(fraction)
    }

    /// Says that the call cannot do with less than `bytes` here.
    pub(crate) fn lacks(&self, bytes: usize) -> Error {
        let place = self.gpu().map_or(HOST.to_owned(), Gpu::to_string);
        Error::OutOfMemory { bytes, place, limit: self.limit() }
    }

    fn limit(&self) -> Option<usize> {
        match self {
            Self::Cpu(cpu) => cpu.limit,
            Self::Gpu(gpu) => gpu.limit.as_ref().map(|limit| limit.bytes),
        }
    }

    /// Runs `whole`, unless it does not fit and all its `arrays` lie on the host, from where it can
    /// go in pieces. It takes each array dense and as the type beside it, and `more` bytes at least.
    pub(crate) fn unless_too_large<R>(
        &self,
        arrays: &[(Strided, DType)],
        more: usize,
        whole: impl FnOnce() -> Result<R>,
    ) -> Result<Result<R, TooLarge>> {
        if arrays.iter().any(|(array, _)| array.gpu.is_some()) {
            return whole().map(Ok);
        }
        let copies = arrays.iter().filter(|(array, dtype)| !array.is_ready(*dtype, self.gpu()));
        let least = copies.fold(more, |sum, (array, dtype)| {
            sum.saturating_add(array.len().saturating_mul(dtype.size()))
        });
        let may_fit = match self {
            Self::Cpu(cpu) => cpu.has_room(least),
            Self::Gpu(gpu) => least <= gpu.properties().memory.min(self.limit().unwrap_or(least)),
        };
        match if may_fit { whole() } else { Err(self.lacks(least)) } {
            Err(Error::OutOfMemory { bytes, place, .. }) => Ok(Err(TooLarge { bytes, place })),
            result => result.map(Ok),
        }
    }
}
