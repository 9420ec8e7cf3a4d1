//! A GPU and a stream on it.

use super::{
    Limit, Progress, Properties,
    card::{self, Card, call_on},
};
use crate::Result;
use cust::sys;
use std::{fmt, sync::Arc};

/// A GPU, and the stream that orders the work queued through this handle. It is cheap to clone.
#[derive(Clone)]
pub struct Gpu {
    pub(super) card: &'static Card,
    pub(super) stream: usize,
    pub(super) progress: Progress,
    pub(super) limit: Option<Arc<Limit>>,
}

impl Gpu {
    /// The GPU numbered `ordinal`, on its default stream.
    pub fn open(ordinal: usize) -> Result<Self> {
        Ok(Self {
            card: Card::open(ordinal)?,
            stream: 0,
            progress: Progress::default(),
            limit: None,
        })
    }

    /// The GPUs that this process has opened so far. Asking does not start the driver.
    pub fn opened() -> Vec<Self> {
        card::opened().into_iter().filter_map(|ordinal| Self::open(ordinal).ok()).collect()
    }

    /// The same GPU on another library's stream.
    ///
    /// # Safety
    /// `stream` is a `CUstream` of this GPU's primary context, and outlives the handle, its clones
    /// and the arrays made through them.
    pub unsafe fn on_stream(self, stream: usize) -> Self {
        Self { stream, ..self }
    }

    /// The same GPU on a stream that waits for no other, for copies beside the queued work.
    pub(crate) fn aside(&self) -> Self {
        Self { stream: self.card.table_stream as usize, ..self.clone() }
    }

    /// The GPU's number.
    pub fn ordinal(&self) -> usize {
        self.card.ordinal
    }

    /// The `CUstream` that work is queued on: 0 for the default stream.
    pub fn stream(&self) -> usize {
        self.stream
    }

    /// What the GPU is and has.
    pub fn properties(&self) -> &Properties {
        &self.card.properties
    }

    /// Waits for the work queued so far, and returns any error in it.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is valid.
        Ok(unsafe { call_on!(self.card, cuStreamSynchronize(self.raw_stream())) }?)
    }

    /// The bytes of this GPU's memory that oxel's arrays and tables take up now.
    #[doc(hidden)]
    pub fn memory_in_use(&self) -> Result<usize> {
        self.pool_counter(sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
    }

    /// Runs `work`, and gives the most bytes that oxel held on this GPU at once meanwhile.
    #[doc(hidden)]
    pub fn peak_memory(&self, work: impl FnOnce() -> Result<()>) -> Result<usize> {
        let (peak, mut zero) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0_u64);
        self.synchronize()?;
        // SAFETY: the attribute is a 64-bit counter.
        unsafe {
            call_on!(self.card, cuMemPoolSetAttribute(self.card.pool, peak, (&raw mut zero).cast()))
        }?;
        let before = self.memory_in_use()?;
        work()?;
        self.synchronize()?;
        Ok(self.pool_counter(peak)?.max(before))
    }

    pub(super) fn pool_counter(&self, which: sys::CUmemPool_attribute) -> Result<usize> {
        let mut bytes = 0_u64;
        // SAFETY: the attribute is a 64-bit counter.
        unsafe {
            call_on!(
                self.card,
                cuMemPoolGetAttribute(self.card.pool, which, (&raw mut bytes).cast())
            )
        }?;
        Ok(bytes as usize)
    }

    /// Gives back the memory that oxel keeps between calls, for other libraries to use.
    pub fn release_memory(&self) -> Result<()> {
        self.clear_cache()?;
        self.trim_pool()
    }

    pub(super) fn trim_pool(&self) -> Result<()> {
        self.synchronize_all()?;
        // SAFETY: the pool is valid, and only its unused memory goes.
        Ok(unsafe { call_on!(self.card, cuMemPoolTrimTo(self.card.pool, 0)) }?)
    }

    /// Waits for every stream of this GPU.
    pub(super) fn synchronize_all(&self) -> Result<()> {
        // SAFETY: the call takes no arguments.
        Ok(unsafe { call_on!(self.card, cuCtxSynchronize()) }?)
    }

    pub(super) fn raw_stream(&self) -> sys::CUstream {
        self.stream as sys::CUstream
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("cuda:{}", self.ordinal()))
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
