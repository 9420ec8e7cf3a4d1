//! A block's shared memory.

/// The start of this block's shared memory, aligned to 128 bytes and not initialised.
///
/// Its size is the `shared` of `#[kernel]` plus what the launch adds.
#[inline(always)]
pub fn dynamic_shared_mem<T>() -> *mut T {
    core::cfg_select! {
        // SAFETY: the instruction takes the address of a symbol in shared memory.
        target_os = "cuda" => unsafe {
            let start: *mut u8;
            core::arch::asm!("cvta.shared.u64 {}, dynamic_shared;", out(reg64) start, options(pure, nomem, nostack));
            crate::memory::assume_space(nvvm!("isspacep.shared", (start => *const u8) -> bool));
            start.cast()
        },
        _ => crate::emulation::current().shared.cast(),
    }
}

#[cfg(target_os = "cuda")]
core::arch::global_asm!(".extern .shared .align 128 .b8 dynamic_shared[];");
