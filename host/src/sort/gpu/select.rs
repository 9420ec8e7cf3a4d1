//! Launches top-k.

use super::{Scratch, radix, short};
use crate::{
    Result,
    device::{Gpu, Grid},
};
use kernels_gpu::sort::{
    Column, KeyWord, Keys, Pairs,
    few::{FEW, TOP_LEN, select_few},
    limit::{STRATA, Sample},
    many::{MOST_BLOCKS, MOST_SPARE, Selection, Tally, WARPS, select_many},
    short::SHORT,
    sieve::{BATCH, Held, PIECES, Shares},
    tree::{Tree, grow_tree, level_len, upper_len},
};

/// The shared memory that the driver keeps for each block.
const RESERVED_BYTES: usize = 1024;

/// Past this many keys, a second block on a multiprocessor saves more in reading than it adds to the
/// grid's barriers. Tuned on an H100.
const SECOND_BLOCK: usize = 1 << 17;

/// A key that is found takes as long as reading this many.
const KEYS_A_FIND: usize = 16;

/// The keys for each draw of the sample. Each step between two drawn keys lets 1/512 of these pass,
/// and an H100 can hold about 50 steps.
const KEYS_A_DRAW: usize = 1 << 25;

/// # Safety
/// The columns are separate and on `gpu`. `k` is from 1 to the number of keys, and `out` holds `k`
/// keys and `k` 8-byte indices.
pub unsafe fn top_k(gpu: &Gpu, keys: Keys, k: usize, out: Pairs) -> Result<()> {
    let is_few = k <= FEW && u32::try_from(keys.len).is_ok();
    if !is_few && keys.len <= SHORT {
        // SAFETY: as the caller says.
        return unsafe { short::sort(gpu, keys, Column::INDICES, k, out) };
    }
    with_type!(keys.column.bytes(), K => {
        // SAFETY: as the caller says, and `K` holds a key.
        unsafe { if is_few { few::<K>(gpu, keys, k, out) } else { many::<K>(gpu, keys, k, out) } }
    }; 8 => u64, _ => u32)
}

/// # Safety
/// As for [`top_k`], with at most [`FEW`] wanted of fewer than 2^32 keys.
unsafe fn few<K: KeyWord>(gpu: &Gpu, keys: Keys, k: usize, out: Pairs) -> Result<()> {
    let top = (0..).take_while(|&level| level_len(keys.len, level) > TOP_LEN).count() as u32;
    // Each launch builds two levels.
    let mut upper = gpu.allocate(upper_len(keys.len, top.next_multiple_of(2)))?;
    let tree = Tree { keys, upper: upper.as_mut_ptr() };
    // SAFETY: the buffer holds every level that is built, which is all up to `top`.
    unsafe {
        for level in (0..top).step_by(2) {
            let [keys, parents, grandparents] = [0, 1, 2].map(|above| tree.level(level + above));
            let arguments = (keys, parents.column, grandparents.column);
            gpu.launch(grow_tree::<K>(), grandparents.len, arguments)?;
        }
        gpu.launch(select_few::<K>(), 1, (tree, top, k as u32, out))
    }
}

/// # Safety
/// As for [`top_k`].
unsafe fn many<K: KeyWord>(gpu: &Gpu, keys: Keys, k: usize, out: Pairs) -> Result<()> {
    // Only the sort of short arrays can drop keys that were not wanted.
    let spare = SHORT.saturating_sub(k).min(MOST_SPARE);
    let index_bytes = if u32::try_from(keys.len).is_ok() { 4 } else { 8 };
    let found = Scratch::new(gpu, k + spare, keys.column.bytes())?;
    let indices = Scratch::new(gpu, k + spare, index_bytes)?;
    let ((grid, shares), sample) = (share::<K>(gpu, keys.len, k)?, sample(keys.len, k));
    let selection = Selection { k: k as u64, spare: spare as u32, shares, sample };
    let mut tally = gpu.zeroed::<Tally>(1)?;
    // SAFETY: the shares meet the kernel's conditions, and both columns have room for the spare keys.
    unsafe {
        let unsorted = Pairs { keys: found.column, values: indices.column };
        gpu.launch(select_many::<K>(), grid, (keys, selection, tally.as_mut_ptr(), unsorted))?;
        let found = Keys { column: found.column, len: k + spare, ..keys };
        match spare {
            0 => radix::sort_pairs(gpu, found, indices.column, out),
            _ => short::sort(gpu, found, indices.column, k, out),
        }
    }
}

/// Shares `len` keys, of which `k` are wanted, among resident warps.
fn share<K: KeyWord>(gpu: &Gpu, len: usize, k: usize) -> Result<(Grid, Shares)> {
    let (kernel, bytes_a_place) = (select_many::<K>(), WARPS * size_of::<Held<K>>());
    let card = gpu.properties();
    let together = if len + KEYS_A_FIND * k > SECOND_BLOCK * card.multiprocessors { 2 } else { 1 };
    let bytes = card.shared_per_block / together - RESERVED_BYTES - kernel.shared;
    let room = (bytes / bytes_a_place).max(BATCH);
    let resident = gpu.resident_blocks(kernel, room * bytes_a_place)?;
    let most = resident.min(together * card.multiprocessors).clamp(1, MOST_BLOCKS);
    let piece = len.div_ceil(most * WARPS * PIECES).next_power_of_two().max(BATCH);
    let share = len.div_ceil(most * WARPS).next_multiple_of(piece);
    let room = room.min(share);
    let grid = Grid::from(len.div_ceil(share * WARPS)).shared(room * bytes_a_place);
    Ok((
        grid.cooperative(),
        Shares { piece_bits: piece.ilog2(), len: share as u32, room: room as u32 },
    ))
}

/// A sample whose limit the first `k` of `len` keys almost surely pass.
fn sample(len: usize, k: usize) -> Sample {
    let draws = (len / KEYS_A_DRAW).min(len / k / 8).max(1);
    let expected = (STRATA * draws * k) as f64 / len as f64;
    // Three standard deviations to spare. Where that is too few, the kernel reads the keys again.
    Sample { draws: draws as u32, rank: (expected + 3.0 * expected.sqrt()) as u32 + 2 }
}
