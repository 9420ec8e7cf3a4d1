//! Copies between the host and a GPU.
//!
//! The driver stages pageable memory on one thread, at a fraction of the link's speed. Here several
//! threads copy chunks through pinned buffers while earlier chunks cross the link.

use super::{
    Cpu, Event, Gpu,
    card::{Card, call_on},
    host_memory::{HUGE_PAGE, chunks_ending_at, copy_past_cache, map_pages},
};
use crate::Result;
use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// The largest chunk, and the size of a pinned buffer.
const CHUNK_BYTES: usize = HUGE_PAGE;
/// A smaller chunk spends more time in the driver than another thread saves.
const LEAST_CHUNK_BYTES: usize = 256 << 10;
/// The chunks to cut a small array into.
const FEWEST_CHUNKS: usize = 8;
/// Up to this size the driver's own staging is as fast.
const DIRECT_BYTES: usize = 64 << 10;
/// An upload takes a new pinned buffer until this many are idle, and then waits for the oldest.
const IDLE_BUFFERS: usize = 8;

/// The handle that means another stream on each thread.
const PER_THREAD_STREAM: usize = 2;

/// One card's idle pinned buffers, the longest idle first.
#[derive(Default)]
pub(super) struct Staging(Mutex<VecDeque<Pinned>>);

/// [`CHUNK_BYTES`] of pinned memory, and the end of the last copy that uses it.
struct Pinned {
    card: &'static Card,
    address: usize,
    last_use: Event,
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the driver waits for copies in flight, and the address is not used again.
        let _ = unsafe { call_on!(self.card, cuMemFreeHost(self.address as *mut _)) };
    }
}

impl Gpu {
    /// Queues a copy of `from`, which may change as soon as this returns.
    ///
    /// # Safety
    /// `to` starts as many bytes of live memory on this GPU.
    pub(crate) unsafe fn upload_bytes(&self, to: usize, from: &[u8]) -> Result<()> {
        // SAFETY: both ranges have `bytes` bytes. Pageable memory is read before the call returns.
        let queue = |to: usize, from: *const u8, bytes| unsafe {
            call_on!(
                self.card,
                cuMemcpyHtoDAsync_v2(to as u64, from.cast(), bytes, self.raw_stream())
            )
        };
        if from.len() <= DIRECT_BYTES {
            // The caller's memory may be pinned, and would then be read after the call returns.
            let pageable = from.to_vec();
            return Ok(queue(to, pageable.as_ptr(), from.len())?);
        }
        self.stage_chunks(from.chunks(chunk_bytes(from.len())), |chunk, pinned| {
            // SAFETY: the pinned buffer is idle and aligned, and holds a whole chunk.
            unsafe { copy_past_cache(chunk, pinned.address as *mut u8) };
            queue(
                to + (chunk.as_ptr().addr() - from.as_ptr().addr()),
                pinned.address as *const u8,
                chunk.len(),
            )?;
            pinned.last_use.move_to_end_of(self)
        })
    }

    /// Waits for the stream, and fills `to`.
    ///
    /// # Safety
    /// `from` starts as many bytes of live memory on this GPU.
    pub(crate) unsafe fn download_bytes(&self, to: &mut [u8], from: usize) -> Result<()> {
        // SAFETY: both ranges have `bytes` bytes, and each copy is waited for below.
        let queue = |to: *mut u8, from: usize, bytes| unsafe {
            call_on!(
                self.card,
                cuMemcpyDtoHAsync_v2(to.cast(), from as u64, bytes, self.raw_stream())
            )
        };
        if to.len() <= DIRECT_BYTES {
            queue(to.as_mut_ptr(), from, to.len())?;
            return self.synchronize();
        }
        // Mapping a new array's pages takes as long as the copy, so it fills each wait for the GPU.
        let start = to.as_ptr().addr();
        self.threads().for_each(aligned_chunks(to).take_while(|_| self.is_busy()), map_pages)?;
        // Wait on this thread alone, so that the others stay free for other calls meanwhile.
        self.synchronize()?;
        self.stage_chunks(aligned_chunks(to), |chunk, pinned| {
            queue(pinned.address as *mut u8, from + (chunk.as_ptr().addr() - start), chunk.len())?;
            pinned.last_use.move_to_end_of(self)?;
            map_pages(chunk);
            pinned.last_use.wait()?;
            // SAFETY: the copy into the pinned buffer has ended.
            unsafe {
                chunk
                    .as_mut_ptr()
                    .copy_from_nonoverlapping(pinned.address as *const u8, chunk.len())
            };
            Ok(())
        })
    }

    /// Calls `copy` on several threads, with each chunk and an idle pinned buffer.
    fn stage_chunks<C>(
        &self,
        chunks: impl Iterator<Item = C> + Send,
        copy: impl Fn(C, &Pinned) -> Result<()> + Sync,
    ) -> Result<()> {
        self.threads().try_for_each(chunks, |chunk| {
            let pinned = self.take_pinned()?;
            copy(chunk, &pinned)?;
            self.idle_pinned().push_back(pinned);
            Ok(())
        })
    }

    /// The threads that can queue work on this stream.
    fn threads(&self) -> Cpu {
        if self.stream == PER_THREAD_STREAM { Cpu::default().alone() } else { Cpu::default() }
    }

    fn is_busy(&self) -> bool {
        // SAFETY: the stream is valid. Any other failure shows again in the wait that follows.
        unsafe { call_on!(self.card, cuStreamQuery(self.raw_stream())) }.is_err()
    }

    fn take_pinned(&self) -> Result<Pinned> {
        let mut idle = self.idle_pinned();
        let has_enough = idle.len() >= IDLE_BUFFERS;
        let oldest = idle.pop_front_if(|_| has_enough);
        drop(idle);
        if let Some(pinned) = oldest {
            return pinned.last_use.wait().map(|()| pinned);
        }
        let (last_use, mut address) = (self.record()?, std::ptr::null_mut());
        // SAFETY: the driver writes one address.
        unsafe { call_on!(self.card, cuMemAllocHost_v2(&mut address, CHUNK_BYTES)) }?;
        Ok(Pinned { card: self.card, address: address as usize, last_use })
    }

    fn idle_pinned(&self) -> MutexGuard<'_, VecDeque<Pinned>> {
        self.card.staging.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn chunk_bytes(array_bytes: usize) -> usize {
    (array_bytes / FEWEST_CHUNKS).next_power_of_two().clamp(LEAST_CHUNK_BYTES, CHUNK_BYTES)
}

fn aligned_chunks(memory: &mut [u8]) -> impl Iterator<Item = &mut [u8]> + Send {
    chunks_ending_at(chunk_bytes(memory.len()), memory)
}
