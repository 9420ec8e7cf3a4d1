//! The launches of one band.

use super::{
    decompose::Job,
    tables::{Ball, Columns, Ring},
};
use crate::{
    DType, Element, Result,
    device::{Buffer, Gpu, Grid, Pacer},
    error::require,
};
use kernels_gpu::sfego::{
    byte_vote, finite, integral, magnitude,
    place::Tiling,
    row_sums, search,
    sum::Summable,
    tile::{Tiles, with_margin},
    vote,
};

/// Tiles are launched in batches of about this length, so that a call can be cancelled.
const BATCH_SECONDS: f64 = 0.1;

/// The tiles in a batch for each multiprocessor, where their copies must lie in global memory.
const OVERFLOW_TILES: usize = 8;

/// A tile's number has 32 bits.
const MOST_TILES: usize = u32::MAX as usize;

/// Waits for the GPU.
pub fn all_finite(gpu: &Gpu, values: &Buffer<f32>) -> Result<bool> {
    let (kernel, mut flag) = (finite::sfego_flag_not_finite(), gpu.zeroed::<u32>(1)?);
    let blocks = values.len().div_ceil(finite::PER_THREAD * kernel.threads as usize);
    // SAFETY: the grid covers the values, of which there is at least one.
    unsafe { gpu.launch(kernel, blocks, (values.as_ptr(), values.len(), flag.as_mut_ptr()))? };
    Ok(flag.download()? == [0])
}

/// Fills `out` with the band of each plane of `image`.
pub fn bands<T: Summable + Element>(
    gpu: &Gpu,
    job: Job,
    image: &Buffer<T>,
    out: &mut Buffer<f32>,
) -> Result<()> {
    let planes = image.len() / job.plane_len();
    let mut run = Run { gpu, job, pacer: gpu.pacer(), plane: 0, planes };
    for plane in 0..planes {
        run.plane = plane;
        // SAFETY: both buffers hold `planes` planes.
        unsafe {
            let image = image.as_ptr().wrapping_add(plane * job.plane_len());
            let band = out.as_mut_ptr().wrapping_add(plane * job.plane_len());
            if job.rank == 2 {
                let steps = run.vote(image)?;
                run.integral(&run.magnitude(image, &steps)?, band)?;
            } else {
                let field = run.search(image)?;
                run.integral(&field, band)?;
            }
        }
    }
    Ok(())
}

/// The passes over a plane. Each is unsafe because its pointers must start planes of `job`.
struct Run<'a> {
    gpu: &'a Gpu,
    job: Job,
    pacer: Pacer<'a>,
    plane: usize,
    planes: usize,
}

impl Run<'_> {
    /// Calls `launch` on batches of tiles, whose copy in memory is `core` with a margin.
    fn in_batches(
        &mut self,
        tile: [usize; 3],
        core: [usize; 3],
        launch: impl Fn(Grid, Tiles, bool) -> Result<()>,
    ) -> Result<()> {
        let (Job { sides, rank, radius }, card) = (self.job, self.gpu.properties());
        let (tiling, words) =
            (Tiling::new(sides, tile), with_margin(core, rank, radius).iter().product::<usize>());
        let count = tiling.count();
        require(
            count <= MOST_TILES,
            "image",
            sides,
            &format!("a shape of at most {MOST_TILES} tiles of {tile:?}"),
        )?;
        let tile_seconds =
            self.job.pixel_cost().gpu_seconds * tile.iter().product::<usize>() as f64;
        let is_shared = 4 * words <= card.shared_per_block;
        let batch = match is_shared {
            true => (BATCH_SECONDS / tile_seconds) as usize,
            false => count.min(OVERFLOW_TILES * card.multiprocessors),
        };
        let mut overflow = (!is_shared).then(|| self.gpu.allocate(batch * words)).transpose()?;
        let overflow = overflow.as_mut().map_or(std::ptr::null_mut(), Buffer::as_mut_ptr);
        for first in (0..count).step_by(batch) {
            let blocks = batch.min(count - first);
            let grid = Grid::from(blocks).shared(if is_shared { 4 * words } else { 0 });
            launch(
                grid,
                Tiles { tiling, first: first as u32, radius: radius as u32, overflow },
                is_shared,
            )?;
            let planes_done = self.plane as f64 + (first + blocks) as f64 / count as f64;
            self.pacer.queued(blocks as f64 * tile_seconds, planes_done / self.planes as f64)?;
        }
        Ok(())
    }

    unsafe fn vote<T: Summable + Element>(
        &mut self,
        image: *const T,
    ) -> Result<Buffer<'static, u16>> {
        let (gpu, radius) = (self.gpu, self.job.radius);
        let ring = Ring::of(radius);
        let rounds = gpu.cached(&[radius], || ring.rounds.clone())?;
        let mut steps = gpu.allocate(self.job.plane_len())?;
        let (out, rounds, quarter) = (steps.as_mut_ptr(), rounds.as_ptr(), ring.disc.quarter);
        let is_bytes = T::DTYPE == DType::U8;
        let tile = if is_bytes { byte_vote::TILE } else { vote::TILE };
        self.in_batches(tile, vote::TILE, |grid, tiles, is_shared| {
            // SAFETY: the arrays are planes of the tiling, and the table is its radius's.
            unsafe {
                if is_bytes {
                    let kernels = [
                        byte_vote::sfego_byte_vote::<false>(),
                        byte_vote::sfego_byte_vote::<true>(),
                    ];
                    gpu.launch(
                        kernels[usize::from(is_shared)],
                        grid,
                        (image.cast(), out, tiles, rounds, quarter),
                    )
                } else {
                    let kernels = [vote::sfego_vote::<T, false>(), vote::sfego_vote::<T, true>()];
                    gpu.launch(
                        kernels[usize::from(is_shared)],
                        grid,
                        (image, out, tiles, rounds, quarter),
                    )
                }
            }
        })?;
        Ok(steps)
    }

    unsafe fn magnitude<T: Summable>(
        &self,
        image: *const T,
        steps: &Buffer<u16>,
    ) -> Result<Buffer<'static, [f32; 2]>> {
        let (gpu, Job { sides: sides @ [_, height, width], radius, .. }) = (self.gpu, self.job);
        let ring = Ring::of(radius);
        let directions = gpu.cached(&[radius], || ring.directions.clone())?;
        let cuts = gpu.cached(&[radius], || ring.cuts.clone())?;
        let reaches = gpu.cached(&[radius], || ring.reaches.clone())?;
        let tables = magnitude::Tables {
            directions: directions.as_ptr(),
            cuts: cuts.as_ptr(),
            reaches: reaches.as_ptr(),
        };
        let (mut sums, mut field) =
            (gpu.allocate(height * (width + 1))?, gpu.allocate(steps.len())?);
        let (row_sums, tiling) =
            (row_sums::sfego_row_sums::<T>(), Tiling::new(sides, magnitude::TILE));
        let row_blocks = height.div_ceil(row_sums.threads as usize / 32);
        // SAFETY: the sums have one more column than the planes, and the steps are this radius's.
        unsafe {
            gpu.launch(row_sums, row_blocks, (image, sums.as_mut_ptr(), height, width))?;
            let arguments =
                (sums.as_ptr(), steps.as_ptr(), field.as_mut_ptr(), tiling, ring.disc, tables);
            gpu.launch(magnitude::sfego_magnitude::<T::RowSum>(), tiling.count(), arguments)?;
        }
        Ok(field)
    }

    unsafe fn search<T: Summable>(
        &mut self,
        volume: *const T,
    ) -> Result<Buffer<'static, [f32; 4]>> {
        let (gpu, Job { sides, radius, .. }) = (self.gpu, self.job);
        let (ball, small @ [depth, height, width]) =
            (Ball::of(radius), search::census_sides(sides, radius));
        let stops = gpu.cached(&[radius], || ball.stops.clone())?;
        let moves = gpu.cached(&[radius], || ball.moves.clone())?;
        let units = gpu.cached(&[radius], || ball.units.clone())?;
        let censuses = gpu.cached(&[radius, depth, height, width], move || ball.censuses(small))?;
        let tables = search::Tables {
            stops: stops.as_ptr(),
            stop_count: stops.len(),
            moves: moves.as_ptr(),
            censuses: censuses.as_ptr(),
            units: units.as_ptr(),
        };
        let mut field = gpu.allocate(self.job.plane_len())?;
        let kernels = [search::sfego_search::<T, false>(), search::sfego_search::<T, true>()];
        let out = field.as_mut_ptr();
        self.in_batches(search::TILE, search::TILE, |grid, tiles, is_shared| {
            // SAFETY: the arrays are planes of the tiling, and the tables are for its sides and radius.
            unsafe {
                gpu.launch(kernels[usize::from(is_shared)], grid, (volume, out, tiles, tables))
            }
        })?;
        Ok(field)
    }

    unsafe fn integral<const N: usize>(
        &self,
        field: &Buffer<[f32; N]>,
        band: *mut f32,
    ) -> Result<()> {
        let (gpu, Job { sides, rank, radius }) = (self.gpu, self.job);
        let (table, tiling) = (Columns::of(rank, radius), Tiling::new(sides, integral::TILE));
        let columns = gpu.cached(&[rank, radius], || table.columns.clone())?;
        let weights = gpu.cached(&[rank, radius], || table.weights.clone())?;
        let arguments = (
            field.as_ptr(),
            band,
            tiling,
            columns.as_ptr(),
            columns.len() as u32,
            weights.as_ptr(),
        );
        // SAFETY: both arrays are planes of the tiling, and the columns index their own weights.
        unsafe { gpu.launch(integral::sfego_integral::<N>(), tiling.count(), arguments) }
    }
}
