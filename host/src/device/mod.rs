//! Where work runs: the choice of device, the CPU's threads, and all that speaks to the CUDA driver.

mod buffer;
mod cache;
mod card;
mod choice;
mod cpu;
mod driver;
mod error;
mod event;
mod gpu;
mod host_memory;
mod launch;
mod progress;
mod range;
mod timing;
mod transfer;

pub use buffer::{ALIGNMENT, Buffer};
pub use card::Properties;
pub use choice::{Backend, Cost};
pub use cpu::Cpu;
pub use error::CudaError;
pub use event::Event;
pub use gpu::Gpu;
pub use host_memory::zeroed;
pub use launch::Grid;
pub use progress::Pacer;
pub use range::RangeCheck;

use crate::{Error, Result};
use progress::Progress;
use std::{fmt, ops::ControlFlow, str::FromStr};

/// Where operations run. It is cheap to clone, and safe to share between threads.
#[derive(Clone, Debug, Default)]
pub struct Device {
    choice: Choice,
    progress: Progress,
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
    pub fn with_progress(
        self,
        watcher: impl Fn(f64) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { progress: Progress::new(watcher), ..self }
    }

    /// This device for part `index` of `count` equal parts of a job, so that progress adds up.
    pub fn stage(&self, index: usize, count: usize) -> Self {
        Self { choice: self.choice.clone(), progress: self.progress.stage(index, count) }
    }

    /// The GPU that this device names. For [`auto`](Self::auto) it is the first.
    pub fn gpu(&self) -> Result<Gpu> {
        match &self.choice {
            Choice::Auto => Gpu::open(0),
            Choice::Cpu => Err(Error::argument("device", self, "a GPU")),
            Choice::Cuda(gpu) => Ok(gpu.clone()),
        }
    }
}

impl From<Gpu> for Device {
    fn from(gpu: Gpu) -> Self {
        Self { progress: gpu.progress.clone(), choice: Choice::Cuda(gpu) }
    }
}

impl From<Cpu> for Device {
    fn from(cpu: Cpu) -> Self {
        Self { progress: cpu.progress, choice: Choice::Cpu }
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
