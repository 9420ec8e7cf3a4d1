//! Address spaces, wide accesses and asynchronous copies.

/// `N` words that LLVM moves in one instruction. It may split any other aggregate into scalars.
#[derive(Clone, Copy)]
#[cfg_attr(target_os = "cuda", repr(simd))]
struct Words<const N: usize>([u32; N]);

/// The size of the widest accesses that tile a `V`, and so the alignment that they need.
const fn access_bytes<V>() -> usize {
    let bytes = 1 << size_of::<V>().trailing_zeros();
    if bytes < 16 { bytes } else { 16 }
}

/// Copies a `V` piece by piece. One side is a local, so the pieces are all that is left of it.
#[inline(always)]
unsafe fn copy_wide<V>(from: *const V, to: *mut V, is_load: bool) {
    let memory = if is_load { from.addr() } else { to.addr() };
    debug_assert!(memory.is_multiple_of(access_bytes::<V>()), "misaligned wide access");
    macro_rules! pieces {
        ($piece:ty) => {
            for index in 0..size_of::<V>() / size_of::<$piece>() {
                // SAFETY: the piece lies in both values, and the caller vouches for the alignment.
                unsafe {
                    let (from, to) =
                        (from.cast::<$piece>().add(index), to.cast::<$piece>().add(index));
                    if is_load { to.write_unaligned(*from) } else { *to = from.read_unaligned() }
                }
            }
        };
    }
    match const { access_bytes::<V>() } {
        16 => pieces!(Words<4>),
        8 => pieces!(Words<2>),
        4 => pieces!(u32),
        2 => pieces!(u16),
        _ => pieces!(u8),
    }
}

/// Reads a `V`, such as `[f32; 4]`, with the widest loads that divide its size, up to 16 bytes.
///
/// # Safety
/// `from` is readable and aligned to the size of those loads, and `V` has no padding.
#[inline(always)]
pub unsafe fn load_wide<V: Copy>(from: *const V) -> V {
    let mut value = core::mem::MaybeUninit::<V>::uninit();
    // SAFETY: the caller vouches for `from`, and the copy fills all of `value`.
    unsafe {
        copy_wide(from, value.as_mut_ptr(), true);
        value.assume_init()
    }
}

/// Writes a `V` with the widest stores that divide its size.
///
/// # Safety
/// As for [`load_wide`], and `to` is writable.
#[inline(always)]
pub unsafe fn store_wide<V: Copy>(to: *mut V, value: V) {
    // SAFETY: the caller vouches for `to`.
    unsafe { copy_wide(&value, to, false) }
}

/// Rust has no address spaces. Assuming one lets LLVM use its faster loads and stores.
///
/// # Safety
/// `in_space` is true.
#[cfg(target_os = "cuda")]
#[inline(always)]
pub(crate) unsafe fn assume_space(in_space: bool) {
    // SAFETY: the assembly is a comment, and the caller vouches for the assumption.
    unsafe {
        // Without a second use of the condition, LLVM drops the assumption.
        core::arch::asm!("// assume {}", in(reg16) u16::from(in_space), options(nomem, nostack));
        core::hint::assert_unchecked(in_space);
    }
}

/// Tells the compiler that `pointer` is in global memory.
///
/// It knows that of a kernel's bare pointer arguments, but not of pointers inside a struct.
///
/// # Safety
/// `pointer` is not null and does not point to shared or local memory.
#[inline(always)]
pub unsafe fn assume_global<T>(pointer: *const T) {
    core::cfg_select! {
        // SAFETY: the caller vouches for the space.
        target_os = "cuda" => unsafe {
            assume_space(nvvm!("isspacep.global", (pointer.cast() => *const u8) -> bool))
        },
        _ => { let _ = pointer; }
    }
}

macro_rules! global_accesses {
    ($($load:ident, $store:ident: $type:ty as $word:ty, $register:ident, $suffix:literal;)*) => {$(
        /// Reads global memory, for a pointer on which [`assume_global`] does not take hold.
        ///
        /// # Safety
        /// `from` is in global memory, aligned and readable.
        #[inline(always)]
        pub unsafe fn $load(from: *const $type) -> $word {
            core::cfg_select! {
                // SAFETY: the caller vouches for the address.
                target_os = "cuda" => unsafe {
                    let word: $word;
                    core::arch::asm!(concat!("ld.global.", $suffix, " {}, [{}];"), out($register) word, in(reg64) from, options(readonly, nostack));
                    word
                },
                // SAFETY: the caller vouches for the address.
                _ => <$word>::from(unsafe { *from }),
            }
        }

        /// Writes the low bits of `word` to global memory, for the same kind of pointer.
        ///
        /// # Safety
        /// `to` is in global memory, aligned and writable.
        #[inline(always)]
        pub unsafe fn $store(to: *mut $type, word: $word) {
            core::cfg_select! {
                // SAFETY: the caller vouches for the address.
                target_os = "cuda" => unsafe {
                    core::arch::asm!(concat!("st.global.", $suffix, " [{}], {};"), in(reg64) to, in($register) word, options(nostack))
                },
                // SAFETY: the caller vouches for the address.
                _ => unsafe { *to = word as $type },
            }
        }
    )*};
}

global_accesses! {
    load_global_8, store_global_8: u8 as u32, reg32, "u8";
    load_global_16, store_global_16: u16 as u32, reg32, "u16";
    load_global_32, store_global_32: u32 as u32, reg32, "u32";
    load_global_64, store_global_64: u64 as u64, reg64, "u64";
}

/// Starts a copy of one `T` (4, 8 or 16 bytes) from global to shared memory, sparing the registers.
///
/// The copy belongs to the group that the next [`copy_async_commit`] closes, and has arrived once
/// [`copy_async_wait`] has waited for that group. Below sm_80 it happens at once.
///
/// # Safety
/// `to` is in shared memory, `from` in global memory, and both are aligned to the size of `T`.
#[inline(always)]
pub unsafe fn copy_async<T: Copy>(to: *mut T, from: *const T) {
    const { assert!(matches!(size_of::<T>(), 4 | 8 | 16)) };
    core::cfg_select! {
        // SAFETY: the caller vouches for both addresses.
        target_os = "cuda" => unsafe {
            macro_rules! copy {
                ($cache:literal) => { core::arch::asm!(
                    concat!("{{ .reg .u64 to; cvta.to.shared.u64 to, {}; cp.async.", $cache, ".shared.global [to], [{}], {}; }}"),
                    in(reg64) to, in(reg64) from, const size_of::<T>(), options(nostack)
                ) };
            }
            match size_of::<T>() {
                _ if crate::ARCH < 80 => to.write(from.read()),
                16 => copy!("cg"),
                _ => copy!("ca"),
            }
        },
        _ => crate::emulation::current().copies.borrow_mut().start(to.cast(), from.cast(), size_of::<T>()),
    }
}

/// [`copy_async`] to `bytes` past `base`. Copies with one base and constant `bytes` share a
/// register for their address, which separate pointers do not.
///
/// # Safety
/// As for [`copy_async`], at that address.
#[inline(always)]
pub unsafe fn copy_async_past<T: Copy>(base: *mut u8, bytes: u32, from: *const T) {
    #[cfg(target_os = "cuda")]
    if crate::ARCH >= 80 {
        macro_rules! copy {
            ($cache:literal) => { core::arch::asm!(
                concat!(
                    "{{ .reg .u64 w; .reg .u32 to; cvta.to.shared.u64 w, {}; cvt.u32.u64 to, w; add.u32 to, to, {}; ",
                    "cp.async.", $cache, ".shared.global [to], [{}], {}; }}"
                ),
                in(reg64) base, in(reg32) bytes, in(reg64) from, const size_of::<T>(), options(nostack)
            ) };
        }
        // SAFETY: the caller vouches for both addresses.
        return unsafe { if size_of::<T>() == 16 { copy!("cg") } else { copy!("ca") } };
    }
    // SAFETY: the conditions are the caller's.
    unsafe { copy_async(base.add(bytes as usize).cast(), from) }
}

/// Closes the current group of this thread's [`copy_async`] calls.
#[inline(always)]
pub fn copy_async_commit() {
    core::cfg_select! {
        target_os = "cuda" => if crate::ARCH >= 80 {
            // SAFETY: only marks copies that were already started.
            unsafe { core::arch::asm!("cp.async.commit_group;", options(nostack)) }
        },
        _ => crate::emulation::current().copies.borrow_mut().commit(),
    }
}

/// Waits for all of this thread's committed groups but the latest `PENDING`.
#[inline(always)]
pub fn copy_async_wait<const PENDING: usize>() {
    core::cfg_select! {
        target_os = "cuda" => if crate::ARCH >= 80 {
            // SAFETY: only waits for copies that were already started.
            unsafe { core::arch::asm!("cp.async.wait_group {};", const PENDING, options(nostack)) }
        },
        _ => crate::emulation::current().copies.borrow_mut().finish(PENDING),
    }
}

/// Reads 16 bytes of global memory, and asks the L1 cache to keep them over data that streams past.
///
/// # Safety
/// `from` is in global memory, aligned to 16 bytes and readable.
#[inline(always)]
pub unsafe fn load_kept(from: *const [u32; 4]) -> [u32; 4] {
    core::cfg_select! {
        // SAFETY: the caller vouches for the address.
        target_os = "cuda" => unsafe {
            let (a, b, c, d);
            core::arch::asm!(
                "ld.global.L1::evict_last.v4.u32 {{{}, {}, {}, {}}}, [{}];",
                out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) from, options(readonly, nostack)
            );
            [a, b, c, d]
        },
        // SAFETY: the caller vouches for the address.
        _ => unsafe { load_wide(from) },
    }
}

/// Starts bringing the line that holds `address` into the L2 cache.
///
/// # Safety
/// `address` is in an allocation of global memory.
#[inline(always)]
pub unsafe fn prefetch<T>(address: *const T) {
    core::cfg_select! {
        // SAFETY: the caller vouches for the address, and no value changes.
        target_os = "cuda" => unsafe {
            core::arch::asm!("prefetch.global.L2 [{}];", in(reg64) address, options(readonly, nostack))
        },
        _ => { let _ = address; }
    }
}
