//! Collectives at the edge of the data, a card's limits, and the faults that the emulator catches.

use crate::support::compare::require_error;
use anyhow::{Result, ensure};
use kernels_gpu::probe::{self, Fault, THREADS};
use oxel::{Device, device::Grid};
use std::{env, process::Command};

tests!(on Gpu:
    collectives_work_at_an_edge, launches_keep_to_the_limits, a_kernel_without_ptx_is_named,
    the_baseline_can_be_forced,
);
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

fn launches_keep_to_the_limits(device: &Device) -> Result<()> {
    let (gpu, kernel) = (device.gpu()?, probe::edge_barrier());
    let mut data = gpu.zeroed::<u32>(1)?;
    // SAFETY: with no words to work on, any number of blocks may run.
    let mut launch =
        |kernel, grid: Grid| unsafe { gpu.launch(kernel, grid, (data.as_mut_ptr(), 0)) };

    let most = gpu.properties().shared_per_block;
    launch(kernel, Grid::from(1).shared(most - kernel.shared))?;
    let refused = launch(kernel, Grid::from(1).shared(most - kernel.shared + 1));
    require_error(refused, &["edge_barrier", "shared memory", &most.to_string()])?;

    let resident = gpu.resident_blocks(kernel, 0)?;
    launch(kernel, Grid::from(resident).cooperative())?;
    let refused = launch(kernel, Grid::from(resident + 1).cooperative());
    require_error(refused, &["blocks at once", &resident.to_string()])?;

    let mut wider = kernel;
    wider.threads += 1;
    require_error(launch(wider, 1.into()), &["65 threads", "64"])?;
    require_error(launch(kernel, [1, 65_536].into()), &["grid", "65535"])?;
    Ok(gpu.synchronize()?)
}

fn a_kernel_without_ptx_is_named(device: &Device) -> Result<()> {
    let mut kernel = probe::edge_barrier();
    kernel.name = "never_compiled";
    let found = device.gpu()?.resident_blocks(kernel, 0);
    require_error(found, &["never_compiled", "cargo xtask ptx", "include_kernels!"])
}

/// The variable is read once, so this runs itself again in a process that has it.
fn the_baseline_can_be_forced(device: &Device) -> Result<()> {
    if env::var_os("OXEL_CUDA_BASELINE").is_some() {
        let card = device.gpu()?.properties().clone();
        ensure!((card.capability, card.shared_per_block) == (75, 64 << 10), "{card:?}");
        return collectives_work_at_an_edge(device);
    }
    let mut again = Command::new(env::current_exe()?);
    let output = again.arg("the_baseline_can_be_forced").env("OXEL_CUDA_BASELINE", "1").output()?;
    let summary = String::from_utf8(output.stdout)?;
    ensure!(summary.contains("1 passed; 0 failed"), summary);
    Ok(())
}

fn faults_are_caught(device: &Device) -> Result<()> {
    let gpu = device.gpu()?;
    for (fault, words) in [
        (Fault::WritePastTheEnd, "byte 256 is outside an allocation of 256 bytes; test each index"),
        (Fault::WriteBeforeTheStart, "byte -4 is outside an allocation"),
        (Fault::WritePastSharedMemory, "byte 4 is outside the shared memory of 4 bytes"),
        (Fault::SkipABarrier, "thread 7 skips the barrier at kernels-gpu/src/probe/mod.rs:"),
        (Fault::SkipAShuffle, "some lanes of 0xffffffff skip; let every lane make the call"),
    ] {
        let mut data = gpu.zeroed::<u32>(THREADS)?;
        // SAFETY: the emulator contains the fault.
        let launched =
            unsafe { gpu.launch(probe::faulty(), 1, (data.as_mut_ptr(), THREADS, fault)) };
        require_error(launched, &["faulty", "719", words])?;
    }
    collectives_work_at_an_edge(device)
}

fn fresh_memory_is_poisoned(device: &Device) -> Result<()> {
    ensure!(device.gpu()?.allocate::<f32>(100)?.download()?.iter().all(|value| value.is_nan()));
    Ok(())
}
