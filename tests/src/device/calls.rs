//! Naming devices, threads, progress and cancelling.

use crate::support::{compare::require_error, random};
use anyhow::{Result, ensure};
use oxel::{Device, Error, Operation, device::Cpu, noise::AddNoise};
use std::{
    ops::ControlFlow,
    sync::{
        Arc, Mutex, RwLock,
        atomic::{AtomicUsize, Ordering},
    },
};

tests!(on Cpu: devices_are_read_by_name, progress_rises_and_can_cancel, busy_threads_hold_up_no_other_call);
tests!(on Cpu, Gpu: threads_get_the_serial_results);
tests!(on Gpu: a_missing_gpu_never_falls_back, tables_are_built_once);

fn devices_are_read_by_name(_: &Device) -> Result<()> {
    for name in ["auto", "cpu"] {
        ensure!(name.parse::<Device>()?.to_string() == name);
    }
    ["gpu", "cuda:", "cuda:-1", ""]
        .iter()
        .try_for_each(|name| require_error(name.parse::<Device>(), &["device", "cuda:N"]))
}

fn progress_rises_and_can_cancel(device: &Device) -> Result<()> {
    let (image, reports) = (random::<f32>(&[1 << 22], 1), Arc::new(Mutex::new(Vec::new())));
    let log = reports.clone();
    let watched = device.clone().with_progress(move |fraction| {
        log.lock().expect("no panic").push(fraction);
        ControlFlow::Continue(())
    });
    AddNoise::new(1.0).run(&watched.stage(1, 2), &image)?;
    let reports = reports.lock().expect("no panic");
    ensure!(
        !reports.is_empty()
            && reports.is_sorted()
            && reports.iter().all(|done| (0.5..=1.0).contains(done)),
        "{reports:?}"
    );

    let cancelling = device.clone().with_progress(|_| ControlFlow::Break(()));
    ensure!(matches!(AddNoise::new(1.0).run(&cancelling, &image), Err(Error::Cancelled)));
    Ok(())
}

fn threads_get_the_serial_results(device: &Device) -> Result<()> {
    let run =
        |seed: u64| AddNoise::new(9.0).seed(seed).run(device, &random::<u16>(&[90_000], seed));
    let together: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|seed| scope.spawn(move || run(seed))).collect();
        threads.into_iter().map(|thread| thread.join().expect("no panic")).collect()
    });
    for (seed, result) in (0..).zip(together) {
        ensure!(result? == run(seed)?);
    }
    Ok(())
}

fn a_missing_gpu_never_falls_back(_: &Device) -> Result<()> {
    require_error(Device::cuda(99), &["no GPU cuda:99"])
}

fn tables_are_built_once(device: &Device) -> Result<()> {
    let gpu = device.gpu()?;
    let table = |key: usize, value: u32| gpu.cached(&[key], move || vec![value]);
    ensure!(table(1, 10)?.download()? == [10] && table(2, 20)?.download()? == [20]);
    let held = table(1, 99)?;
    gpu.release_memory()?;
    ensure!(held.download()? == [10] && table(1, 99)?.download()? == [99]);
    Ok(())
}

fn busy_threads_hold_up_no_other_call(device: &Device) -> Result<()> {
    let (cpu, gate, entered) = (Cpu::default(), RwLock::new(()), AtomicUsize::new(0));
    let closed = gate.write();
    std::thread::scope(|scope| {
        // Two calls take every thread that is idle, and keep it until the gate opens.
        for _ in 0..2 {
            scope.spawn(|| {
                entered.fetch_add(1, Ordering::Relaxed);
                cpu.for_each(0..cpu.threads(), |_| drop(gate.read()))
            });
        }
        while entered.load(Ordering::Relaxed) < 2 {
            std::thread::yield_now();
        }
        let noisy = AddNoise::new(1.0).run(device, &random::<f32>(&[1 << 20], 1));
        drop(closed);
        Ok(noisy.map(drop)?)
    })
}
