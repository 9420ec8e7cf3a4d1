//! Picks the CPU or a GPU for one call.

use super::{
    Choice, Cost, Cpu, Device, Gpu, Properties, card, cost::arrays, free_memory::Reservation,
    host_memory::HOST,
};
use crate::{
    Error, Result,
    array::{Source, Strided, Target},
};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Starting the driver, making a context and loading a first kernel.
const START_UP_SECONDS: f64 = 0.2;
/// The time that a started GPU would have saved so far, in microseconds.
static FORGONE_MICROS: AtomicU64 = AtomicU64::new(0);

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
        self.backend_in_any_order(input, out, cost.and_reordering(input, out))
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
            (Choice::Auto, None) => {
                let on_cpu = cost.on_cpu(input, out);
                gpu_that_saves(|card| on_cpu - cost.on_gpu(card, input, out))
            }
        };
        let (progress, limit) = (self.progress.clone(), self.limit.clone());
        Ok(match gpu {
            Some(gpu) => Backend::Gpu(Gpu { progress, limit, ..gpu }),
            None => {
                let serial = cost.is_serial();
                Backend::Cpu(Cpu { progress, serial, limit: limit.map(|limit| limit.bytes) })
            }
        })
    }
}

/// The bytes that `array` takes as the type that kernels work on.
fn least_bytes(array: &Strided) -> usize {
    array.bytes() / array.dtype.size() * array.dtype.size().min(size_of::<f32>())
}

/// The first GPU, if it makes a `saving`, in seconds.
///
/// Start-up is paid once, so it counts against all that a GPU would have saved so far: one short
/// call never starts it, and a loop of them soon does.
fn gpu_that_saves(saving: impl Fn(Option<&Properties>) -> f64) -> Option<Gpu> {
    let card = card::FIRST.get().map(|card| &card.properties);
    let seconds = saving(card);
    if seconds <= 0.0 {
        return None;
    }
    let micros = (seconds.min(START_UP_SECONDS) * 1e6).ceil() as u64;
    let forgone = (FORGONE_MICROS.fetch_add(micros, Relaxed) + micros) as f64 / 1e6;
    if card.is_none() && forgone < START_UP_SECONDS {
        return None;
    }
    Gpu::open(0).ok().filter(|gpu| saving(Some(gpu.properties())) > 0.0)
}
