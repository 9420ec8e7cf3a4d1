//! Launches the passes that give the variance of every window.

use super::{Work, blocks, too_large};
use crate::{
    Result,
    device::{Buffer, Grid},
};
use kernels_gpu::geometry::Divisor;
use kernels_gpu::matching::{
    fourier::{Cores, Lines, Reach, Span, measure_windows, merge_chunks, slide},
    moments::Moments,
    samples::Samples,
    search::{Search, volume},
    variance::Variance,
};

/// The pixels that are measured at once, which bounds the tables between the passes.
const PART_PIXELS: usize = 1 << 24;

/// The fewest chunks in a core that repay a pass which merges them.
const LEAST_CORE: usize = 4;

/// The most chunks in a core that a thread adds up by itself.
const MOST_PARTS: u32 = 12;

/// The shared memory that every card gives a block.
const LEAST_SHARED: usize = 64 << 10;

/// Fills `out` with the variance of each window of `image`, or 0 where it is flat by `flatness`.
///
/// # Safety
/// `image` and `out` have the sizes of the search.
pub unsafe fn measure(
    work: &Work,
    image: Samples,
    flatness: f64,
    out: *mut Variance,
) -> Result<()> {
    let search = &work.job.search;
    let axis = usize::from(search.template[0] == 1);
    let layer = |sides: [usize; 3]| volume(sides) / sides[axis];
    let padded = std::array::from_fn(|axis| search.scores[axis] + search.template[axis] - 1);
    let frames = (PART_PIXELS / volume(padded)).max(1);
    let depth = (PART_PIXELS / layer(padded)).max(2 * search.template[axis]);
    let depth = search.scores[axis].div_ceil(search.scores[axis].div_ceil(depth));
    for frame in (0..search.frames).step_by(frames) {
        for first in (0..search.scores[axis]).step_by(depth) {
            let mut part = Search { frames: frames.min(search.frames - frame), ..*search };
            part.scores[axis] = depth.min(search.scores[axis] - first);
            let (start, end) = (first, first + part.scores[axis] + search.template[axis] - 2);
            let [start, end] = [start, end].map(|padded| search.source(axis, padded));
            (part.image[axis], part.lead[axis]) =
                (end - start + 1, search.lead[axis].saturating_sub(first));
            let image = image.after(frame * volume(search.image) + start * layer(search.image));
            let skipped = frame * volume(search.scores) + first * layer(search.scores);
            // SAFETY: a part is whole frames, or a slab of one.
            unsafe { measure_part(work, part, image, flatness, out.wrapping_add(skipped))? };
        }
    }
    Ok(())
}

/// Measures along z, and then along y and x at once. Where a block cannot hold the template's width
/// for several rows, y has a pass of its own, and so has x if it cannot for one.
///
/// # Safety
/// As for [`measure`].
unsafe fn measure_part(
    work: &Work,
    mut search: Search,
    mut items: Samples,
    flatness: f64,
    out: *mut Variance,
) -> Result<()> {
    // Two blocks should share a multiprocessor, each with what the driver reserves.
    let shared = (work.gpu.properties().shared_per_block / 2 - 1024).max(LEAST_SHARED);
    let mut _table;
    // SAFETY: `search` always describes `items`, which `_table` keeps once they are moments.
    unsafe {
        loop {
            let Search { image, template, lead, scores, .. } = search;
            let along = |axis: usize| {
                let outer = search.frames * image[..axis].iter().product::<usize>();
                let sides = [outer, image[axis], image[axis + 1..].iter().product()];
                let reach = Reach::new(template[axis], LEAST_CORE);
                Lines::new(items, sides, lead[axis], scores[axis], reach)
            };
            if let Some(down) = along(1).filter(|_| template[0] == 1)
                && let Some(across) = Span::new(&down, lead[2], scores[2], template[2], shared)
            {
                let (cores, table) = cores(work, down)?;
                let kernel = match items.are_pixels() {
                    true => measure_windows::<true>(),
                    false => measure_windows::<false>(),
                };
                let grid = Grid::from(across.blocks as usize).shared(across.shared as usize);
                return work.gpu.launch(
                    kernel,
                    grid,
                    (down, cores, table.as_ptr(), across, flatness, out),
                );
            }
            let axis = template.iter().position(|&side| side > 1);
            let (axis, lines) =
                axis.zip(axis.and_then(along)).ok_or_else(|| too_large(work.job))?;
            _table = windows(work, lines)?;
            items = Samples::new(_table.as_ptr(), 1);
            (search.image[axis], search.template[axis], search.lead[axis]) = (scores[axis], 1, 0);
        }
    }
}

/// The moments of the windows of `lines`.
///
/// # Safety
/// Their items are as they say.
unsafe fn windows(work: &Work, lines: Lines) -> Result<Buffer<'static, Moments>> {
    let kernel = if lines.items.are_pixels() { slide::<true>() } else { slide::<false>() };
    let [windows, groups] = lines.counts().map(|count| lines.size(count));
    // SAFETY: the caller's condition, and there is room for the windows.
    unsafe {
        let ((cores, table), mut out) = (cores(work, lines)?, work.gpu.allocate(windows)?);
        let arguments = (lines, cores, table.as_ptr(), out.as_mut_ptr());
        work.gpu.launch(kernel, blocks(kernel, groups), arguments).map(|()| out)
    }
}

/// The cores of the windows of `lines`, and their table. Narrow windows have none.
///
/// # Safety
/// As for [`windows`].
unsafe fn cores(work: &Work, lines: Lines) -> Result<(Cores, Buffer<'static, Moments>)> {
    let Some(cores) = lines.chunks() else {
        return Ok((Cores::default(), work.gpu.allocate(0)?));
    };
    let kernel =
        if lines.items.are_pixels() { merge_chunks::<true>() } else { merge_chunks::<false>() };
    let mut chunks = work.gpu.allocate(lines.size(cores.length))?;
    let arguments = (lines, Divisor::new(cores.length as usize), chunks.as_mut_ptr());
    // SAFETY: the caller's condition, and the chunks are as allocated.
    unsafe {
        work.gpu.launch(kernel, blocks(kernel, chunks.len()), arguments)?;
        if cores.parts <= MOST_PARTS {
            return Ok((cores, chunks));
        }
        let reach = Reach::new(cores.parts as usize, LEAST_CORE);
        let shorter = lines.of_chunks(Samples::new(chunks.as_ptr(), 1), cores, reach);
        let table = windows(work, shorter.ok_or_else(|| too_large(work.job))?)?;
        Ok((Cores { length: lines.counts()[1], parts: 1 }, table))
    }
}
