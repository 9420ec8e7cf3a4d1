//! How much of a GPU's memory may be used, and the count that enforces a caller's cap.

use super::{Gpu, card::call_on};
use crate::{Error, Result};
use cust::sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// One part in this many of a card's free memory is left to the driver and to other libraries.
const PARTS_OF_FREE_MEMORY: usize = 16;

/// A cap on memory, which a device shares with its clones.
#[derive(Debug)]
pub(super) struct Limit {
    pub bytes: usize,
    held: AtomicUsize,
}

impl Limit {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, held: AtomicUsize::new(0) }
    }

    fn take(&self, bytes: usize) -> bool {
        let add = |held: usize| held.checked_add(bytes).filter(|&total| total <= self.bytes);
        self.held.try_update(Relaxed, Relaxed, add).is_ok()
    }
}

impl Gpu {
    /// Calls `allocate` for `bytes` more, unless they would pass the cap.
    pub(super) fn within_limit<T>(
        &self,
        bytes: usize,
        allocate: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(limit) = &self.limit else { return allocate() };
        let pooled = self.pooled()?;
        self.charge(limit, bytes)?;
        let buffer = allocate().inspect_err(|_| self.refund(bytes))?;
        // A pool that grows although it has free memory in other sizes must give that back.
        let idle = self.pooled()?.saturating_sub(self.memory_in_use()?);
        if self.pooled()? > pooled && idle + limit.held.load(Relaxed) > limit.bytes {
            self.trim_pool()?;
        }
        Ok(buffer)
    }

    fn pooled(&self) -> Result<usize> {
        self.pool_counter(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
    }

    fn charge(&self, limit: &Limit, bytes: usize) -> Result<()> {
        if limit.take(bytes) {
            return Ok(());
        }
        // Tables that earlier calls left may be all that is in the way, and are no part of the need.
        self.clear_cache()?;
        if limit.take(bytes) {
            return Ok(());
        }
        let bytes = bytes.saturating_add(limit.held.load(Relaxed));
        Err(Error::OutOfMemory { bytes, place: self.to_string(), limit: Some(limit.bytes) })
    }

    /// Takes freed `bytes` off the count.
    pub(super) fn refund(&self, bytes: usize) {
        if let Some(limit) = &self.limit {
            limit.held.fetch_sub(bytes, Relaxed);
        }
    }

    /// The bytes that could be allocated now.
    pub(crate) fn room(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the driver writes two sizes.
        unsafe { call_on!(self.card, cuMemGetInfo_v2(&mut free, &mut total)) }?;
        let free = (free + self.pooled()?).saturating_sub(self.memory_in_use()?);
        let unspent = |limit: &Limit| limit.bytes - limit.held.load(Relaxed);
        let allowed = self.limit.as_deref().map_or(usize::MAX, unspent);
        Ok(allowed.min(free - free / PARTS_OF_FREE_MEMORY))
    }
}
