//! The tiles of a GPU's transforms, and the passes over them.

use crate::matching::tiling;
use kernels_gpu::matching::{
    fourier::{BLOCK_POINTS, Inlet, LEAST_POINTS, Outlet, Pass, Step, Tiling},
    search::{Search, flatten, volume},
};

/// The points in a group of tiles: enough to fill the GPU, and a bound on memory.
const GROUP_POINTS: usize = 1 << 23;

/// The points in a tile up to which its passes run at full speed.
const EASY_POINTS: usize = 1 << 20;

/// The most points in a tile. The kernels count its pixels in 31 bits.
const MOST_POINTS: usize = 1 << 29;

/// What a point takes on an H100, in a tile that one block holds.
const SECONDS_A_POINT: f64 = 2e-11;

/// What each further pass over memory adds.
const SECONDS_A_PASS: f64 = 1.0e-11;

/// What a pixel takes to measure its windows, in 2D and in 3D.
const SECONDS_A_PIXEL: [f64; 2] = [1.2e-11, 1.8e-11];

/// What the launches and the template take for each channel, however small the search.
pub const FIXED_SECONDS: f64 = 4.5e-5;

/// The time of one channel of a search by transforms.
pub fn total_seconds(search: &Search, is_masked: bool) -> f64 {
    let correlation = plan(search).map_or(f64::INFINITY, |(_, seconds)| seconds);
    let pixels = (search.frames * volume(search.image)) as f64;
    let moments = pixels * SECONDS_A_PIXEL[usize::from(search.template[0] > 1)];
    FIXED_SECONDS + moments + correlation * if is_masked { 3.0 } else { 1.0 }
}

/// The quickest tiling and the seconds of one correlation, unless the template is too large for any.
pub fn plan(search: &Search) -> Option<(Tiling, f64)> {
    let length = |pixels| volume(pixels).div_ceil(2).next_power_of_two().max(LEAST_POINTS);
    // Lengths double, so a tile had better use all of its own.
    let stretched = |tiling: Tiling| {
        (0..3).filter(move |&axis| tiling.counts[axis] > 1).map(move |axis| {
            let mut windows = tiling.windows;
            let pixels = 2 * tiling.length / (volume(tiling.pixels) / tiling.pixels[axis]);
            windows[axis] = pixels + 1 - search.template[axis];
            tiling::even(search, windows, length)
        })
    };
    let tilings = tiling::ever_finer(search, length);
    let tilings = tilings.flat_map(|tiling| stretched(tiling).chain([tiling]));
    // The template takes a transform of its own, where a tile takes two.
    let time =
        |tiling: &Tiling| (tiling::count(search, tiling) as f64 + 0.5) * seconds(tiling.length);
    tiling::quickest(tilings.filter(|tiling| is_countable(search, tiling)), time)
}

/// Whether the distances within a tile fit the 31 bits that the kernels have for them.
fn is_countable(search: &Search, tiling: &Tiling) -> bool {
    let [depth, height, _] = tiling.pixels;
    let windows = flatten(search.scores, tiling.windows.map(|side| side - 1));
    let rows = (depth - 1) * search.image[1] + height;
    let pitch = if rows > 1 { search.image[2] * search.steps[0] * size_of::<f32>() } else { 0 };
    tiling.length <= MOST_POINTS && windows.max(rows).max(pitch / 2) < i32::MAX as usize
}

/// The time of a correlation in a tile of `length` points.
pub fn seconds(length: usize) -> f64 {
    let passes = 2 * (Pass::all(length).count() - 1);
    // Longer strides are slower, and a large tile has to earn its memory.
    let burden = (length as f64 / EASY_POINTS as f64).max(1.0).sqrt().sqrt().sqrt();
    length as f64 * (SECONDS_A_POINT + passes as f64 * SECONDS_A_PASS) * burden
}

/// The tiles in each group, out of `count` of `length` points.
pub fn group_size(count: usize, length: usize) -> usize {
    count.div_ceil(count.div_ceil((GROUP_POINTS / length).max(1)))
}

/// The points in the array of `count` rows.
pub fn points(count: usize, length: usize) -> usize {
    (count * length).next_multiple_of(BLOCK_POINTS)
}

/// The launches that lead from `inlet` to a filter, or through one to any other `outlet`.
pub fn steps(length: usize, inlet: Inlet, outlet: Outlet) -> Vec<Step> {
    let step =
        |forward, inverse| Step { inlet: Inlet::Points, forward, inverse, outlet: Outlet::Points };
    let mut steps: Vec<_> = Pass::all(length).map(|pass| step(pass, Pass::NONE)).collect();
    if outlet != Outlet::Filter {
        let middle = steps.len() - 1;
        steps[middle].inverse = steps[middle].forward;
        for mirrored in (0..middle).rev() {
            steps.push(step(Pass::NONE, steps[mirrored].forward));
        }
    }
    // A pass that starts where the one before ended finds those points in the L2 cache.
    for step in steps.iter_mut().skip(1).step_by(2) {
        (step.forward, step.inverse) = (step.forward.backwards(), step.inverse.backwards());
    }
    let last = steps.len() - 1;
    (steps[0].inlet, steps[last].outlet) = (inlet, outlet);
    steps
}
