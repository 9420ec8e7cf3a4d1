//! Large allocations on the host.

use super::Cpu;
use crate::{Error, Result};

/// The place that an allocation's error names.
pub(super) const HOST: &str = "the host";

/// The bytes in a line of the cache.
pub const CACHE_LINE: usize = 64;

/// The size of a page on x86-64.
#[cfg(target_os = "linux")]
const PAGE: usize = 4 << 10;
/// The size of a huge page there.
pub(super) const HUGE_PAGE: usize = 2 << 20;

/// A vector of zeros, or an error in place of an abort when memory runs out.
///
/// Its pages are mapped as they are first written, by whichever threads write them.
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    let mut values = sparsely_zeroed::<T>(len)?;
    prefer_huge_pages(values.as_mut_ptr().cast(), size_of_val(&*values));
    Ok(values)
}

/// [`zeroed`] in small pages, for a vector of which little may ever be written.
pub(crate) fn sparsely_zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| refusal::<T>(len))
}

/// An empty vector with room for `len` values. One thread would have to clear memory that the
/// allocator uses again, which takes longer than all of them do to fill it.
pub(crate) fn reserved<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::<T>::new();
    values.try_reserve_exact(len).map_err(|_| refusal::<T>(len))?;
    prefer_huge_pages(values.as_mut_ptr().cast(), len * size_of::<T>());
    Ok(values)
}

fn refusal<T>(len: usize) -> Error {
    let bytes = len.saturating_mul(size_of::<T>());
    Error::OutOfMemory { bytes, place: HOST.to_owned(), limit: None }
}

/// Faulting in 4 KB pages costs more than most operations do.
pub(super) fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    if bytes >= 2 * HUGE_PAGE {
        let skipped = start.align_offset(HUGE_PAGE);
        #[cfg(target_os = "linux")]
        // SAFETY: the range lies in the allocation, and advice changes none of its bytes.
        unsafe {
            libc::madvise(start.add(skipped).cast(), bytes - skipped, libc::MADV_HUGEPAGE)
        };
    }
}

/// Maps the pages of `memory` now, as writing to them would.
pub(super) fn map_pages(memory: &mut [u8]) {
    #[cfg(target_os = "linux")]
    {
        let skipped = memory.as_ptr().align_offset(PAGE).min(memory.len());
        let pages = &mut memory[skipped..];
        // SAFETY: the range is borrowed, and keeps its bytes. Where this fails, writing maps them.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_POPULATE_WRITE) };
    }
}

/// Whether the system says that the page at `address` has yet to be mapped.
pub(super) fn is_unmapped(address: usize) -> bool {
    core::cfg_select! {
        target_os = "linux" => {
            let (page, mut state) = (address - address % PAGE, 1);
            // SAFETY: the call touches no memory but the state of one page, and leaves that if it fails.
            unsafe { libc::mincore(page as *mut _, 1, &mut state) };
            state & 1 == 0
        }
        _ => { let _ = address; false }
    }
}

/// Chunks that end at multiples of `bytes`. Two threads that meet in a new page would both clear it.
pub(super) fn chunks_ending_at(
    bytes: usize,
    memory: &mut [u8],
) -> impl Iterator<Item = &mut [u8]> + Send {
    let (head, rest) = memory.split_at_mut(memory.as_ptr().align_offset(bytes).min(memory.len()));
    head.chunks_mut(bytes).chain(rest.chunks_mut(bytes))
}

impl Cpu {
    /// Maps the pages of `values`, each on one thread, before work that writes them on several.
    pub(crate) fn map_pages<T: bytemuck::Pod>(&self, values: &mut [T]) -> Result<()> {
        self.unwatched()
            .for_each(chunks_ending_at(HUGE_PAGE, bytemuck::cast_slice_mut(values)), map_pages)
    }
}

/// Copies `from` straight to memory. A GPU reads what lies in a core's cache at half the speed.
///
/// # Safety
/// `to` is a multiple of 16, and starts as many writable bytes apart from `from`.
pub(super) unsafe fn copy_past_cache(from: &[u8], to: *mut u8) {
    let streamed = core::cfg_select! {
        // SAFETY: x86-64 has SSE2, and the fence orders the stores before any later access.
        target_arch = "x86_64" => unsafe {
            use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
            let (vectors, _) = from.as_chunks::<16>();
            for (index, &vector) in vectors.iter().enumerate() {
                _mm_stream_si128(to.cast::<__m128i>().add(index), bytemuck::cast(vector));
            }
            _mm_sfence();
            size_of_val(vectors)
        },
        _ => 0,
    };
    let rest = &from[streamed..];
    // SAFETY: the caller vouches for `to`.
    unsafe { rest.as_ptr().copy_to_nonoverlapping(to.add(streamed), rest.len()) };
}

/// Asks the CPU to bring the memory at `address`, which need not be valid, into its cache.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    core::cfg_select! {
        // SAFETY: x86-64 has SSE, and a prefetch never faults.
        target_arch = "x86_64" => unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(address.cast());
        },
        _ => { let _ = address; }
    }
}
