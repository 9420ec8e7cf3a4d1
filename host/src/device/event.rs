//! Marks in a stream.

use super::{
    Buffer, Gpu,
    card::{Card, call_on},
};
use crate::Result;
use cust::sys;

/// A point in a stream that the host can wait for. `cust`'s own cannot mark a borrowed stream.
pub struct Event {
    card: &'static Card,
    handle: usize,
}

impl Gpu {
    /// Marks the end of the work queued so far.
    pub(crate) fn record(&self) -> Result<Event> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { call_on!(self.card, cuEventCreate(&mut handle, 0)) }?;
        let event = Event { card: self.card, handle: handle as usize };
        event.move_to_end_of(self)?;
        Ok(event)
    }
}

impl<T: bytemuck::Pod> Buffer<'_, T> {
    /// Waits for `mark` but not for the work queued after it, and copies the values to the host.
    /// A word that such work writes comes as it was before or after.
    pub(crate) fn download_at(&self, mark: &Event) -> Result<Vec<T>> {
        mark.wait()?;
        let aside = self.gpu().aside();
        // SAFETY: the view is of this buffer, only reads it, and ends before it.
        unsafe { Buffer::<T>::borrowed(&aside, self.as_ptr() as usize, self.len()) }.download()
    }
}

impl Event {
    pub(super) fn move_to_end_of(&self, gpu: &Gpu) -> Result<()> {
        // SAFETY: both handles are valid.
        Ok(unsafe { call_on!(self.card, cuEventRecord(self.raw(), gpu.raw_stream())) }?)
    }

    /// Waits until the GPU has reached the mark.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the handle is valid.
        Ok(unsafe { call_on!(self.card, cuEventSynchronize(self.raw())) }?)
    }

    /// Waits for the mark, and gives the time that the GPU took to reach it from `start`.
    pub fn seconds_since(&self, start: &Self) -> Result<f64> {
        self.wait()?;
        let mut milliseconds = 0.0;
        // SAFETY: both handles are valid, and the driver writes one float.
        unsafe {
            call_on!(self.card, cuEventElapsedTime(&mut milliseconds, start.raw(), self.raw()))
        }?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    fn raw(&self) -> sys::CUevent {
        self.handle as sys::CUevent
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again. A failure here shows in the next call too.
        let _ = unsafe { call_on!(self.card, cuEventDestroy_v2(self.raw())) };
    }
}
