//! Memory on a GPU.

use super::{CudaError, Gpu, card::call_on, error::OUT_OF_MEMORY, zeroed};
use crate::{Error, Result};
use std::marker::PhantomData;

/// Every [`Buffer`] starts at a multiple of this many bytes.
pub const ALIGNMENT: usize = 16;

/// A run of values on a GPU: from its pool, or borrowed from a caller's array for `'a`.
///
/// Allocation and release are ordered on the stream, so neither waits, and a buffer may be dropped
/// while kernels that use it are still queued.
#[derive(Debug)]
pub struct Buffer<'a, T> {
    gpu: Gpu,
    address: usize,
    len: usize,
    is_owned: bool,
    values: PhantomData<(&'a (), T)>,
}

fn allocated_bytes<T>(len: usize) -> usize {
    len.saturating_mul(size_of::<T>()).max(1)
}

impl Gpu {
    /// A buffer of `len` values, which hold whatever the memory last held.
    pub fn allocate<T: Copy>(&self, len: usize) -> Result<Buffer<'static, T>> {
        let bytes = allocated_bytes::<T>(len);
        self.within_limit(bytes, || {
            let address = self.take_from_pool(bytes)?;
            Ok(Buffer { gpu: self.clone(), address, len, is_owned: true, values: PhantomData })
        })
    }

    fn take_from_pool(&self, bytes: usize) -> Result<usize> {
        let needs = |bytes| Error::OutOfMemory { bytes, place: self.to_string(), limit: None };
        if bytes > self.properties().memory {
            return Err(needs(bytes));
        }
        let mut address = 0;
        // SAFETY: the pool and the stream are valid, and the driver writes one address.
        match unsafe {
            call_on!(
                self.card,
                cuMemAllocFromPoolAsync(&mut address, bytes, self.card.pool, self.raw_stream())
            )
        } {
            Ok(()) => Ok(address as usize),
            Err(CudaError::Driver { code: OUT_OF_MEMORY, .. }) => {
                Err(needs(bytes + self.memory_in_use()?))
            }
            Err(other) => Err(other.into()),
        }
    }

    /// A buffer of `len` values whose bytes are all 0.
    pub fn zeroed<T: Copy>(&self, len: usize) -> Result<Buffer<'static, T>> {
        let mut buffer = self.allocate(len)?;
        buffer.fill_bytes(0)?;
        Ok(buffer)
    }

    /// A copy of `values`. It does not wait for the GPU.
    pub fn upload<T: bytemuck::NoUninit>(&self, values: &[T]) -> Result<Buffer<'static, T>> {
        let buffer = self.allocate(values.len())?;
        // SAFETY: the new buffer has the size of `values`.
        unsafe { self.upload_bytes(buffer.address, bytemuck::cast_slice(values))? };
        Ok(buffer)
    }

    /// Copies within this GPU.
    ///
    /// # Safety
    /// Both addresses start `bytes` of live memory on it, without overlap.
    pub(crate) unsafe fn copy_bytes(&self, to: usize, from: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        Ok(unsafe {
            call_on!(
                self.card,
                cuMemcpyDtoDAsync_v2(to as u64, from as u64, bytes, self.raw_stream())
            )
        }?)
    }
}

impl<T> Buffer<'_, T> {
    /// # Safety
    /// `address` is aligned and starts `len` values on `gpu`, which outlive the buffer.
    pub(crate) unsafe fn borrowed(gpu: &Gpu, address: usize, len: usize) -> Self {
        Self { gpu: gpu.clone(), address, len, is_owned: false, values: PhantomData }
    }

    /// The same buffer, to be released in the order of another stream of its GPU.
    pub(super) fn freed_on(mut self, gpu: &Gpu) -> Self {
        self.gpu = gpu.clone();
        self
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The GPU and stream that the buffer belongs to.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The address, for a kernel to read. Offset it with `wrapping_add`, and never dereference it.
    pub fn as_ptr(&self) -> *const T {
        self.address as *const T
    }

    /// The address, for a kernel to write.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.address as *mut T
    }

    /// Sets every byte to `value`.
    pub(crate) fn fill_bytes(&mut self, value: u8) -> Result<()> {
        let (gpu, bytes) = (&self.gpu, self.len * size_of::<T>());
        // SAFETY: the range is this buffer.
        Ok(unsafe {
            call_on!(gpu.card, cuMemsetD8Async(self.address as u64, value, bytes, gpu.raw_stream()))
        }?)
    }

    /// Waits for the stream, and copies the values to the host.
    pub fn download(&self) -> Result<Vec<T>>
    where
        T: bytemuck::Pod,
    {
        self.download_first(self.len)
    }

    /// [`download`](Self::download) for at most the first `count` values.
    pub(crate) fn download_first(&self, count: usize) -> Result<Vec<T>>
    where
        T: bytemuck::Pod,
    {
        let mut values = zeroed(self.len.min(count))?;
        // SAFETY: the vector is no larger than this buffer.
        unsafe { self.gpu.download_bytes(bytemuck::cast_slice_mut(&mut values), self.address)? };
        Ok(values)
    }
}

impl<T> Drop for Buffer<'_, T> {
    fn drop(&mut self) {
        if self.is_owned {
            self.gpu.refund(allocated_bytes::<T>(self.len));
            // SAFETY: the address is not used again. A failure here shows in the next call too.
            let _ = unsafe {
                call_on!(self.gpu.card, cuMemFreeAsync(self.address as u64, self.gpu.raw_stream()))
            };
        }
    }
}
