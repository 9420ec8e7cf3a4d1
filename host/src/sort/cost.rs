//! What sorting costs, for choosing a device.

use super::cpu::sample_len;
use crate::{array::Source, device::Cost};
use kernels_gpu::sort::few::FEW;

/// The launches of a short call, in seconds.
const LAUNCHES: f64 = 15e-6;

/// Passes that scatter keys gain only half of what more threads promise, and are shared from here.
const SHARED_KEYS: usize = 1 << 16;

/// `cost`, and scattering `count` keys in so many `seconds` of one core.
fn scattering(count: usize, seconds: f64, cost: Cost) -> Cost {
    match count < SHARED_KEYS {
        true => cost.and_unshared(seconds),
        // No more threads help than there are tasks.
        false => Cost { cpu_seconds: cost.cpu_seconds + 2.0 * seconds, ..cost }
            .and_unshared(seconds * SHARED_KEYS as f64 / (2 * count) as f64),
    }
}

/// [`by_width`], for work that scatters all the keys.
fn sorting(keys: &Source, cpu: [f64; 4], gpu: [f64; 4]) -> Cost {
    let cost = by_width(keys, cpu, gpu);
    scattering(keys.len(), cost.cpu_seconds, Cost { cpu_seconds: 0.0, ..cost })
}

/// The cost of `keys`, given the nanoseconds that a core and a GPU take for one of each width.
fn by_width(keys: &Source, cpu: [f64; 4], gpu: [f64; 4]) -> Cost {
    let (billions, width) = (keys.len() as f64 * 1e-9, keys.dtype().size().ilog2() as usize);
    Cost { cpu_seconds: billions * cpu[width], gpu_seconds: LAUNCHES + billions * gpu[width] }
}

pub fn sort(keys: &Source) -> Cost {
    // The counters of 16-bit keys take half a millisecond, unless the keys are few enough to compare.
    let counters = (5e5 / keys.len().max(1) as f64).min(9.0);
    sorting(keys, [0.5, 1.6 + counters, 4.7, 6.0], [0.001, 0.0035, 0.02, 0.06])
}

pub fn argsort(keys: &Source) -> Cost {
    with_indices(keys, 1.0)
}

pub fn sort_pairs(keys: &Source) -> Cost {
    with_indices(keys, 1.7)
}

/// Sorting keys with their indices, and on the CPU so many `times` that work.
fn with_indices(keys: &Source, times: f64) -> Cost {
    let cpu = [2.2, 5.1, 5.3, 7.7].map(|nanos| nanos * times);
    sorting(keys, cpu, [0.008, 0.016, 0.03, 0.1])
}

pub fn top_k(keys: &Source, k: usize) -> Cost {
    let read = by_width(keys, [0.3, 0.3, 0.3, 0.5], [0.001, 0.001, 0.0014, 0.003]);
    let (found, words) = (k as f64, keys.dtype().size().div_ceil(4) as f64);
    // A CPU reads again the run of 64 keys round each one that it finds.
    let again = (keys.len() as f64).min(64.0 * found);
    let cost = Cost {
        cpu_seconds: read.cpu_seconds + words * again * 0.3e-9,
        gpu_seconds: read.gpu_seconds
            + if k <= FEW { 0.0 } else { LAUNCHES + words * found * 70e-12 },
    };
    // One thread picks the limit from the sample.
    scattering(k, words * found * 17e-9, cost.and_unshared(sample_len(keys.len()) as f64 * 10e-9))
}
