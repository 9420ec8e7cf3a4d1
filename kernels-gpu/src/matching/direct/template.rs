//! A template as the left operands of the tensor-core products.

use super::{Entry, Layout, Levels, Pool, Report, Summary, layout::CHUNK, levels::Scale};
use crate::{
    block::reduce,
    matching::{THREADS, range::Range},
};
use core::ops::Add;
use cuda_std::{kernel, memory::store_wide, shared::dynamic_shared_mem, thread, warp::WARP_SIZE};

/// A lane's share of a banded matrix. Row `r` of the matrix holds a chunk of two template rows,
/// each shifted right by `r`. In a slim layout, rows 8 to 15 are rows 0 to 7 moved down by one.
pub type Fragment = [u32; 4];

const WARPS: usize = THREADS / WARP_SIZE as usize;

/// The pixels that a thread has in flight.
const BATCH: u32 = 4;

/// Writes the fragments of each channel, in the order of slice, digit, chunk and step. A channel's
/// last block instead writes its summary and its standard deviation. It also clears `report`,
/// and for bytes the [`Pool`], unless that is null.
///
/// # Safety
/// `template` holds the layout's pixels with `channels` samples each. `weights` holds one for each
/// pixel, or is null if they are all 1, as they are unless `L` is `u8`. The grid has
/// `layout.fragments().div_ceil(threads) + 1` blocks a channel, and the outputs have room for all.
#[kernel(threads = THREADS, shared = 7 * WARPS * size_of::<u64>(), each(L = [u8, u16, f32]))]
#[allow(clippy::too_many_arguments)]
pub unsafe fn prepare_template<L: Levels>(
    template: *const L,
    weights: *const u32,
    channels: usize,
    layout: Layout,
    fragments: *mut Fragment,
    summaries: *mut Summary,
    deviations: *mut f64,
    report: *mut Report,
    pool: *mut Entry,
) {
    let (scratch, thread) = (dynamic_shared_mem::<u64>(), thread::thread_idx_x());
    let blocks = layout.fragments().div_ceil(THREADS) as u32;
    let (channel, block) =
        ((thread::block_idx_x() / (blocks + 1)) as usize, thread::block_idx_x() % (blocks + 1));
    // SAFETY: only pixels of the template are read. A whole block takes each outer branch, and each
    // reduction has its own slots.
    unsafe {
        let pixel = |index: u32| template.add(index as usize * channels + channel).read();
        let mut range = Range::default();
        if !L::IS_INTEGER {
            visit(&layout, pixel, |pixel| range = range.join(Range::of(pixel.to_f32())));
            range.keys = [0, 1].map(|end| {
                reduce(range.keys[end], THREADS, scratch.add(end * WARPS).cast(), u32::max)
            });
        }
        let scale = if L::IS_INTEGER { Scale::default() } else { Scale::new(range, 0.0) };
        let is_masked = L::DIGITS == 1 && !weights.is_null();
        let tap = |index| {
            (pixel(index).level(&scale), if is_masked { *weights.add(index as usize) } else { 1 })
        };

        let index = block * THREADS as u32 + thread;
        if block == blocks {
            let mut sums = [0; 5];
            visit(&layout, tap, |(level, weight)| {
                let (level, upper, low) =
                    (u64::from(level), u64::from(level >> 8), u64::from(level & 255));
                // The last is four times the squared distance of the low digit from its middle.
                let terms =
                    [level, level * level, upper, upper * upper, (2 * low).abs_diff(255).pow(2)];
                sums = core::array::from_fn(|which| sums[which] + u64::from(weight) * terms[which]);
            });
            for which in 0..if L::IS_INTEGER { 2 } else { 5 } {
                sums[which] =
                    reduce(sums[which], THREADS, scratch.add((2 + which) * WARPS), Add::add);
            }
            if thread == 0 {
                (*summaries.add(channel), *deviations.add(channel)) = match L::IS_INTEGER {
                    true => Summary::exact(&layout, sums[0], sums[1]),
                    false => Summary::rounded(&layout, range, &scale, sums),
                };
            }
        } else if (index as usize) < layout.fragments() {
            store_wide(
                fragments.add(channel * layout.fragments() + index as usize),
                fragment(tap, &layout, index),
            );
        }
        if let Some(pool) = Pool::new(pool).filter(|_| L::DIGITS == 1) {
            pool.clear(&layout);
        }
        if thread::index_x() == 0 {
            *report = Report::default();
        }
    }
}

/// Gives `take` this thread's share of the template.
#[inline(always)]
fn visit<V: Copy>(layout: &Layout, read: impl Fn(u32) -> V, mut take: impl FnMut(V)) {
    for batch in 0..layout.pixels().div_ceil(BATCH * THREADS as u32) {
        let index =
            |item: usize| (batch * BATCH + item as u32) * THREADS as u32 + thread::thread_idx_x();
        let values: [V; BATCH as usize] =
            core::array::from_fn(|item| read(index(item).min(layout.pixels() - 1)));
        for item in 0..values.len() {
            if index(item) < layout.pixels() {
                take(values[item]);
            }
        }
    }
}

/// Fragment `index` of a channel. `tap` gives a pixel's level and weight.
#[inline(always)]
fn fragment(tap: impl Fn(u32) -> (u32, u32), layout: &Layout, index: u32) -> Fragment {
    let (lane, product, [height, width]) = (index % WARP_SIZE, index / WARP_SIZE, layout.template);
    let (step, chunk) = (product % layout.steps, product / layout.steps % layout.chunks);
    let (pass, digits) =
        (product / layout.steps / layout.chunks, layout.template_digits + layout.weight_digits);
    let (slice, digit) = ((pass / digits).min(layout.depth - 1), pass % digits);
    [0, 1, 2, 3].map(|register| {
        let (y, shift) = match layout.is_slim {
            true => ((2 * step + register / 2).wrapping_sub(register % 2), lane / 4),
            false => (step + register / 2 * layout.steps, lane / 4 + register % 2 * 8),
        };
        u32::from_le_bytes([0, 1, 2, 3].map(|byte| {
            let x = (CHUNK * chunk + lane % 4 * 4 + byte).wrapping_sub(shift);
            let (level, weight) =
                tap((slice * height + y.min(height - 1)) * width + x.min(width - 1));
            let value = match digit.checked_sub(layout.template_digits) {
                None => (level * weight) >> (8 * digit),
                Some(digit) => weight >> (8 * digit),
            };
            if y < height && x < width { value as u8 } else { 0 }
        }))
    })
}
