//! Chooses the tiles of a correlation by transforms.

use kernels_gpu::matching::{
    fourier::Tiling,
    search::{Search, volume},
};

/// The even tiling with at most `windows` a tile. `length` gives the points for a tile of some pixels.
pub fn even(search: &Search, windows: [usize; 3], length: impl Fn([usize; 3]) -> usize) -> Tiling {
    let counts: [usize; 3] =
        std::array::from_fn(|axis| search.scores[axis].div_ceil(windows[axis]));
    let windows: [usize; 3] =
        std::array::from_fn(|axis| search.scores[axis].div_ceil(counts[axis]));
    let pixels = std::array::from_fn(|axis| windows[axis] + search.template[axis] - 1);
    Tiling { counts, windows, pixels, length: length(pixels) }
}

/// The tilings that cut the score map ever finer, always where the template's overhang wastes least.
pub fn ever_finer(
    search: &Search,
    length: impl Fn([usize; 3]) -> usize + Copy,
) -> impl Iterator<Item = Tiling> {
    let finer = move |coarse: &Tiling| {
        let room = |axis: usize| coarse.windows[axis] as f64 / search.template[axis] as f64;
        let cuttable = (0..3).rev().filter(|&axis| coarse.windows[axis] > 1 && room(axis) > 0.5);
        let axis = cuttable.max_by(|&a, &b| room(a).total_cmp(&room(b)))?;
        let mut windows = coarse.windows;
        windows[axis] -= windows[axis].div_ceil(8);
        Some(even(search, windows, length))
    };
    std::iter::successors(Some(even(search, search.scores, length)), finer)
}

/// The number of tiles in all frames.
pub fn count(search: &Search, tiling: &Tiling) -> usize {
    search.frames * volume(tiling.counts)
}

/// The one of `tilings` that takes the least `time`, and that time.
pub fn quickest(
    tilings: impl Iterator<Item = Tiling>,
    time: impl Fn(&Tiling) -> f64,
) -> Option<(Tiling, f64)> {
    tilings.map(|tiling| (tiling, time(&tiling))).min_by(|a, b| a.1.total_cmp(&b.1))
}
