//! Copies between the host and a GPU.
//!
//! The driver stages pageable memory on one thread, at a fraction of the link's speed. Here an array
//! crosses the link in chunks of one pinned buffer each, while all threads fill or empty the others.
//! They share a chunk in pieces: smaller chunks would spend their time in the driver.

use super::{
    Cpu, Gpu,
    card::call_on,
    host_memory::{HUGE_PAGE, chunks_ending_at, copy_past_cache, map_pages},
    pinned::{PINNED_BYTES, Pinned},
};
use crate::Result;
use itertools::Itertools;
use std::{
    collections::VecDeque,
    iter,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

/// Up to this size the driver's own staging is as fast.
const DIRECT_BYTES: usize = 64 << 10;
/// What one thread copies at a time.
const PIECE_BYTES: usize = 256 << 10;
/// From this size on, a download gives each thread whole pages of the array. It copies into a new one
/// while that is still in its cache from being cleared.
const LARGE_BYTES: usize = 64 << 20;
/// The chunks that a download keeps queued, so that the link never waits for the threads.
const CHUNKS_AHEAD: usize = 8;

/// The handle that means another stream on each thread.
const PER_THREAD_STREAM: usize = 2;

/// The bytes of an array that cross the link together.
struct Chunk {
    span: Range<usize>,
    pinned: Arc<Pinned>,
    /// The bytes that threads have copied to or from the buffer so far.
    copied: AtomicUsize,
}

impl Chunk {
    /// Where the array's byte `offset` lies in the buffer.
    fn staged(&self, offset: usize) -> *mut u8 {
        (self.pinned.address + offset - self.span.start) as *mut u8
    }

    /// Notes that `piece` is copied, and tells whether it was the last.
    fn complete(&self, piece: Range<usize>) -> bool {
        self.copied.fetch_add(piece.len(), Ordering::AcqRel) + piece.len() == self.span.len()
    }

    /// Waits for a download's bytes. Once one piece is copied, there is no need to ask the driver.
    fn arrive(&self) -> Result<()> {
        if self.copied.load(Ordering::Acquire) == 0 { self.pinned.wait() } else { Ok(()) }
    }
}

impl Gpu {
    /// Queues a copy of `from`, which may change as soon as this returns.
    ///
    /// # Safety
    /// `to` starts as many bytes of live memory on this GPU.
    pub(crate) unsafe fn upload_bytes(&self, to: usize, from: &[u8]) -> Result<()> {
        // SAFETY: both ranges are as long as `span`. Pageable memory is read before the call returns.
        let queue = |span: &Range<usize>, staged: *const u8| unsafe {
            let (to, stream) = ((to + span.start) as u64, self.raw_stream());
            call_on!(self.card, cuMemcpyHtoDAsync_v2(to, staged.cast(), span.len(), stream))
        };
        let whole = 0..from.len();
        if from.len() <= DIRECT_BYTES {
            // The caller's memory may be pinned, and would then be read after the call returns.
            let pageable = from.to_vec();
            return Ok(queue(&whole, pageable.as_ptr())?);
        }
        let chunks = cut(whole, PINNED_BYTES).map(|span| self.chunk(span));
        self.for_each_piece(chunks, from.len(), PIECE_BYTES, |chunk, piece| {
            // SAFETY: this part of the buffer is aligned, and nothing else uses it.
            unsafe { copy_past_cache(&from[piece.clone()], chunk.staged(piece.start)) };
            if chunk.complete(piece) {
                queue(&chunk.span, chunk.staged(chunk.span.start))?;
                chunk.pinned.note_use(self)?;
            }
            Ok(())
        })
    }

    /// Waits for the stream, and fills `to`.
    ///
    /// # Safety
    /// `from` starts as many bytes of live memory on this GPU.
    pub(crate) unsafe fn download_bytes(&self, to: &mut [u8], from: usize) -> Result<()> {
        // SAFETY: both ranges are as long as `span`, and each copy is waited for below.
        let queue = |span: &Range<usize>, staged: *mut u8| unsafe {
            let (from, stream) = ((from + span.start) as u64, self.raw_stream());
            call_on!(self.card, cuMemcpyDtoHAsync_v2(staged.cast(), from, span.len(), stream))
        };
        let (bytes, is_large) = (to.len(), to.len() >= LARGE_BYTES);
        if bytes <= DIRECT_BYTES {
            queue(&(0..bytes), to.as_mut_ptr())?;
            return self.synchronize();
        }
        let head = if is_large { to.as_ptr().align_offset(HUGE_PAGE) } else { 0 };
        let mut fetches =
            cut(0..head, PINNED_BYTES).chain(cut(head..bytes, PINNED_BYTES)).map(|span| {
                let chunk = self.chunk(span)?;
                queue(&chunk.span, chunk.staged(chunk.span.start))?;
                chunk.pinned.note_use(self).map(|()| chunk)
            });
        let depth = self.spare_pinned().clamp(1, CHUNKS_AHEAD);
        let ahead: Vec<_> = fetches.by_ref().take(depth).try_collect()?;
        // Mapping a new array's pages takes as long as the copy, so it fills the wait for the GPU.
        let pages = chunks_ending_at(HUGE_PAGE, to).take_while(|_| !is_large || self.is_busy());
        self.threads_for(bytes).for_each(pages, map_pages)?;
        // Wait on this thread alone, so that the others stay free for other calls meanwhile.
        ahead[0].arrive()?;
        let mut queued: VecDeque<_> = ahead.into_iter().map(Ok).collect();
        let chunks = iter::from_fn(|| {
            queued.extend(fetches.next());
            queued.pop_front()
        });
        let (start, piece_bytes) =
            (to.as_mut_ptr() as usize, if is_large { HUGE_PAGE } else { PIECE_BYTES });
        self.for_each_piece(chunks, bytes, piece_bytes, |chunk, piece| {
            let place = (start + piece.start) as *mut u8;
            // SAFETY: the pieces lie apart in `to`, and are read only once their chunk has arrived.
            unsafe {
                if is_large {
                    map_pages(std::slice::from_raw_parts_mut(place, piece.len()));
                }
                chunk.arrive()?;
                place.copy_from_nonoverlapping(chunk.staged(piece.start), piece.len());
            }
            chunk.complete(piece);
            Ok(())
        })
    }

    fn chunk(&self, span: Range<usize>) -> Result<Chunk> {
        Ok(Chunk { span, pinned: self.take_pinned()?, copied: AtomicUsize::new(0) })
    }

    /// Calls `copy` on several threads, with each piece of the `chunks` of an array of so many `bytes`.
    fn for_each_piece(
        &self,
        chunks: impl Iterator<Item = Result<Chunk>> + Send,
        bytes: usize,
        piece_bytes: usize,
        copy: impl Fn(&Chunk, Range<usize>) -> Result<()> + Sync,
    ) -> Result<()> {
        let pieces =
            |chunk: Chunk| cut(chunk.span.clone(), piece_bytes).zip(iter::repeat(Arc::new(chunk)));
        const { assert!(PINNED_BYTES.is_multiple_of(PIECE_BYTES) && PINNED_BYTES == HUGE_PAGE) };
        // So only the first and the last can be short. The bound keeps threads with no piece asleep.
        let tasks = chunks.map_ok(pieces).flatten_ok().take(bytes / piece_bytes + 2);
        self.threads_for(bytes)
            .try_for_each(tasks, |task| task.and_then(|(piece, chunk)| copy(&chunk, piece)))
    }

    /// The threads that can queue work on this stream, if there is work for more than one.
    fn threads_for(&self, bytes: usize) -> Cpu {
        let is_alone = self.stream == PER_THREAD_STREAM || bytes <= PIECE_BYTES;
        if is_alone { Cpu::default().alone() } else { Cpu::default() }
    }

    fn is_busy(&self) -> bool {
        // SAFETY: the stream is valid. Any other failure shows again in the wait that follows.
        unsafe { call_on!(self.card, cuStreamQuery(self.raw_stream())) }.is_err()
    }
}

/// `span` in parts of at most so many `bytes`.
fn cut(span: Range<usize>, bytes: usize) -> impl Iterator<Item = Range<usize>> + Send {
    span.clone().step_by(bytes).map(move |start| start..span.end.min(start + bytes))
}
