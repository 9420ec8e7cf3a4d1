//! Chooses the tiles of a correlation by transforms.

use kernels_gpu::matching::{
    fourier::Tiling,
    search::{Search, volume},
};

/// The cheapest of the tilings that cut the score map ever finer, always where the template's
/// overhang wastes least.
///
/// `length` gives the points for a tile of some pixels, and `cost` the time of that many points.
pub fn cheapest(
    search: &Search,
    length: impl Fn([usize; 3]) -> usize,
    cost: impl Fn(usize) -> f64,
) -> Tiling {
    let tiling = |windows: [usize; 3]| {
        let counts: [usize; 3] =
            std::array::from_fn(|axis| search.scores[axis].div_ceil(windows[axis]));
        let windows: [usize; 3] =
            std::array::from_fn(|axis| search.scores[axis].div_ceil(counts[axis]));
        let pixels = std::array::from_fn(|axis| windows[axis] + search.template[axis] - 1);
        Tiling { counts, windows, pixels, length: length(pixels) }
    };
    let finer = |coarse: &Tiling| {
        let room = |axis: usize| coarse.windows[axis] as f64 / search.template[axis] as f64;
        let cuttable = (0..3).rev().filter(|&axis| coarse.windows[axis] > 1 && room(axis) > 0.5);
        let axis = cuttable.max_by(|&a, &b| room(a).total_cmp(&room(b)))?;
        let mut windows = coarse.windows;
        windows[axis] -= windows[axis].div_ceil(8);
        Some(tiling(windows))
    };
    // The template takes a transform of its own, where a tile takes two.
    let time = |tiling: &Tiling| {
        ((search.frames * volume(tiling.counts)) as f64 + 0.5) * cost(tiling.length)
    };
    let whole = tiling(search.scores);
    std::iter::successors(Some(whole), finer)
        .min_by(|a, b| time(a).total_cmp(&time(b)))
        .unwrap_or(whole)
}
