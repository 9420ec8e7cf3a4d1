//! Picks the CPU or a GPU for one call.

use super::{Choice, Cpu, Device, Gpu, card, free_memory::Reservation, host_memory::HOST};
use crate::{
    Error, Result,
    array::{Source, Strided, Target},
};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Starting the driver, making a context and loading a first kernel.
const START_UP_SECONDS: f64 = 0.2;
/// A launch, two small copies and a wait.
const ROUND_TRIP_SECONDS: f64 = 35e-6;
/// A copy to or from the card that one thread stages.
const LONE_BYTES_A_SECOND: f64 = 8e9;
/// Copies to the card and back that all threads stage.
const LINK_BYTES_A_SECOND: [f64; 2] = [36e9, 28e9];
/// A host copy in another order. Its new pages come no faster with more threads.
const REORDERED_BYTES_A_SECOND: f64 = 9e9;
/// Waking the other threads and waiting for the last.
const WAKE_SECONDS: f64 = 120e-6;
/// Less work than this stays on one thread.
const SERIAL_SECONDS: f64 = 250e-6;

/// The time that a started GPU would have saved so far, in microseconds.
static FORGONE_MICROS: AtomicU64 = AtomicU64::new(0);

/// A rough estimate of a call's work, with its data in place.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// The time on one core, raised for work that gains little from more threads.
    pub cpu_seconds: f64,
    /// The time on a GPU.
    pub gpu_seconds: f64,
}

impl Cost {
    /// Adds `seconds` on the CPU that its threads cannot share.
    pub(crate) fn and_unshared(self, seconds: f64) -> Self {
        let is_serial = self.cpu_seconds + seconds < SERIAL_SECONDS || seconds == 0.0;
        let threads = if is_serial { 1 } else { Cpu::default().threads() };
        Self { cpu_seconds: self.cpu_seconds + seconds * threads as f64, ..self }
    }
}

/// Where one call runs.
#[derive(Clone, Debug)]
pub enum Backend {
    /// On the host's threads.
    Cpu(Cpu),
    /// On a stream of a GPU.
    Gpu(Gpu),
}

impl From<Backend> for Device {
    fn from(backend: Backend) -> Self {
        match backend {
            Backend::Cpu(cpu) => cpu.into(),
            Backend::Gpu(gpu) => gpu.into(),
        }
    }
}

impl Device {
    /// Runs `work` on `input` and `out`. If `auto` sent host data to a GPU that has no room for it,
    /// runs it again on the CPU.
    pub(crate) fn attempt<R>(
        &self,
        input: Source,
        out: &mut [Target],
        work: impl FnMut(&Self, Source, Vec<Target>) -> Result<R>,
    ) -> Result<R> {
        let arrays = [input.strided()].into_iter().chain(out.iter().map(Target::strided));
        let moved: usize = arrays.filter(|array| array.gpu.is_none()).map(least_bytes).sum();
        self.attempt_in_pieces(input, out, work).map_err(|error| match error {
            // The call may have failed before it had made room for all its arrays.
            Error::OutOfMemory { bytes, place, limit } if place != HOST => {
                Error::OutOfMemory { bytes: bytes.max(moved), place, limit }
            }
            other => other,
        })
    }

    /// [`attempt`](Self::attempt), for work that need not hold its arrays whole.
    pub(crate) fn attempt_in_pieces<R>(
        &self,
        input: Source,
        out: &mut [Target],
        mut work: impl FnMut(&Self, Source, Vec<Target>) -> Result<R>,
    ) -> Result<R> {
        let on_host = out.iter().map(Target::strided).filter(|array| array.gpu.is_none());
        let _results = Reservation::new(on_host.map(Strided::bytes).sum());
        let may_move = matches!(self.choice, Choice::Auto) && input.gpu().is_none();
        let mut run =
            |device| work(device, input.clone(), out.iter_mut().map(Target::reborrow).collect());
        let cpu = Self { choice: Choice::Cpu, ..self.clone() };
        match run(self) {
            Err(Error::OutOfMemory { place, .. }) if may_move && place != HOST => run(&cpu),
            result => result,
        }
    }

    /// Decides where to run a call that reads `input` and fills `out`.
    pub(crate) fn backend(
        &self,
        input: &Source,
        out: Option<&Target>,
        cost: Cost,
    ) -> Result<Backend> {
        // A GPU takes these as they lie, and reorders them in no time.
        let turned = arrays(input, out).filter(|array| array.gpu.is_none() && array.is_turned());
        let reordering =
            turned.map(Strided::bytes).sum::<usize>() as f64 / REORDERED_BYTES_A_SECOND;
        self.backend_in_any_order(input, out, cost.and_unshared(reordering))
    }

    /// [`backend`](Self::backend), for work that the CPU too does on the arrays as they lie.
    pub(crate) fn backend_in_any_order(
        &self,
        input: &Source,
        out: Option<&Target>,
        cost: Cost,
    ) -> Result<Backend> {
        let holder = arrays(input, out).find_map(|array| array.gpu.clone());
        let gpu = match (&self.choice, holder) {
            (Choice::Cpu, _) => None,
            (Choice::Cuda(named), Some(holder)) if named.ordinal() != holder.ordinal() => {
                return Err(Error::argument(
                    "device",
                    named,
                    format!("{holder}, where the data lies"),
                ));
            }
            (_, Some(holder)) => Some(holder),
            (Choice::Cuda(named), None) => Some(named.clone()),
            (Choice::Auto, None) => faster_gpu(
                cost,
                arrays(input, out).zip(LINK_BYTES_A_SECOND).map(copy_seconds).sum(),
            ),
        };
        let (progress, limit) = (self.progress.clone(), self.limit.clone());
        Ok(match gpu {
            Some(gpu) => Backend::Gpu(Gpu { progress, limit, ..gpu }),
            None => {
                let serial = cost.cpu_seconds < SERIAL_SECONDS;
                Backend::Cpu(Cpu { progress, serial, limit: limit.map(|limit| limit.bytes) })
            }
        })
    }
}

fn arrays<'a>(input: &'a Source, out: Option<&'a Target>) -> impl Iterator<Item = &'a Strided> {
    [input.strided()].into_iter().chain(out.map(Target::strided))
}

/// The bytes that `array` takes as the type that kernels work on.
fn least_bytes(array: &Strided) -> usize {
    array.bytes() / array.dtype.size() * array.dtype.size().min(size_of::<f32>())
}

fn copy_seconds((array, link_rate): (&Strided, f64)) -> f64 {
    let [alone, together] =
        [LONE_BYTES_A_SECOND, link_rate].map(|rate| array.bytes() as f64 / rate);
    // The link is busy while the last threads wake.
    alone.min(WAKE_SECONDS / 2.0 + together)
}

/// The first GPU, if it beats the CPU with the time of the copies added.
///
/// Start-up is paid once, so it counts against all that a GPU would have saved so far: one short
/// call never starts it, and a loop of them soon does.
fn faster_gpu(cost: Cost, copy_seconds: f64) -> Option<Gpu> {
    let on_gpu = ROUND_TRIP_SECONDS + copy_seconds + cost.gpu_seconds;
    // Asking for the number of threads starts them, which a short call should not pay for.
    let on_cpu = if cost.cpu_seconds < SERIAL_SECONDS {
        cost.cpu_seconds
    } else {
        WAKE_SECONDS + cost.cpu_seconds / Cpu::default().threads() as f64
    };
    let saving = on_cpu - on_gpu;
    if saving <= 0.0 {
        return None;
    }
    let micros = (saving.min(START_UP_SECONDS) * 1e6).ceil() as u64;
    let forgone = (FORGONE_MICROS.fetch_add(micros, Relaxed) + micros) as f64 / 1e6;
    if card::opened().contains(&0) || forgone >= START_UP_SECONDS {
        Gpu::open(0).ok()
    } else {
        None
    }
}
