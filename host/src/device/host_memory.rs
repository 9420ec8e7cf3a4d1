//! Large allocations on the host.

use crate::{Error, Result};

/// A vector of zeros, or an error in place of an abort when memory runs out.
///
/// Its pages are mapped as they are first written, by whichever threads write them.
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let mut values = bytemuck::allocation::try_zeroed_vec::<T>(len)
        .map_err(|()| Error::OutOfMemory { bytes, place: "the host".to_owned() })?;
    prefer_huge_pages(values.as_mut_ptr().cast(), bytes);
    Ok(values)
}

/// Faulting in 4 KB pages costs more than most operations do.
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    if bytes >= 2 * HUGE_PAGE {
        let skipped = start.align_offset(HUGE_PAGE);
        #[cfg(target_os = "linux")]
        // SAFETY: the range lies in the allocation, and advice changes none of its bytes.
        unsafe {
            libc::madvise(start.add(skipped).cast(), bytes - skipped, libc::MADV_HUGEPAGE)
        };
    }
}
