//! Collectives at the edge of the data, and the faults that the emulator must catch.

use crate::support::compare::require_error;
use anyhow::{Result, ensure};
use kernels_gpu::probe::{self, Fault, THREADS};
use oxel::Device;

tests!(on Gpu: collectives_work_at_an_edge);
tests!(on Emulator: faults_are_caught, fresh_memory_is_poisoned);

fn collectives_work_at_an_edge(device: &Device) -> Result<()> {
    let (gpu, len) = (device.gpu()?, 45);
    let words: Vec<_> = (1..=len as u32).collect();
    let word = |index: usize| words.get(index).copied().unwrap_or(0);
    let cases: [(_, &dyn Fn(usize) -> u32); 3] = [
        (probe::edge_barrier(), &|index| word(index ^ 32)),
        (probe::edge_shuffle(), &|index| word(if index % 32 == 31 { index } else { index + 1 })),
        (probe::edge_product(), &|index| {
            2 * (0..4).map(|member| word(index / 4 * 4 + member)).sum::<u32>()
        }),
    ];
    for (kernel, expected) in cases {
        let mut data = gpu.upload(&words)?;
        // SAFETY: one block, on fewer words than it has threads.
        unsafe { gpu.launch(kernel, 1, (data.as_mut_ptr(), len))? };
        ensure!(data.download()? == (0..len).map(expected).collect::<Vec<_>>(), "{}", kernel.name);
    }
    Ok(())
}

fn faults_are_caught(device: &Device) -> Result<()> {
    use Fault::*;
    let gpu = device.gpu()?;
    for fault in
        [WritePastTheEnd, WriteBeforeTheStart, WritePastSharedMemory, SkipABarrier, SkipAShuffle]
    {
        let mut data = gpu.zeroed::<u32>(THREADS)?;
        // SAFETY: the emulator contains the fault.
        let launched =
            unsafe { gpu.launch(probe::faulty(), 1, (data.as_mut_ptr(), THREADS, fault)) };
        require_error(launched, &["faulty", "719"])?;
    }
    collectives_work_at_an_edge(device)
}

fn fresh_memory_is_poisoned(device: &Device) -> Result<()> {
    ensure!(device.gpu()?.allocate::<f32>(100)?.download()?.iter().all(|value| value.is_nan()));
    Ok(())
}
