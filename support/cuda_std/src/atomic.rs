//! Atomic accesses, named `atomic_{operation}_{ordering}_{type}_{scope}`.
//!
//! They have device scope. The atomics of `core` also work, but have system scope, which is slower.
//!
//! All share one safety condition: the pointer is aligned, valid and in global memory.

// The emulator runs one thread at a time, so plain accesses are atomic there.

macro_rules! updates {
    ($($name:ident($type:ty, $register:ident) = $text:literal, $operation:expr;)*) => {$(
        /// Updates the value and returns the one before.
        ///
        /// # Safety
        /// See the [module](self).
        #[inline(always)]
        pub unsafe fn $name(pointer: *mut $type, value: $type) -> $type {
            core::cfg_select! {
                // SAFETY: the caller vouches for the address.
                target_os = "cuda" => unsafe {
                    let before: $type;
                    core::arch::asm!($text, out($register) before, in(reg64) pointer, in($register) value, options(nostack));
                    before
                },
                // SAFETY: the caller vouches for the address.
                _ => unsafe { pointer.replace($operation(*pointer, value)) },
            }
        }
    )*};
}

updates! {
    atomic_fetch_add_relaxed_u32_device(u32, reg32) = "atom.relaxed.gpu.global.add.u32 {}, [{}], {};", u32::wrapping_add;
    atomic_fetch_add_acqrel_u32_device(u32, reg32) = "atom.acq_rel.gpu.global.add.u32 {}, [{}], {};", u32::wrapping_add;
    atomic_fetch_add_relaxed_u64_device(u64, reg64) = "atom.relaxed.gpu.global.add.u64 {}, [{}], {};", u64::wrapping_add;
    atomic_fetch_add_relaxed_f32_device(f32, reg32) = "atom.relaxed.gpu.global.add.f32 {}, [{}], {};", core::ops::Add::add;
    atomic_fetch_or_relaxed_u32_device(u32, reg32) = "atom.relaxed.gpu.global.or.b32 {}, [{}], {};", core::ops::BitOr::bitor;
    atomic_fetch_max_relaxed_u32_device(u32, reg32) = "atom.relaxed.gpu.global.max.u32 {}, [{}], {};", u32::max;
}

macro_rules! loads_and_stores {
    ($($load:ident = $load_text:literal, $store:ident = $store_text:literal, $type:ty, $register:ident;)*) => {$(
        /// Reads what another block may be writing. The emulator lets other threads run first.
        ///
        /// # Safety
        /// See the [module](self).
        #[inline(always)]
        pub unsafe fn $load(pointer: *const $type) -> $type {
            core::cfg_select! {
                // SAFETY: the caller vouches for the address.
                target_os = "cuda" => unsafe {
                    let value: $type;
                    core::arch::asm!(concat!($load_text, " {}, [{}];"), out($register) value, in(reg64) pointer, options(nostack));
                    value
                },
                _ => {
                    crate::emulation::wait(crate::emulation::Wait::Turn);
                    // SAFETY: the caller vouches for the address.
                    unsafe { *pointer }
                }
            }
        }

        /// Writes what another block may be reading.
        ///
        /// # Safety
        /// See the [module](self).
        #[inline(always)]
        pub unsafe fn $store(pointer: *mut $type, value: $type) {
            core::cfg_select! {
                // SAFETY: the caller vouches for the address.
                target_os = "cuda" => unsafe {
                    core::arch::asm!(concat!($store_text, " [{}], {};"), in(reg64) pointer, in($register) value, options(nostack))
                },
                // SAFETY: the caller vouches for the address.
                _ => unsafe { *pointer = value },
            }
        }
    )*};
}

loads_and_stores! {
    atomic_load_relaxed_32_device = "ld.relaxed.gpu.global.u32",
    atomic_store_relaxed_32_device = "st.relaxed.gpu.global.u32", u32, reg32;
    atomic_load_acquire_32_device = "ld.acquire.gpu.global.u32",
    atomic_store_release_32_device = "st.release.gpu.global.u32", u32, reg32;
    atomic_load_relaxed_64_device = "ld.relaxed.gpu.global.u64",
    atomic_store_relaxed_64_device = "st.relaxed.gpu.global.u64", u64, reg64;
}
