//! Launches the sort of 8 and 16-bit keys alone.

use crate::{
    Result,
    array::Pixel,
    device::{Gpu, Grid},
};
use kernels_gpu::sort::{
    Column, Keys,
    counting::{
        COUNTING_THREADS, copies, count_ordinals, ordinals, packet_len, packets_written, write_runs,
    },
};

/// Whether the keys are narrow, and their counts fit 32 bits.
pub fn suits(keys: Keys) -> bool {
    keys.column.bytes() <= 2 && u32::try_from(keys.len).is_ok()
}

/// # Safety
/// The keys [suit](suits). They and `out` are separate buffers on `gpu`, of one length and width.
pub unsafe fn sort(gpu: &Gpu, keys: Keys, out: Column) -> Result<()> {
    // SAFETY: as the caller says, and `T` has the keys' width.
    with_type!(keys.column.bytes(), T => unsafe { run::<T>(gpu, keys, out) }; 1 => u8, _ => u16)
}

/// # Safety
/// As for [`sort`], and `T` has the keys' width.
unsafe fn run<T: Pixel + Into<u32>>(gpu: &Gpu, keys: Keys, out: Column) -> Result<()> {
    let (Keys { column, len, order }, card) = (keys, gpu.properties());
    let (count, write) = (count_ordinals::<T>(), write_runs::<T>());
    let bin_bytes = copies::<T>() * size_of::<u32>();
    let bins =
        ordinals::<T>().min(1 << ((card.shared_per_block - count.shared) / bin_bytes).ilog2());
    let (rows, packets) = (ordinals::<T>() / bins, len.div_ceil(packet_len::<T>()));
    let columns = (card.multiprocessors / rows).clamp(1, packets.div_ceil(COUNTING_THREADS));
    let mut ends = gpu.zeroed::<u32>(ordinals::<T>())?;
    // SAFETY: buffers are aligned, and the grids are those that the kernels ask for.
    unsafe {
        let grid = Grid::from([columns, rows]).shared(bins * bin_bytes);
        let keys = column.start::<T>().cast_const();
        gpu.launch(count, grid, (keys, len, order, bins as u32, ends.as_mut_ptr()))?;
        let blocks = packets.div_ceil(packets_written::<T>() * write.threads as usize);
        gpu.launch(write, blocks, (ends.as_ptr(), len, order, out.start()))
    }
}
