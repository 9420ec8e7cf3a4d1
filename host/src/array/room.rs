//! Space for samples that are yet to be written: in memory if they fit, and else in a file.

use std::ops::{DerefMut, Range};

use memmap2::MmapMut;

use super::{Source, Spec, Strided, Target};
use crate::device::{Cpu, Reservation, zeroed};
use crate::{AnyArray, DType, Result, with_array};

/// An array of zeros on the host, to fill.
pub struct Room {
    /// All of the `memory`, with the axes in some order.
    strided: Strided,
    memory: Memory,
    /// Keeps other threads from counting on the pages that are yet to be written.
    _reservation: Option<Reservation>,
}

pub enum Memory {
    Array(AnyArray),
    Mapped(Box<dyn DerefMut<Target = [u8]> + Send + Sync>),
}

impl Room {
    /// In row-major order, and in a scratch file if need be.
    pub fn zeroed(spec: &Spec) -> Result<Self> {
        if let Some(room) = Self::in_memory(spec) {
            return Ok(room);
        }
        Self::scratch(&Cpu::default(), spec)
    }

    /// In row-major order, and in a scratch file unless `cpu` may take so much memory.
    pub fn scratch(cpu: &Cpu, spec: &Spec) -> Result<Self> {
        let scratch = cpu.scratch(spec.checked_len()? * spec.dtype.size())?;
        Ok(Self::new(Memory::Mapped(Box::new(scratch)), spec.dtype, &spec.shape))
    }

    /// In row-major order, unless memory is short.
    pub fn in_memory(spec: &Spec) -> Option<Self> {
        let len = spec.checked_len().ok()?;
        let bytes = len * spec.dtype.size();
        let _reservation = Some(Cpu::default().has_room(bytes).then(|| Reservation::new(bytes))?);
        // No array has half-precision elements, so one of their bits stands in.
        let element = if spec.dtype == DType::F16 { DType::U16 } else { spec.dtype };
        let array = with_element!(element, T => {
            ndarray::ArrayD::from_shape_vec(&spec.shape[..], zeroed::<T>(len).ok()?).ok()?.into()
        });
        Some(Self { _reservation, ..Self::new(Memory::Array(array), spec.dtype, &spec.shape) })
    }

    /// In the `map` of a file that holds the axes in `order`.
    pub fn in_file(map: MmapMut, spec: &Spec, order: &[usize]) -> Self {
        let stored: Vec<_> = order.iter().map(|&axis| spec.shape[axis]).collect();
        let mut room = Self::new(Memory::Mapped(Box::new(map)), spec.dtype, &stored);
        let mut inverse: Vec<_> = (0..order.len()).collect();
        inverse.sort_by_key(|&place| order[place]);
        room.strided = room.strided.permuted(&inverse);
        room
    }

    fn new(mut memory: Memory, dtype: DType, shape: &[usize]) -> Self {
        let bytes = memory.bytes_mut();
        let strided = Strided::dense(bytes.as_mut_ptr() as usize, dtype, shape, None);
        assert!(bytes.len() == strided.bytes() && strided.address.is_multiple_of(dtype.size()));
        Self { strided, memory, _reservation: None }
    }

    /// The bytes, in the order in which they lie.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.memory.bytes_mut()
    }

    pub fn source(&self) -> Source<'_> {
        // SAFETY: the elements are aligned and lie in memory that is borrowed with `self`.
        unsafe { Source::from_strided(self.strided.clone()) }
    }

    pub fn target(&mut self) -> Target<'_> {
        // SAFETY: as for a source, and the borrow is exclusive.
        unsafe { Target::from_strided(self.strided.clone()) }
    }

    /// Only this `range` of the last axis.
    pub fn channels(&mut self, range: Range<usize>) -> Target<'_> {
        // SAFETY: as for the whole.
        unsafe { Target::from_strided(self.strided.channels(range)) }
    }

    pub fn into_parts(self) -> (Strided, Memory) {
        (self.strided, self.memory)
    }
}

impl Memory {
    fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Array(array) => with_array!(array, array => {
                bytemuck::cast_slice_mut(array.as_slice_mut().expect("made in row-major order"))
            }),
            Self::Mapped(map) => map,
        }
    }
}
