//! Launches the passes of correlations.

use crate::{
    Result,
    device::{Buffer, Gpu},
};
use kernels_gpu::matching::{
    fourier::{
        BLOCK_POINTS, Complex, Findings, Pass, Places, Tiling, Way, fold_taps, fold_tiles,
        transform, unfold,
    },
    search::volume,
};

/// Folded rows, in whole blocks.
pub type Rows = Buffer<'static, Complex>;

/// Transforms of the length of a tile.
pub struct Transforms<'a> {
    gpu: &'a Gpu,
    tiling: Tiling,
    first: Pass,
    middle: Vec<Pass>,
    last: Pass,
}

impl<'a> Transforms<'a> {
    pub fn new(gpu: &'a Gpu, tiling: Tiling) -> Self {
        let (bits, mut outer) = (tiling.length.ilog2(), Pass::outer(tiling.length.ilog2()));
        Self {
            gpu,
            tiling,
            first: outer.next().unwrap_or(Pass::NONE),
            middle: outer.collect(),
            last: Pass::inner(bits),
        }
    }

    /// The points in the array of `count` rows.
    pub fn points(&self, count: usize) -> usize {
        (count * self.tiling.length).next_multiple_of(BLOCK_POINTS)
    }

    /// Runs `passes` in place.
    fn run<'p>(
        &self,
        passes: impl IntoIterator<Item = &'p Pass>,
        way: Way,
        rows: &mut Rows,
    ) -> Result<()> {
        passes.into_iter().try_for_each(|&pass| {
            let arguments =
                (rows.as_ptr(), pass, way, std::ptr::null(), self.tiling.length, rows.as_mut_ptr());
            // SAFETY: the grid covers the rows, and no caller goes through a filter.
            unsafe { self.gpu.launch(transform(), rows.len() / BLOCK_POINTS, arguments) }
        })
    }

    /// The spectrum of a template's taps or weights, which fill a box of `sides`.
    pub fn filter(&self, taps: &Buffer<f64>, sides: [usize; 3]) -> Result<Rows> {
        let (mut row, places) =
            (self.gpu.allocate(self.points(1))?, Places::new(self.tiling.pixels));
        let arguments =
            (taps.as_ptr(), sides, places, self.first, self.tiling.length, row.as_mut_ptr());
        // SAFETY: the grid covers the row.
        unsafe { self.gpu.launch(fold_taps(), row.len() / BLOCK_POINTS, arguments)? };
        self.run(self.middle.iter().chain([&self.last]), Way::Forward, &mut row)?;
        Ok(row)
    }

    /// Folds `tiles`, or their squares, and runs all forward passes but the last.
    ///
    /// # Safety
    /// `findings` has the range of each tile.
    pub unsafe fn begin(
        &self,
        tiles: &Buffer<f32>,
        findings: *const Findings,
        squared: bool,
    ) -> Result<Rows> {
        let size = volume(self.tiling.pixels);
        let (count, mut rows) =
            (tiles.len() / size, self.gpu.allocate(self.points(tiles.len() / size))?);
        let arguments = (
            tiles.as_ptr(),
            findings,
            [count, size],
            squared,
            self.first,
            self.tiling.length,
            rows.as_mut_ptr(),
        );
        // SAFETY: the grid covers the rows, and the caller vouches for the findings.
        unsafe { self.gpu.launch(fold_tiles(), rows.len() / BLOCK_POINTS, arguments)? };
        self.run(&self.middle, Way::Forward, &mut rows)?;
        Ok(rows)
    }

    /// Correlates rows from [`begin`](Self::begin) with `filter`, into part `part` of `out`, each part
    /// being twice as long as the rows. They are spoilt unless they are to be `kept`.
    pub fn finish(
        &self,
        rows: &mut Rows,
        kept: bool,
        filter: &Rows,
        out: &mut Buffer<f64>,
        part: usize,
    ) -> Result<()> {
        assert!((part + 1) * 2 * rows.len() <= out.len(), "`out` has no part {part}");
        let (source, blocks, length) =
            (rows.as_ptr(), rows.len() / BLOCK_POINTS, self.tiling.length);
        let mut copy = kept.then(|| self.gpu.allocate(rows.len())).transpose()?;
        let rows = copy.as_mut().unwrap_or(rows);
        // SAFETY: the grid covers both arrays, and a filter is a row.
        unsafe {
            self.gpu.launch(
                transform(),
                blocks,
                (source, self.last, Way::Through, filter.as_ptr(), length, rows.as_mut_ptr()),
            )?
        };
        self.run(self.middle.iter().rev(), Way::Inverse, rows)?;
        let out = out.as_mut_ptr().wrapping_add(part * 2 * rows.len());
        // SAFETY: the part has room, as checked.
        unsafe { self.gpu.launch(unfold(), blocks, (rows.as_ptr(), self.first, length, out)) }
    }
}
