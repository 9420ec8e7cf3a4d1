//! The size of the CPU's tiles.

use super::{
    correlator::{Correlator, Point},
    moments::Columns,
};
use crate::{
    Result,
    device::{Backend, Cpu},
    matching::tiling,
};
use kernels_gpu::matching::{
    fourier::Tiling,
    search::{Search, volume},
    term::Term,
};

/// The largest tile that a thread takes alone. Threads share larger ones, which bounds memory.
pub const MOST_OWN_POINTS: usize = 1 << 18;

/// The largest tile whose steps are over before other threads could wake up to share them.
pub const QUICK_POINTS: usize = 1 << 15;

/// The threads that tiles are chosen for. It is fixed, so that the scores do not depend on the machine.
const USUAL_THREADS: f64 = 8.0;

/// The quickest tiling of those that `cpu` has room for.
pub fn choose(cpu: &Cpu, search: &Search, is_masked: bool) -> Result<Tiling> {
    // The template takes one transform where a tile takes two, but the other threads wait for it.
    let time = |tiling: &Tiling| {
        let waiting = (USUAL_THREADS - 1.0) * Correlator::cost(tiling.length.min(QUICK_POINTS));
        (tiling::count(search, tiling) as f64 + 0.5) * Correlator::cost(tiling.length)
            + 0.5 * waiting
    };
    let tilings = || tiling::ever_finer(search, |pixels| volume(Correlator::sides(pixels)));
    let (quickest, _) = tiling::quickest(tilings(), time).expect("one tile can cover the map");
    // A thread's own tile does not count.
    let bytes = |tiling: &Tiling| match tiling.length > MOST_OWN_POINTS {
        true => shared_bytes(search, tiling, is_masked),
        false => 0,
    };
    if bytes(&quickest) == 0 {
        return Ok(quickest);
    }
    let room = cpu.room();
    let fitting = tiling::quickest(tilings().filter(|tiling| bytes(tiling) <= room), time);
    let least = || tilings().map(|tiling| bytes(&tiling)).min().unwrap_or(0);
    fitting.map(|(tiling, _)| tiling).ok_or_else(|| Backend::Cpu(cpu.clone()).lacks(least()))
}

/// The memory of a plan and of one tile.
fn shared_bytes(search: &Search, tiling: &Tiling, is_masked: bool) -> usize {
    let (filters, correlations) =
        if is_masked { (search.channels + 1, 3) } else { (search.channels, 1) };
    (filters + 1) * volume(search.template) * size_of::<f64>()
        + (filters + correlations) * tiling.length * size_of::<Point>()
        + volume(tiling.pixels) * size_of::<f32>()
        + Columns::bytes(tiling)
        + search.channels * volume(tiling.windows) * size_of::<Term>()
}
