//! Every operation under a failing driver, on many threads, and called thousands of times.

mod operations;

use self::operations::{Inputs, OPERATIONS};
use crate::support::{compare::require_close, runner::is_emulated};
use anyhow::{Context, Result, ensure};
use oxel::{Device, DeviceArray, Error};
use std::env;
use std::process::{Command, ExitCode};

tests!(on Cpu, Gpu: eight_threads_get_the_serial_results, repeated_calls_grow_no_memory);
tests!(on Emulator: each_failed_driver_call_is_an_error_that_leaks_nothing);

/// Names the check that a copy of this program is to run, with the device as its argument.
const ALONE: &str = "OXEL_TESTS_ALONE";

pub fn stand_in() -> Option<ExitCode> {
    let check = match &*env::var(ALONE).ok()? {
        "failures" => fail_each_driver_call,
        _ => repeat_calls,
    };
    let device = env::args().nth(1)?.parse().context("opening the device");
    let outcome = device.and_then(|device| check(&device)).inspect_err(|why| eprintln!("{why:#}"));
    Some(outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

/// Runs a check in a process of its own, where no other test allocates or calls the driver.
fn alone(check: &str, device: &Device) -> Result<()> {
    let mut copy = Command::new(env::current_exe()?);
    // Each thread fills caches of its own once, and among many, some get no task for a long time.
    // The allocator's would count as memory in use.
    copy.env("RAYON_NUM_THREADS", "2").env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    let output = copy.arg(device.to_string()).env(ALONE, check).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && complaint.is_empty(), "{}: {complaint}", output.status);
    Ok(())
}

fn each_failed_driver_call_is_an_error_that_leaks_nothing(device: &Device) -> Result<()> {
    alone("failures", device)
}

fn fail_each_driver_call(device: &Device) -> Result<()> {
    // SAFETY: the library is the emulator, which is loaded already.
    let emulator = unsafe { libloading::Library::new(env::var("OXEL_CUDA_DRIVER")?) }?;
    // SAFETY: it exports this function with this signature.
    let fail_call =
        unsafe { emulator.get::<extern "C" fn(usize) -> usize>(b"oxel_emulator_fail_call") }?;
    let (gpu, inputs) = (device.gpu()?, Inputs::new());
    for &(name, operation) in OPERATIONS {
        let expected = operation(device, &inputs).context(name)?;
        let mut errors = 0;
        for call in 1.. {
            let case = || format!("{name}, with driver call {call} failing");
            // With the tables gone, their uploads get their turn to fail too.
            gpu.release_memory()?;
            fail_call(call);
            let outcome = operation(device, &inputs);
            if fail_call(0) > 0 {
                ensure!(outcome.with_context(case)? == expected, case());
                break;
            }
            match outcome {
                Err(Error::Cuda(_) | Error::OutOfMemory { .. }) => errors += 1,
                // Some operations go on in pieces when an allocation fails.
                outcome => {
                    for (got, expected) in outcome.with_context(case)?.iter().zip(&expected) {
                        require_close(got, expected, 1e-4).with_context(case)?;
                    }
                }
            }
            ensure!(operation(device, &inputs).with_context(case)? == expected, "after {}", case());
            gpu.release_memory()?;
            ensure!(gpu.memory_in_use()? == 0, "{} leaks", case());
        }
        ensure!(errors >= 3, "{name} reports only {errors} failures");
    }
    Ok(())
}

fn eight_threads_get_the_serial_results(device: &Device) -> Result<()> {
    const THREADS: usize = 8;
    let (inputs, start) = (Inputs::new(), std::sync::Barrier::new(THREADS));
    let serial = OPERATIONS.iter().map(|(_, operation)| operation(device, &inputs));
    let serial = serial.collect::<Result<Vec<_>, _>>()?;
    // Each thread starts at another place in the table.
    let go_round = |thread: usize| {
        start.wait();
        let all = OPERATIONS.iter().zip(&serial).cycle().skip(thread * serial.len() / THREADS);
        all.take(serial.len()).try_for_each(|(&(name, operation), expected)| {
            ensure!(operation(device, &inputs).context(name)? == *expected, "{name} differs");
            Ok(())
        })
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|at| scope.spawn(move || go_round(at))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
    })
}

fn repeated_calls_grow_no_memory(device: &Device) -> Result<()> {
    alone("growth", device)
}

fn repeat_calls(device: &Device) -> Result<()> {
    /// What the threads and the driver may keep in their caches.
    const SLACK_BYTES: usize = 64 << 10;
    let calls = if is_emulated(device) { 200 } else { 10_000 };
    let inputs = Inputs::new();
    if device.gpu().is_ok() {
        // A card keeps a few pinned buffers, and this makes them all.
        DeviceArray::upload(device, &ndarray::Array1::<u8>::zeros(64 << 20))?;
    }
    let memory_after = |calls: usize| -> Result<_> {
        for &(name, operation) in OPERATIONS.iter().cycle().take(calls) {
            operation(device, &inputs).context(name)?;
        }
        let on_card = device.gpu().map_or(Ok(0), |gpu| gpu.memory_in_use())?;
        Ok((heap_in_use(), on_card))
    };
    let before = memory_after((calls / 10).max(OPERATIONS.len()))?;
    let after = memory_after(calls)?;
    ensure!(after.1 == before.1, "device memory grew from {} to {} bytes", before.1, after.1);
    ensure!(
        after.0.zip(before.0).is_none_or(|(after, before)| after <= before + SLACK_BYTES),
        "host memory grew from {:?} to {:?} bytes",
        before.0,
        after.0
    );
    Ok(())
}

/// The bytes that this process has allocated, the driver's included, where the C library says.
fn heap_in_use() -> Option<usize> {
    cfg_select! {
        all(target_os = "linux", target_env = "gnu") => {
            // SAFETY: the call only reads the allocator's counters.
            let heap = unsafe { libc::mallinfo2() };
            Some(heap.uordblks + heap.hblkhd)
        }
        _ => None,
    }
}
