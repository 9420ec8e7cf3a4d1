//! A template as the left operands of the tensor-core products.

use super::{Layout, Sum, layout::CHUNK};
use crate::{
    block::reduce,
    matching::{
        THREADS,
        term::{Term, clamp},
    },
};
use core::ops::Add;
use cuda_std::{
    kernel,
    math::{approx_rsqrt, sqrt_f64},
    memory::store_wide,
    shared::dynamic_shared_mem,
    thread,
    warp::WARP_SIZE,
};

/// A lane's share of a banded matrix. Row `r` of the matrix holds a chunk of two template rows,
/// each shifted right by `r`.
pub type Fragment = [u32; 4];

/// What scoring needs to know of one channel of a template.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Summary {
    /// The sum of the levels.
    sum: u64,
    /// One over the number of levels times their standard deviation, or 0 for a flat template.
    inverse_norm: f32,
}

impl Summary {
    /// The term of a window with this `product` with the template, and these sums of levels and squares.
    #[inline(always)]
    pub(super) fn term<P: Sum, S: Sum>(
        &self,
        layout: &Layout,
        product: P,
        [sum, squares]: [S; 2],
    ) -> Term {
        // Both are whole numbers: the count squared times a variance or covariance. If the first is 0,
        // so is the second.
        let spread = S::cross(squares, layout.pixels(), sum, sum);
        let covariance =
            P::cross(product, layout.pixels(), P::narrow(sum.into()), P::narrow(self.sum));
        let inverse = approx_rsqrt(spread.max(1.0));
        Term {
            score: clamp(covariance * inverse * self.inverse_norm),
            deviation: spread * inverse * layout.share,
        }
    }
}

const WARPS: usize = THREADS / WARP_SIZE as usize;

/// Writes the fragments of each channel, in the order of digit, chunk and step. A channel's last
/// block instead writes its summary and the standard deviation of its levels.
///
/// # Safety
/// `template` holds the layout's pixels with `channels` levels each. The grid has
/// `layout.fragments().div_ceil(threads) + 1` blocks a channel, and the outputs have room for all.
#[kernel(threads = THREADS, shared = WARPS * size_of::<[u64; 2]>(), each(L = [u8, u16, u32]))]
pub unsafe fn prepare_template<L: Copy + Into<u32> + 'static>(
    template: *const L,
    channels: usize,
    layout: Layout,
    fragments: *mut Fragment,
    summaries: *mut Summary,
    deviations: *mut f64,
) {
    let scratch = dynamic_shared_mem();
    let blocks = layout.fragments().div_ceil(THREADS) as u32;
    let (channel, block) =
        ((thread::block_idx_x() / (blocks + 1)) as usize, thread::block_idx_x() % (blocks + 1));
    // SAFETY: only pixels of the template are read, and a whole block takes each branch.
    unsafe {
        let level = |pixel: u32| template.add(pixel as usize * channels + channel).read().into();
        let index = block * THREADS as u32 + thread::thread_idx_x();
        if block == blocks {
            summarise(
                level,
                layout.pixels(),
                scratch,
                summaries.add(channel),
                deviations.add(channel),
            );
        } else if (index as usize) < layout.fragments() {
            store_wide(
                fragments.add(channel * layout.fragments() + index as usize),
                fragment(level, &layout, index),
            );
        }
    }
}

/// Fragment `index` of a channel.
#[inline(always)]
fn fragment(level: impl Fn(u32) -> u32, layout: &Layout, index: u32) -> Fragment {
    let (lane, product, [height, width]) = (index % WARP_SIZE, index / WARP_SIZE, layout.template);
    let (step, chunk) = (product % layout.steps, product / layout.steps % layout.chunks);
    let digit = product / layout.steps / layout.chunks;
    [0, 1, 2, 3].map(|register| {
        let (y, shift) = (step + register / 2 * layout.steps, lane / 4 + register % 2 * 8);
        u32::from_le_bytes([0, 1, 2, 3].map(|byte| {
            let x = (CHUNK * chunk + lane % 4 * 4 + byte).wrapping_sub(shift);
            let level = level(y.min(height - 1) * width + x.min(width - 1));
            if y < height && x < width { (level >> (8 * digit)) as u8 } else { 0 }
        }))
    })
}

/// Sums the `count` levels of a channel over the block.
///
/// # Safety
/// All threads make the call, `scratch` is the shared memory, and both outputs are writable.
#[inline(always)]
unsafe fn summarise(
    level: impl Fn(u32) -> u32,
    count: u32,
    scratch: *mut u64,
    summary: *mut Summary,
    deviation: *mut f64,
) {
    const BATCH: u32 = 8;
    let (thread, mut sum, mut squares) = (thread::thread_idx_x(), 0, 0);
    for batch in 0..count.div_ceil(BATCH * THREADS as u32) {
        for item in 0..BATCH {
            let pixel = (batch * BATCH + item) * THREADS as u32 + thread;
            let level = u64::from(level(pixel.min(count - 1)) * u32::from(pixel < count));
            (sum, squares) = (sum + level, squares + level * level);
        }
    }
    // SAFETY: the caller's conditions; each reduction has its own slots.
    unsafe {
        let sum = reduce(sum, THREADS, scratch, Add::add);
        let squares = reduce(squares, THREADS, scratch.add(WARPS), Add::add);
        if thread == 0 {
            let norm = sqrt_f64(Sum::cross(squares, count, sum, sum).into());
            summary.write(Summary {
                sum,
                inverse_norm: if norm > 0.0 { (1.0 / norm) as f32 } else { 0.0 },
            });
            deviation.write(norm / f64::from(count));
        }
    }
}
