//! Launches the sort of short arrays.

use crate::{Result, device::Gpu};
use kernels_gpu::sort::{
    Column, Keys, Pairs,
    short::{SHORT_BLOCKS, sort_short},
};

/// The keys that a block takes on average, where the card has room for that many blocks.
const SHARE: usize = 32;

/// Writes the first `wanted` keys in order, with their `values`.
///
/// # Safety
/// There are from 1 to `SHORT` keys. The columns are as [`sort_pairs`](super::radix::sort_pairs)
/// takes them, but `out` need only hold `wanted` pairs.
pub unsafe fn sort(gpu: &Gpu, keys: Keys, values: Column, wanted: usize, out: Pairs) -> Result<()> {
    let most = SHORT_BLOCKS.min(gpu.properties().multiprocessors);
    let (blocks, arguments) =
        (keys.len.div_ceil(SHARE).min(most), (keys, values, wanted as u32, out));
    // SAFETY: as the caller says, and `K` holds a key.
    with_type!(keys.column.bytes(), K => unsafe { gpu.launch(sort_short::<K>(), blocks, arguments) }; 8 => u64, _ => u32)
}
