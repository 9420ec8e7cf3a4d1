//! Launches the radix sort.

use super::{Scratch, counting, short};
use crate::{
    Result,
    device::{Gpu, Grid},
};
use kernels_gpu::sort::{
    Column, KeyWord, Keys, Nothing, Pairs, RADIX, Word,
    resident::{RESIDENT_BLOCKS, RESIDENT_ITEMS, board_words, resident_threads, sort_resident},
    short::SHORT,
    sweep::{COUNT_TILE, Plan, WINDOW, count_digits, count_shared_bytes, sweep, sweep_threads},
    tile::{Job, THREAD_STEP, shared_bytes},
};

/// # Safety
/// `keys` and `out` are separate buffers on `gpu`, of one length and width.
pub unsafe fn sort_keys(gpu: &Gpu, keys: Keys, out: Column) -> Result<()> {
    // SAFETY: as the caller says.
    unsafe {
        if counting::suits(keys) && threads_on_chip::<u32, Nothing>(gpu, keys.len).is_none() {
            return counting::sort(gpu, keys, out);
        }
        sort_pairs(gpu, keys, Column::INDICES, Pairs { keys: out, values: Column::INDICES })
    }
}

/// # Safety
/// The columns are separate, on `gpu`, and of one length. The outputs have the inputs' widths, but
/// indices go to 8-byte elements, and [`Column::INDICES`] to itself for no values at all.
pub unsafe fn sort_pairs(gpu: &Gpu, keys: Keys, values: Column, output: Pairs) -> Result<()> {
    let Keys { column, len, order } = keys;
    if len == 0 {
        return Ok(());
    } else if len <= SHORT {
        // SAFETY: as the caller says.
        return unsafe { short::sort(gpu, keys, values, len, output) };
    }
    // Indices travel as 4 bytes until the last pass.
    let value_bytes = match (values.bytes(), output.values.bytes()) {
        (0, 8) if u32::try_from(len).is_ok() => 4,
        (4, _) => 4,
        (_, bytes) => bytes,
    };
    let key_bytes = column.bytes();
    // A buffer is needed only if the sort can have that many passes.
    let spare = |passes: usize, bytes: usize| {
        Scratch::new(gpu, if key_bytes >= passes { len } else { 0 }, bytes)
    };
    let memory;
    let between = if key_bytes <= 4 && (1..=4).contains(&value_bytes) {
        let holds_pairs = output.values.bytes() == 8;
        memory = [spare(2, 8)?, spare(3, if holds_pairs { 0 } else { 8 })?];
        [memory[0].column, if holds_pairs { output.values } else { memory[1].column }]
            .map(Pairs::zipped)
    } else {
        memory = [spare(2, key_bytes)?, spare(2, value_bytes)?];
        [
            Pairs { keys: memory[0].column, values: memory[1].column },
            Pairs { values: output.values.with_bytes(value_bytes), ..output },
        ]
    };
    let job = Job { input: Pairs { keys: column, values }, between, output, len, order };
    // SAFETY: the job's columns are as it says, and the words are wide enough.
    unsafe {
        match (key_bytes, value_bytes) {
            (..=4, 0) => run::<u32, Nothing, 28>(gpu, job),
            (..=4, ..=4) => run::<u32, u32, 24>(gpu, job),
            (..=4, _) => run::<u32, u64, 12>(gpu, job),
            (_, 0) => run::<u64, Nothing, 16>(gpu, job),
            (_, ..=4) => run::<u64, u32, 12>(gpu, job),
            _ => run::<u64, u64, 8>(gpu, job),
        }
    }
}

/// The fewest threads a block with which all tiles of `len` keys are on the chip at once, if they fit.
fn threads_on_chip<K, V>(gpu: &Gpu, len: usize) -> Option<usize> {
    let card = gpu.properties();
    (RADIX..=resident_threads::<K, V>()).step_by(THREAD_STEP).find(|&threads| {
        len <= threads * RESIDENT_ITEMS * card.multiprocessors.min(RESIDENT_BLOCKS)
            && shared_bytes::<K, V>(threads, RESIDENT_ITEMS) <= card.shared_per_block
    })
}

/// # Safety
/// `job` is not empty, and its keys and values fit `K` and `V`.
unsafe fn run<K: KeyWord, V: Word, const ITEMS: usize>(gpu: &Gpu, job: Job) -> Result<()> {
    // SAFETY: as the caller says, and a resident launch has at most one block a multiprocessor.
    unsafe {
        match threads_on_chip::<K, V>(gpu, job.len) {
            Some(threads) => run_resident::<K, V>(gpu, job, threads),
            None => run_sweeps::<K, V, ITEMS>(gpu, job),
        }
    }
}

/// # Safety
/// As for [`run`], and all tiles of `threads` threads fit on the chip.
unsafe fn run_resident<K: KeyWord, V: Word>(gpu: &Gpu, job: Job, threads: usize) -> Result<()> {
    let tiles = job.len.div_ceil(threads * RESIDENT_ITEMS);
    let boards_len = job.input.keys.bytes() * board_words(tiles);
    let mut zeros = gpu.zeroed::<u32>(boards_len + 1)?;
    let (boards, barrier) = (zeros.as_mut_ptr(), zeros.as_mut_ptr().wrapping_add(boards_len));
    let mut kernel = sort_resident::<K, V>();
    kernel.threads = threads as u32;
    let grid =
        Grid::from(tiles).shared(shared_bytes::<K, V>(threads, RESIDENT_ITEMS)).cooperative();
    // SAFETY: the grid and the zeros have the sizes that the kernel asks for.
    unsafe { gpu.launch(kernel, grid, (job, boards, barrier)) }
}

/// # Safety
/// As for [`run`].
unsafe fn run_sweeps<K: KeyWord, V: Word, const ITEMS: usize>(gpu: &Gpu, job: Job) -> Result<()> {
    const PLAN_WORDS: usize = size_of::<Plan>().div_ceil(size_of::<[u32; RADIX]>()) * RADIX;
    let card = gpu.properties();
    // Two blocks share a multiprocessor, so that one ranks while the other waits for memory.
    let fits = |&threads: &usize| 2 * shared_bytes::<K, V>(threads, ITEMS) <= card.shared_per_block;
    let threads = (RADIX..=sweep_threads::<K, V>())
        .step_by(THREAD_STEP)
        .take_while(fits)
        .last()
        .unwrap_or(RADIX);
    let tiles = job.len.div_ceil(threads * ITEMS);
    let mut zeros = gpu.zeroed::<u32>(PLAN_WORDS + (WINDOW + tiles) * RADIX)?;
    let (plan, status) =
        (zeros.as_mut_ptr().cast::<Plan>(), zeros.as_mut_ptr().wrapping_add(PLAN_WORDS));

    let copies = [32, 16, 8]
        .into_iter()
        .find(|&copies| count_shared_bytes::<K>(copies) <= card.shared_per_block)
        .unwrap_or(4);
    let blocks = card.multiprocessors.min(job.len.div_ceil(COUNT_TILE)).max(job.len >> 28);
    let keys = Keys { column: job.input.keys, len: job.len, order: job.order };
    let grid = Grid::from(blocks).shared(count_shared_bytes::<K>(copies));
    // SAFETY: the plan is zeroed, and no block gets 2^29 keys.
    unsafe { gpu.launch(count_digits::<K>(), grid, (keys, copies as u32, plan))? };

    let mut kernel = sweep::<K, V, ITEMS>();
    kernel.threads = threads as u32;
    let grid = Grid::from(tiles).shared(shared_bytes::<K, V>(threads, ITEMS));
    // SAFETY: the passes follow the count in order, on the grid and status that the kernel asks for.
    (0..keys.column.bytes() as u32)
        .try_for_each(|byte| unsafe { gpu.launch(kernel, grid, (job, byte, plan, status)) })
}
