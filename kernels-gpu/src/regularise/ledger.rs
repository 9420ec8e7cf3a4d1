//! What a run keeps on the GPU about each image, and the small kernels before and after its passes.
//!
//! The host reads it only when it must, so that a short run is queued whole and waited for once.

use super::{extent::Extent, stopping::Verdict};
use crate::block;
use cuda_std::atomic::{
    atomic_fetch_add_acqrel_u32_device, atomic_fetch_max_relaxed_u32_device,
    atomic_load_relaxed_32_device, atomic_store_relaxed_32_device,
};
use cuda_std::{kernel, shared, thread, warp::WARP_SIZE};

const THREADS: usize = 256;
const WARPS: usize = THREADS / WARP_SIZE as usize;
const SAMPLES_A_THREAD: usize = 16;
/// The samples in one of the [`Spans`].
pub const SPAN_LEN: usize = THREADS * SAMPLES_A_THREAD;

/// One image's entry. It starts as zeros.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Entry {
    /// The outcome of its tests.
    pub verdict: Verdict,
    /// That of its input.
    pub extent: Extent,
    /// The spans that the extent covers so far.
    pub surveyed: u32,
    /// That of the extent, once it covers all.
    pub level: f32,
    /// In the first entry only: 1 if an array has a value that is not allowed. Nothing is then written.
    pub is_refused: u32,
}

impl Entry {
    /// Counts the `extent` of one of the image's `spans`. The last to come sets the level.
    ///
    /// # Safety
    /// `entry` is in global memory, where nothing but this call changes it meanwhile.
    #[inline(always)]
    unsafe fn record(entry: *mut Self, mut extent: Extent, spans: u32) {
        // SAFETY: all that the blocks share changes atomically, and the count orders it.
        unsafe {
            let reaches = (&raw mut (*entry).extent.reaches).cast::<u32>();
            for side in 0..2 {
                atomic_fetch_max_relaxed_u32_device(reaches.add(side), extent.reaches[side]);
            }
            if atomic_fetch_add_acqrel_u32_device(&raw mut (*entry).surveyed, 1) + 1 == spans {
                for side in 0..2 {
                    extent.reaches[side] = atomic_load_relaxed_32_device(reaches.add(side));
                }
                (*entry).level = extent.level();
            }
        }
    }
}

/// A stack of images, each cut into spans that take a block each.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Spans {
    /// The samples of an image.
    pub image_len: usize,
    /// The spans that cover them.
    pub per_image: u32,
}

/// One block's samples.
struct Span {
    image: usize,
    /// The index of the first in the stack.
    start: usize,
    len: u32,
}

impl Spans {
    #[inline(always)]
    fn mine(&self) -> Span {
        let block = thread::block_idx_x();
        let (image, within) =
            ((block / self.per_image) as usize, (block % self.per_image) as usize * SPAN_LEN);
        let len = (self.image_len - within).min(SPAN_LEN) as u32;
        Span { image, start: image * self.image_len + within, len }
    }
}

/// Finds the extent of each image in `values`. If it `records`, that goes into the image's entry. If
/// it `checks`, the run is refused unless all values are within the `allowed` bounds.
///
/// # Safety
/// There is a block for each span of `values`. There is a first entry, and each that is recorded.
#[kernel(threads = THREADS, shared = size_of::<[[u32; WARPS]; 2]>())]
pub unsafe fn survey(
    values: *const f32,
    spans: Spans,
    records: bool,
    checks: bool,
    allowed: [f32; 2],
    entries: *mut Entry,
) {
    let (scratch, me) = (shared::dynamic_shared_mem::<u32>(), thread::thread_idx_x());
    let (span, mut extent) = (spans.mine(), Extent::default());
    // SAFETY: each index lies in the span, the whole block reduces, and entries change atomically.
    unsafe {
        for turn in 0..SAMPLES_A_THREAD {
            let index = (me + (turn * THREADS) as u32).min(span.len - 1);
            extent = extent.and(Extent::of(*values.add(span.start + index as usize)));
        }
        for side in 0..2 {
            let reach = &mut extent.reaches[side];
            *reach = block::reduce(*reach, THREADS, scratch.add(side * WARPS), u32::max);
        }
        if records && me == 0 {
            Entry::record(entries.add(span.image), extent, spans.per_image);
        }
        if checks && me == 0 && !extent.is_within(allowed) {
            atomic_store_relaxed_32_device(&raw mut (*entries).is_refused, 1);
        }
    }
}

/// Gives its level back to each image that stopped before `iterations`.
///
/// # Safety
/// There is a block for each span of `values`, and an entry for each image.
#[kernel(threads = THREADS)]
pub unsafe fn raise_stopped(
    values: *mut f32,
    spans: Spans,
    iterations: u32,
    entries: *const Entry,
) {
    let span = spans.mine();
    // SAFETY: the caller vouches for the entry, and each index lies in the span.
    unsafe {
        let Entry { verdict, level, .. } = *entries.add(span.image);
        let mut index = thread::thread_idx_x();
        while (1..iterations).contains(&verdict.stopped) && index < span.len {
            *values.add(span.start + index as usize) += level;
            index += THREADS as u32;
        }
    }
}

/// Zeroes the last sample along the middle axis of an array of shape `[outer, side, inner]`, unless
/// the run is refused.
///
/// # Safety
/// `values` holds that array, there are at least `outer * inner` threads, and there is a first entry.
#[kernel(threads = THREADS)]
pub unsafe fn zero_last_face(values: *mut f32, shape: [usize; 3], entries: *const Entry) {
    let [outer, side, inner] = shape;
    let (run, offset) = (thread::index_x() / inner, thread::index_x() % inner);
    // SAFETY: the caller vouches for the entry, and the index lies in the array.
    unsafe {
        if run < outer && (*entries).is_refused == 0 {
            values.add((run * side + side - 1) * inner + offset).write(0.0);
        }
    }
}
