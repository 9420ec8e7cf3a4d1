//! Copies between any two arrays of one shape, wherever they lie.

mod host;
mod rgba;
mod tiles;
mod walk;

pub use host::{Run, copy_run};
pub use walk::Walk;

use super::Strided;
use crate::{
    Error, Result,
    device::{Cpu, Gpu, zeroed},
};

/// Copies `from` to `to`: bit for bit if their types are equal, and otherwise through `f32`.
///
/// # Safety
/// Both describe live memory of one shape, without overlap, and `to` is writable.
pub(super) unsafe fn copy(cpu: &Cpu, from: &Strided, to: &Strided) -> Result<()> {
    if to.len() == 0 {
        return Ok(());
    }
    // SAFETY: the caller's condition is that of each route.
    unsafe {
        match (&from.gpu, &to.gpu) {
            (None, None) => host::copy(&cpu.unwatched(), from, to),
            (None, Some(gpu)) => upload(gpu, from, to),
            (Some(gpu), None) => download(gpu, from, to),
            (Some(theirs), Some(gpu)) if theirs.ordinal() == gpu.ordinal() => on_gpu(gpu, from, to),
            (Some(theirs), Some(gpu)) => Err(Error::argument(
                "device",
                gpu,
                format!("{theirs}, where another of the call's arrays lies"),
            )),
        }
    }
}

/// Whether the bytes of one array are those of the other as they lie.
fn is_byte_copy(from: &Strided, to: &Strided) -> bool {
    let same_step = |axis: usize| from.shape[axis] == 1 || from.strides[axis] == to.strides[axis];
    from.dtype == to.dtype && (0..from.shape.len()).all(same_step) && from.is_packed()
}

/// The link carries bytes without gaps; the GPU reorders and converts them.
unsafe fn upload(gpu: &Gpu, from: &Strided, to: &Strided) -> Result<()> {
    // SAFETY: each step copies between the caller's arrays and scratch memory of their size.
    unsafe {
        if is_byte_copy(from, to) {
            gpu.upload_bytes(
                to.address,
                std::slice::from_raw_parts(from.address as *const u8, from.bytes()),
            )
        } else if from.is_packed() {
            let scratch = gpu.allocate::<u8>(from.bytes())?;
            let twin = Strided {
                address: scratch.as_ptr() as usize,
                gpu: Some(gpu.clone()),
                ..from.clone()
            };
            upload(gpu, from, &twin).and_then(|()| on_gpu(gpu, &twin, to))
        } else {
            through_host(from, from, to)
        }
    }
}

unsafe fn download(gpu: &Gpu, from: &Strided, to: &Strided) -> Result<()> {
    // SAFETY: each step copies between the caller's arrays and scratch memory of their size.
    unsafe {
        if is_byte_copy(from, to) {
            gpu.download_bytes(
                std::slice::from_raw_parts_mut(to.address as *mut u8, to.bytes()),
                from.address,
            )
        } else if to.is_packed() {
            let scratch = gpu.allocate::<u8>(to.bytes())?;
            let twin = Strided {
                address: scratch.as_ptr() as usize,
                gpu: Some(gpu.clone()),
                ..to.clone()
            };
            on_gpu(gpu, from, &twin).and_then(|()| download(gpu, &twin, to))
        } else {
            through_host(to, from, to)
        }
    }
}

/// Copies by way of a dense stand-in for the host array `gapped`.
unsafe fn through_host(gapped: &Strided, from: &Strided, to: &Strided) -> Result<()> {
    let mut scratch = zeroed::<u64>(gapped.bytes().div_ceil(8))?;
    let dense = Strided::dense(scratch.as_mut_ptr() as usize, gapped.dtype, &gapped.shape, None);
    // SAFETY: `dense` describes the scratch memory, which is large and aligned enough.
    unsafe { copy(&Cpu::default(), from, &dense).and_then(|()| copy(&Cpu::default(), &dense, to)) }
}

unsafe fn on_gpu(gpu: &Gpu, from: &Strided, to: &Strided) -> Result<()> {
    // SAFETY: all routes copy between the caller's arrays.
    unsafe {
        if is_byte_copy(from, to) {
            return gpu.copy_bytes(to.address, from.address, to.bytes());
        }
        let walk = Walk::new(from, to)?;
        if rgba::copy(gpu, from, to, &walk)? { Ok(()) } else { tiles::copy(gpu, from, to, &walk) }
    }
}
