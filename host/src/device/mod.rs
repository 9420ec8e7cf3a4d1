//! Where work runs. Most programs need only [`Device`]; the rest serves kernels of your own.

mod backend;
mod buffer;
mod cache;
mod card;
mod choice;
mod cost;
mod cpu;
mod driver;
mod error;
mod event;
mod free_memory;
mod functions;
mod gpu;
mod host_memory;
mod launch;
mod limit;
mod pinned;
mod progress;
mod range;
mod scratch;
mod timing;
mod transfer;

pub(crate) use buffer::ALIGNMENT;
pub use buffer::Buffer;
pub use card::Properties;
pub(crate) use choice::Backend;
pub(crate) use cost::Cost;
pub use error::CudaError;
pub(crate) use event::Event;
pub(crate) use free_memory::Reservation;
pub use gpu::Gpu;
pub(crate) use host_memory::{CACHE_LINE, prefetch, reserved, sparsely_zeroed};
pub use launch::Grid;
pub(crate) use progress::Pacer;
pub(crate) use scratch::Scratch;
#[doc(hidden)]
pub use {cpu::Cpu, functions::PtxTable, host_memory::zeroed, inventory::submit};

use crate::{Error, Result};
use limit::Limit;
use progress::Progress;
use std::{fmt, ops::ControlFlow, str::FromStr, sync::Arc};

/// Where operations run. It is cheap to clone, and safe to share between threads.
#[derive(Clone, Debug, Default)]
pub struct Device {
    choice: Choice,
    progress: Progress,
    limit: Option<Arc<Limit>>,
}

#[derive(Clone, Debug, Default)]
enum Choice {
    #[default]
    Auto,
    Cpu,
    Cuda(Gpu),
}

impl Device {
    /// Chooses for each call. Data on a GPU stays there, and host data goes to the first GPU when
    /// that is faster, transfers and start-up counted.
    pub fn auto() -> Self {
        Self::default()
    }

    /// Always the CPU, on all its cores, or on `RAYON_NUM_THREADS` threads if that is set.
    pub fn cpu() -> Self {
        Self { choice: Choice::Cpu, ..Self::default() }
    }

    /// Always the GPU numbered `ordinal`. The error says what is missing.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Gpu::open(ordinal)?.into())
    }

    /// Calls `watcher` with the fraction done as long work goes on, on the calling thread. If it
    /// breaks, the call ends with [`Error::Cancelled`].
    ///
    /// ```
    /// use oxel::{Device, Error, Operation, ndarray::Array2, regularise::RofTv};
    /// use std::ops::ControlFlow;
    ///
    /// let impatient = Device::cpu().with_progress(|_| ControlFlow::Break(()));
    /// let result = RofTv::new(0.1).run(&impatient, &Array2::<f32>::eye(64));
    /// assert!(matches!(result, Err(Error::Cancelled)));
    /// ```
    pub fn with_progress(
        self,
        watcher: impl Fn(f64) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { progress: Progress::new(watcher), ..self }
    }

    /// Caps the bytes that this device and its clones hold on a GPU at once. Denoisers, SFEGO and
    /// template matching then take host data in pieces, and other work that needs more fails.
    ///
    /// On the CPU it caps the working memory of those same operations.
    pub fn with_memory_limit(self, bytes: usize) -> Self {
        Self { limit: Some(Arc::new(Limit::new(bytes))), ..self }
    }

    /// This device for part `index` of `count` equal parts of a job, so that progress adds up.
    pub fn stage(&self, index: usize, count: usize) -> Self {
        Self { progress: self.progress.stage(index, count), ..self.clone() }
    }

    /// The GPU that this device names. For [`auto`](Self::auto) it is the first.
    pub fn gpu(&self) -> Result<Gpu> {
        let gpu = match &self.choice {
            Choice::Auto => Gpu::open(0)?,
            Choice::Cpu => return Err(Error::argument("device", self, "a GPU")),
            Choice::Cuda(gpu) => gpu.clone(),
        };
        Ok(Gpu { limit: self.limit.clone(), ..gpu })
    }
}

impl From<Gpu> for Device {
    fn from(gpu: Gpu) -> Self {
        Self { progress: gpu.progress.clone(), limit: gpu.limit.clone(), choice: Choice::Cuda(gpu) }
    }
}

impl From<Cpu> for Device {
    fn from(cpu: Cpu) -> Self {
        let limit = cpu.limit.map(|bytes| Arc::new(Limit::new(bytes)));
        Self { progress: cpu.progress, limit, choice: Choice::Cpu }
    }
}

/// Reads `auto`, `cpu`, `cuda` or `cuda:N`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match (name, name.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Ok(Self::auto()),
            ("cpu", _) => Ok(Self::cpu()),
            ("cuda", _) => Self::cuda(0),
            (_, Some(Ok(ordinal))) => Self::cuda(ordinal),
            _ => {
                Err(Error::argument("device", format!("{name:?}"), r#""auto", "cpu" or "cuda:N""#))
            }
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.choice {
            Choice::Auto => formatter.pad("auto"),
            Choice::Cpu => formatter.pad("cpu"),
            Choice::Cuda(gpu) => gpu.fmt(formatter),
        }
    }
}
