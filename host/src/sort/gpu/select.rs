//! Launches top-k.

use super::{Scratch, radix, short};
use crate::{
    Result,
    device::{Buffer, Gpu, Grid},
};
use kernels_gpu::sort::{
    Column, KeyWord, Keys, Pairs,
    few::{FEW, TOP_LEN, select_few},
    many::{Field, MANY_CHUNKS, MOST_BLOCKS, MOST_SPARE, Tally, select_many},
    short::SHORT,
    tree::{CHUNK, Tree, grow_tree, level_len, upper_len},
};

/// Up to this many keys a multiprocessor, reading them all for each round of selection costs less
/// than selecting twice. Tuned on an H100.
const REREAD: usize = 1 << 15;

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
    // SAFETY: the tree is built up to `top`, and outlives the launch in the stream's order.
    unsafe {
        let (tree, _memory) = grow::<K>(gpu, keys, top)?;
        gpu.launch(select_few::<K>(), 1, (tree, top, k as u32, out))
    }
}

/// # Safety
/// As for [`top_k`].
unsafe fn many<K: KeyWord>(gpu: &Gpu, keys: Keys, k: usize, out: Pairs) -> Result<()> {
    let everything =
        |keys: Keys| Field { keys, chunks: Column::INDICES, len: keys.len.div_ceil(CHUNK) };
    // Only the sort of short arrays can drop keys that were not wanted.
    let (room, spare) = (k + MOST_SPARE, SHORT.saturating_sub(k).min(MOST_SPARE));
    let found =
        [Scratch::new(gpu, room, size_of::<K>())?, Scratch::new(gpu, room, size_of::<u64>())?];
    let unsorted =
        Pairs { keys: found[0].column.with_bytes(keys.column.bytes()), values: found[1].column };
    // SAFETY: each field has at least `k` keys, and each output has room for the spare ones too.
    unsafe {
        if keys.len > REREAD * gpu.properties().multiprocessors && 2 * k * CHUNK < keys.len {
            let (tree, _memory) = grow::<K>(gpu, keys, 1)?;
            let chunks = Scratch::new(gpu, room, size_of::<u64>())?;
            let best = Pairs { keys: found[0].column, values: chunks.column };
            select::<K>(gpu, everything(tree.level(1)), k, MOST_SPARE, best)?;
            select::<K>(gpu, Field { keys, chunks: chunks.column, len: room }, k, spare, unsorted)?;
        } else {
            select::<K>(gpu, everything(keys), k, spare, unsorted)?;
        }
        let found = Keys { column: unsorted.keys, len: k + spare, ..keys };
        match spare {
            0 => radix::sort_pairs(gpu, found, unsorted.values, out),
            _ => short::sort(gpu, found, unsorted.values, k, out),
        }
    }
}

/// Builds at least `top` levels above `keys`, in the buffer returned.
///
/// # Safety
/// `keys` is on `gpu` and not empty, and `K` is the word for its keys.
unsafe fn grow<K: KeyWord>(
    gpu: &Gpu,
    keys: Keys,
    top: u32,
) -> Result<(Tree<K>, Buffer<'static, K>)> {
    let mut memory = gpu.allocate(upper_len(keys.len, top.next_multiple_of(2)))?;
    let tree = Tree { keys, upper: memory.as_mut_ptr() };
    for level in (0..top).step_by(2) {
        let [keys, parents, grandparents] = [0, 1, 2].map(|above| tree.level(level + above));
        // SAFETY: the buffer holds both new levels.
        unsafe {
            gpu.launch(
                grow_tree::<K>(),
                grandparents.len,
                (keys, parents.column, grandparents.column),
            )?
        };
    }
    Ok((tree, memory))
}

/// # Safety
/// `field` has at least `k` > 0 keys, and `out` has room for `k + spare` keys and 8-byte indices.
/// `spare` is at most [`MOST_SPARE`].
unsafe fn select<K: KeyWord>(
    gpu: &Gpu,
    field: Field,
    k: usize,
    spare: usize,
    out: Pairs,
) -> Result<()> {
    let kernel = select_many::<K>();
    let blocks =
        field.len.div_ceil(MANY_CHUNKS).min(gpu.resident_blocks(kernel, 0)?).min(MOST_BLOCKS);
    let mut tally = gpu.zeroed::<Tally>(1)?;
    // SAFETY: the blocks are resident and few enough, and the tally is zeroed.
    unsafe {
        gpu.launch(
            kernel,
            Grid::from(blocks).cooperative(),
            (field, k as u64, spare as u32, tally.as_mut_ptr(), out),
        )
    }
}
