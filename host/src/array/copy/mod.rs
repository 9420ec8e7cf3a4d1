//! Copies between any two arrays of one shape, wherever they lie.

mod host;

use super::Strided;
use crate::{
    Error, Result,
    device::{Cpu, Gpu, zeroed},
};
use kernels_gpu::array::{self as kernels, MAX_AXES, PER_THREAD, Share, Walk};
use std::array;

/// An axis this short is taken for interleaved channels.
const MOST_CHANNELS: usize = 8;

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

/// Walks in the target's memory order, joining the axes that run on from each other in both arrays.
fn walk(from: &Strided, to: &Strided) -> Result<Walk> {
    let (from_type, to_type, none) = (from.dtype, to.dtype, [0; MAX_AXES]);
    let mut walk = Walk {
        sides: [1; MAX_AXES],
        from_strides: none,
        to_strides: none,
        len: to.len(),
        from_type,
        to_type,
    };
    let mut used = 0_usize;
    for axis in to.memory_order().into_iter().rev().filter(|&axis| to.shape[axis] > 1) {
        let strides = [from, to].map(|array| array.strides[axis] * array.dtype.size() as isize);
        let ends = |last: usize| {
            [walk.from_strides[last], walk.to_strides[last]]
                .map(|step| step * walk.sides[last] as isize)
        };
        if used > 0 && ends(used - 1) == strides {
            walk.sides[used - 1] *= to.shape[axis];
        } else if used < MAX_AXES {
            (walk.sides[used], [walk.from_strides[used], walk.to_strides[used]]) =
                (to.shape[axis], strides);
            used += 1;
        } else {
            return Err(Error::shape(
                "array",
                &to.shape,
                format!("contiguous, or have at most {MAX_AXES} axes"),
            ));
        }
    }
    Ok(walk)
}

unsafe fn on_gpu(gpu: &Gpu, from: &Strided, to: &Strided) -> Result<()> {
    // SAFETY: the walk describes the caller's arrays, and the grid covers it.
    unsafe {
        if is_byte_copy(from, to) {
            return gpu.copy_bytes(to.address, from.address, to.bytes());
        }
        let (walk, share) = share_out(walk(from, to)?);
        let blocks = walk.len.div_ceil(kernels::convert().threads as usize);
        let arguments = (from.address as *const u8, to.address as *mut u8, walk, share);
        gpu.launch(kernels::convert(), blocks, arguments)
    }
}

/// Cuts the longest axis into [`PER_THREAD`] parts, of which the last may overlap the one before.
/// Gives the walk over the first part, and where the others lie.
fn share_out(mut walk: Walk) -> (Walk, Share) {
    // Neighbouring threads take a source's interleaved channels, so that its sectors are read once.
    let nearest = nearest_in_source(&walk);
    if walk.sides[nearest] <= MOST_CHANNELS {
        walk.swap(0, nearest);
        walk.swap(1, nearest.max(1));
    }
    let axis = (0..MAX_AXES).max_by_key(|&axis| walk.sides[axis]).unwrap_or(0);
    let (side, part) = (walk.sides[axis], walk.sides[axis].div_ceil(PER_THREAD));
    let starts =
        |stride: isize| array::from_fn(|index| (index * part).min(side - part) as isize * stride);
    let share = Share { from: starts(walk.from_strides[axis]), to: starts(walk.to_strides[axis]) };
    (walk.sides[axis], walk.len) = (part, walk.len / side * part);
    (walk, share)
}

/// The axis along which the source's elements lie closest.
fn nearest_in_source(walk: &Walk) -> usize {
    let longer = (0..MAX_AXES).filter(|&axis| walk.sides[axis] > 1);
    longer.min_by_key(|&axis| walk.from_strides[axis].unsigned_abs()).unwrap_or(0)
}
