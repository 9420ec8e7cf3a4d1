//! What kernels use in place of `std`.
//!
//! This is not the published `cuda_std`, which no longer builds. It keeps that crate's names where
//! the two overlap. All intrinsics and inline PTX of the project live here.
//!
//! Each function has two bodies. On the GPU it is an instruction or so, with a fallback where
//! sm_75 lacks one. Elsewhere it is plain Rust: arithmetic runs as it is, which lets the CPU back
//! end share formulas, and anything that involves other threads goes through the emulator.
//!
//! Collectives (barriers, shuffles, votes, matrix products) must be LLVM intrinsics behind
//! `#[inline(always)]`, and so must every function that contains one. LLVM does not know that an
//! `asm!` block or an ordinary call is convergent, and may copy it into both arms of a branch.
#![no_std]
#![cfg_attr(
    target_os = "cuda",
    feature(abi_unadjusted, asm_experimental_arch, core_intrinsics, link_llvm_intrinsics),
    feature(repr_simd, stdarch_nvptx),
    allow(internal_features)
)]

#[cfg(not(target_os = "cuda"))]
extern crate std;

#[macro_use]
mod instruction;

pub mod atomic;
pub mod bits;
#[cfg(not(target_os = "cuda"))]
pub mod emulation;
mod float;
pub mod half;
pub mod launch;
pub mod math;
pub mod memory;
pub mod mma;
pub mod shared;
pub mod thread;
pub mod warp;

pub use cuda_std_macros::kernel;
pub use float::GpuFloat;

/// The compute capability being compiled for, such as 75 or 90. Off the GPU it is 75.
pub const ARCH: u32 = match option_env!("CUDA_ARCH") {
    Some(text) if cfg!(target_os = "cuda") => match u32::from_str_radix(text, 10) {
        Ok(arch) => arch,
        Err(_) => panic!("CUDA_ARCH must be a number such as 75"),
    },
    _ => 75,
};

#[cfg(target_os = "cuda")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: a trap ends the launch with an error, which is what a panic should do.
    unsafe { core::arch::nvptx::trap() }
}
