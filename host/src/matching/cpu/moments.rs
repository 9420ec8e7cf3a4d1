//! The moments of a tile's windows: down the columns with vector instructions, and then along each row.

use crate::{
    Result,
    array::parts::{as_rows, cut, row},
    device::{Cpu, zeroed},
    vectorised,
};
use kernels_gpu::matching::{
    fourier::Tiling,
    moments::{Moments, Run},
    search::flatten,
};
use ndarray::Axis;

/// The columns that slide together.
const STRIP: usize = 256;

/// The moments of each column of pixels under a window.
pub struct Columns {
    tiling: Tiling,
    /// Over the template's height, in each slice.
    in_slices: Vec<Moments>,
    /// Over its depth as well, unless that is 1.
    in_depth: Vec<Moments>,
}

impl Columns {
    pub fn new(tiling: Tiling) -> Result<Self> {
        let [in_slices, in_depth] = Self::lens(&tiling);
        Ok(Self { tiling, in_slices: zeroed(in_slices)?, in_depth: zeroed(in_depth)? })
    }

    pub fn bytes(tiling: &Tiling) -> usize {
        Self::lens(tiling).iter().sum::<usize>() * size_of::<Moments>()
    }

    fn lens(&Tiling { pixels, windows, .. }: &Tiling) -> [usize; 2] {
        let slices = if pixels[0] > windows[0] { windows[0] } else { 0 };
        [pixels[0], slices].map(|depth| depth * windows[1] * pixels[2])
    }

    /// Takes in a tile's pixels.
    pub fn measure(&mut self, cpu: &Cpu, values: &[f32]) -> Result<()> {
        let Tiling { pixels, windows, .. } = self.tiling;
        slide_down(cpu, [pixels[1], windows[1], pixels[2]], values, &mut self.in_slices)?;
        slide_down(
            cpu,
            [pixels[0], windows[0], windows[1] * pixels[2]],
            &self.in_slices,
            &mut self.in_depth,
        )
    }

    /// Gives the moments of the first windows of the row (`z`, `y`).
    pub fn row(&self, z: usize, y: usize, out: &mut [Moments]) {
        let Tiling { pixels, windows, .. } = self.tiling;
        let columns = if self.in_depth.is_empty() { &self.in_slices } else { &self.in_depth };
        let columns = &columns[flatten([windows[0], windows[1], pixels[2]], [z, y, 0])..];
        let width = pixels[2] - windows[2] + 1;
        for (out, first) in out.chunks_mut(width).zip((0..).step_by(width)) {
            let columns = &columns[first..][..width + out.len() - 1];
            let (before, after) = columns.split_at(width);
            let (pivot, share) = (before[width - 1].mean, 1.0 / width as f64);
            let (alone, shared) = before.split_at(out.len());
            let mut run =
                shared.iter().fold(Run::default(), |run, &item| run.join(Run::of(item, pivot)));
            for (out, &item) in out.iter_mut().zip(alone).rev() {
                run = run.join(Run::of(item, pivot));
                *out = run.park();
            }
            (out[0], run) = (run.close(pivot, share), Run::default());
            for (out, &item) in out[1..].iter_mut().zip(after) {
                run = run.join(Run::of(item, pivot));
                *out = run.join(Run::unpark(*out)).close(pivot, share);
            }
        }
    }
}

/// Slides down many columns at once: each block of `rows` rows of `pitch` items gives `windows` rows.
fn slide_down<I: Copy + Into<Moments> + Sync>(
    cpu: &Cpu,
    [rows, windows, pitch]: [usize; 3],
    items: &[I],
    out: &mut [Moments],
) -> Result<()> {
    let width = rows - windows + 1;
    let blocks = items.chunks(rows * pitch).zip(out.chunks_mut(windows * pitch));
    let groups = blocks.flat_map(|(items, out)| {
        (0..).step_by(width * pitch).map(|first| &items[first..]).zip(out.chunks_mut(width * pitch))
    });
    let tasks = groups.flat_map(|(items, out)| {
        cut(as_rows(out, pitch), Axis(1), STRIP).map(|(column, out)| (&items[column..], out))
    });
    cpu.for_each(tasks, |(items, mut out)| {
        let ((count, columns), share) = (out.dim(), 1.0 / width as f64);
        let items = |index: usize| &items[index * pitch..][..columns];
        let (pivots, runs) = (items(width - 1), &mut [Run::default(); STRIP][..columns]);
        vectorised!(|_| {
            for index in (0..width).rev() {
                for ((run, &item), &pivot) in runs.iter_mut().zip(items(index)).zip(pivots) {
                    *run = run.join(Run::of(item, pivot.into().mean));
                }
                if index < count {
                    row(out.view_mut(), index)
                        .iter_mut()
                        .zip(&*runs)
                        .for_each(|(out, run)| *out = run.park());
                }
            }
            runs.fill(Run::default());
            for index in 0..count {
                let results = row(out.view_mut(), index).iter_mut().zip(items(width - 1 + index));
                for ((run, (out, &item)), &pivot) in runs.iter_mut().zip(results).zip(pivots) {
                    if index > 0 {
                        *run = run.join(Run::of(item, pivot.into().mean));
                    }
                    *out = run.join(Run::unpark(*out)).close(pivot.into().mean, share);
                }
            }
        });
    })
}
