//! How long a call takes on each back end. The rates were fitted on H100s and their hosts.

use super::{Cpu, Properties, host_memory::is_unmapped};
use crate::array::{Source, Strided, Target};

/// Those of an H100, for which operations give their times.
const MULTIPROCESSORS: f64 = 132.0;
/// Up to this much of such a time is for launches, which take as long on any card.
const LAUNCHES_SECONDS: f64 = 30e-6;
/// A launch, two small copies and a wait.
const ROUND_TRIP_SECONDS: f64 = 35e-6;
/// A copy to or from the card that one thread stages.
const LONE_BYTES_A_SECOND: f64 = 8e9;
/// Copies to the card and back that all threads stage, over PCIe 5.
const LINK_BYTES_A_SECOND: [f64; 2] = [36e9, 42e9];
/// The part of such a copy for which the link waits: the first chunk up, or the last one down.
const STAGING_SECONDS: f64 = 60e-6;
/// A host copy in another order. Its new pages come no faster with more threads.
const REORDERED_BYTES_A_SECOND: f64 = 12e9;
/// Mapping the pages of a new result. A download does that while the link is busy.
const MAPPED_BYTES_A_SECOND: f64 = 45e9;
/// Allocators use the pages of smaller arrays again.
const LEAST_MAPPED_BYTES: usize = 32 << 20;
/// What threads lose to each other in reaching memory.
const CONTESTED_BYTES_A_SECOND: f64 = 200e9;
/// Waking the other threads and waiting for the last.
const WAKE_SECONDS: f64 = 120e-6;
/// Less work than this stays on one thread.
const SERIAL_SECONDS: f64 = 150e-6;

/// A rough estimate of a call's work, with its data in place.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// The time on one core, raised for work that gains little from more threads.
    pub cpu_seconds: f64,
    /// The time on an H100.
    pub gpu_seconds: f64,
}

impl Cost {
    /// Adds `seconds` on the CPU that its threads cannot share.
    pub(crate) fn and_unshared(self, seconds: f64) -> Self {
        let is_serial = self.cpu_seconds + seconds < SERIAL_SECONDS || seconds == 0.0;
        let threads = if is_serial { 1 } else { Cpu::default().threads() };
        Self { cpu_seconds: self.cpu_seconds + seconds * threads as f64, ..self }
    }

    /// Adds putting turned host arrays in order. A GPU takes them as they lie, and does it in no time.
    pub(super) fn and_reordering(self, input: &Source, out: Option<&Target>) -> Self {
        let turned = arrays(input, out).filter(|array| array.gpu.is_none() && array.is_turned());
        self.and_unshared(turned.map(reordering_seconds).sum())
    }

    /// Whether the work is too little to wake other threads for.
    pub(super) fn is_serial(self) -> bool {
        self.cpu_seconds < SERIAL_SECONDS
    }

    /// The seconds of a whole call on the CPU.
    pub(super) fn on_cpu(self, input: &Source, out: Option<&Target>) -> f64 {
        let mapping = out.map(Target::strided).map_or(0.0, mapping_seconds);
        // Asking for the number of threads starts them, which a short call should not pay for.
        if self.is_serial() {
            return mapping + self.cpu_seconds;
        }
        let bytes = arrays(input, out).map(Strided::bytes).sum::<usize>() as f64;
        let shared = self.cpu_seconds / Cpu::default().threads() as f64;
        mapping + WAKE_SECONDS + shared + bytes / CONTESTED_BYTES_A_SECOND
    }

    /// The seconds of a whole call on a started `card`, from the host and back. One that is not
    /// known yet counts as an H100.
    pub(super) fn on_gpu(
        self,
        card: Option<&Properties>,
        input: &Source,
        out: Option<&Target>,
    ) -> f64 {
        let rates = LINK_BYTES_A_SECOND.map(|rate| rate * card.map_or(1.0, link_share));
        let copies: f64 = arrays(input, out).zip(rates).map(copy_seconds).sum();
        let slowness = card.map_or(1.0, |card| MULTIPROCESSORS / card.multiprocessors as f64);
        let launches = self.gpu_seconds.min(LAUNCHES_SECONDS);
        ROUND_TRIP_SECONDS + copies + launches + (self.gpu_seconds - launches) * slowness
    }
}

/// The speed of the card's link beside PCIe 5. Turing has PCIe 3, and Ampere and Ada have PCIe 4.
fn link_share(card: &Properties) -> f64 {
    match card.capability {
        ..80 => 0.3,
        80..90 => 0.6,
        _ => 1.0,
    }
}

pub(super) fn arrays<'a>(
    input: &'a Source,
    out: Option<&'a Target>,
) -> impl Iterator<Item = &'a Strided> {
    [input.strided()].into_iter().chain(out.map(Target::strided))
}

fn copy_seconds((array, link_rate): (&Strided, f64)) -> f64 {
    let [alone, together] =
        [LONE_BYTES_A_SECOND, link_rate].map(|rate| array.bytes() as f64 / rate);
    alone.min(STAGING_SECONDS + together)
}

/// A pass of its own, through an array that one thread clears first.
fn reordering_seconds(array: &Strided) -> f64 {
    let seconds = array.bytes() as f64 / REORDERED_BYTES_A_SECOND;
    seconds + (3.0 * seconds).min(3.0 * WAKE_SECONDS)
}

fn mapping_seconds(out: &Strided) -> f64 {
    let is_new = out.bytes() >= LEAST_MAPPED_BYTES && is_unmapped(out.middle());
    if is_new { out.bytes() as f64 / MAPPED_BYTES_A_SECOND } else { 0.0 }
}
