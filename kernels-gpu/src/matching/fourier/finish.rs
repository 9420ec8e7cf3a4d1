//! The terms of some tiles, from their correlations and the last pass of their moments.

use super::{
    Findings, Lines, Tiling,
    windows::{CHUNK, THREADS},
};
use crate::matching::{
    doubt::Doubt,
    moments::Moments,
    search::{Search, flatten},
    term::Terms,
    weighing::Weighing,
};
use cuda_std::{
    atomic::{atomic_fetch_add_relaxed_u64_device, atomic_fetch_max_relaxed_u32_device},
    kernel,
    memory::assume_global,
    thread,
};

/// The last pass of the moments of some tiles: along z for volumes, and else along y.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LastPass {
    /// The lines, whose outer index counts the tiles.
    pub lines: Lines,
    /// The results that the pass along x left in each row.
    pub pitch: usize,
    /// The cores in each line.
    pub core_count: usize,
    /// The number of the first tile.
    pub first: usize,
    /// From a correlation with the taps to that with the weights, and on to that of the squares.
    pub to_weighted: usize,
    /// Whether only unsettled terms are to be replaced.
    pub is_retry: bool,
}

/// Writes the terms of a group of tiles, and adds the unsettled ones to their findings.
///
/// # Safety
/// `items` and `cores` are those of `pass`. `rows` holds each tile's correlation, and if `MASKED`
/// the other two after them. `findings` is what the tiles were folded with. `terms` starts at the
/// channel and has the size of `search`.
#[kernel(threads = THREADS, each(MASKED = [false, true]))]
#[allow(clippy::too_many_arguments)]
pub unsafe fn finish_tiles<const MASKED: bool>(
    items: *const Moments,
    cores: *const Moments,
    pass: LastPass,
    rows: *const f64,
    findings: *mut Findings,
    search: Search,
    tiling: Tiling,
    weighing: Weighing,
    terms: Terms,
) {
    // SAFETY: only windows inside both their tile and the map are read and written.
    unsafe {
        assume_global(terms.scores);
        let (place, wholes) = pass.lines.slide(items, cores, pass.core_count);
        let (along, across, x) =
            (place.along * pass.lines.group(), place.inner / pass.pitch, place.inner % pass.pitch);
        let (within, step) = if search.template[0] > 1 {
            ([along, across, x], [1, 0, 0])
        } else {
            ([0, along, x], [0, 1, 0])
        };
        let (frame, origin) = tiling.origin(pass.first + place.outer);
        let [depth, height, width]: [usize; 3] = core::array::from_fn(|axis| {
            tiling.windows[axis]
                .min(search.scores[axis] - origin[axis])
                .saturating_sub(within[axis])
        });
        if thread::index_x() >= pass.lines.threads() || depth.min(height).min(width) == 0 {
            return;
        }
        let last = pass.lines.group().min(depth * step[0] + height * step[1]) - 1;

        let range = (*findings.add(place.outer)).range;
        let first = rows.add(place.outer * 2 * tiling.length + flatten(tiling.pixels, within));
        let correlations: [[f64; 3]; CHUNK] = core::array::from_fn(|k| {
            let at = first.add(k.min(last) * flatten(tiling.pixels, step));
            core::array::from_fn(|which| {
                if MASKED || which == 0 { *at.add(which * pass.to_weighted) } else { 0.0 }
            })
        });
        let terms = terms
            .after(search.window(frame, core::array::from_fn(|axis| origin[axis] + within[axis])));
        let mut doubt = Doubt::default();
        for k in 0..CHUNK {
            let ([covariance, mean, square], index) =
                (correlations[k], k * flatten(search.scores, step));
            let window =
                if MASKED { Moments::around(range.centre(), mean, square) } else { wholes[k] };
            let term = match MASKED {
                true => weighing.masked(covariance, window, wholes[k], range),
                false => weighing.plain(covariance, window, range),
            };
            if k <= last && (!pass.is_retry || terms.read(index).is_unsettled()) {
                terms.write(index, term);
                if term.is_unsettled() {
                    doubt = doubt.join(weighing.doubt(window, MASKED, range));
                }
            }
        }
        if doubt.count > 0 {
            let all = &raw mut (*findings.add(place.outer)).doubt;
            atomic_fetch_add_relaxed_u64_device(&raw mut (*all).count, doubt.count);
            for end in 0..2 {
                atomic_fetch_max_relaxed_u32_device(
                    &raw mut (*all).values.keys[end],
                    doubt.values.keys[end],
                );
            }
        }
    }
}
