//! How long a pass takes. The rates here and in each back end were fitted on an H100 and its host.

use crate::device::Cost;
use std::{iter::Sum, ops::Add};

const CPU_NANOS_A_BYTE: f64 = 0.06;
const GPU_NANOS_A_BYTE: f64 = 0.00038;
const LAUNCH_NANOS: f64 = 3500.0;

/// Times in nanoseconds, on one core and on a GPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Nanos {
    cpu: f64,
    gpu: f64,
}

impl Nanos {
    /// A pass that moves so many `bytes`, beside arithmetic that takes so long on each back end.
    /// Only a GPU does both at once.
    pub fn pass(bytes: usize, cpu: f64, gpu: f64) -> Self {
        Self {
            cpu: cpu + bytes as f64 * CPU_NANOS_A_BYTE,
            gpu: LAUNCH_NANOS + gpu.max(bytes as f64 * GPU_NANOS_A_BYTE),
        }
    }

    /// A pass that takes so many `samples` one by one, to convert or reorder them.
    pub fn conversion(samples: usize, bytes_a_sample: usize) -> Self {
        Self::pass(samples * bytes_a_sample, 0.7 * samples as f64, 0.001 * samples as f64)
    }
}

impl Add for Nanos {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cpu: self.cpu + other.cpu, gpu: self.gpu + other.gpu }
    }
}

impl Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(passes: I) -> Self {
        passes.fold(Self::default(), Add::add)
    }
}

impl From<Nanos> for Cost {
    fn from(Nanos { cpu, gpu }: Nanos) -> Self {
        Self { cpu_seconds: cpu * 1e-9, gpu_seconds: gpu * 1e-9 }
    }
}
