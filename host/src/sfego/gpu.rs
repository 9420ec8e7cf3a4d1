//! The launches of one band.

use super::{
    decompose::{BeforeWriting, Job},
    tables::{Ball, Columns, Ring},
};
use crate::{
    DType, Element, Result,
    device::{Buffer, Gpu, Grid, Pacer},
    error::require,
};
use cuda_std::launch::{Arguments, Kernel};
use kernels_gpu::sfego::{
    ball::census_sides,
    byte_vote::{self, sfego_byte_vote},
    integral::{self, sfego_direct_integral, sfego_integral},
    magnitude::{self, sfego_magnitude},
    place::Tiling,
    search::{self, sfego_search},
    sum::Summable,
    tile::Tiles,
    vote::{self, sfego_vote},
};

/// Tiles are launched in batches of about this length, so that a call can be cancelled.
const BATCH_SECONDS: f64 = 0.1;

/// The tiles in a batch for each multiprocessor, where their copies must lie in global memory.
const OVERFLOW_TILES: usize = 8;

/// Small planes are launched together: up to this many, and up to this many samples.
const GROUP_PLANES: usize = 512;
const GROUP_SAMPLES: usize = 1 << 22;

/// A tile's number has 32 bits.
const MOST_TILES: usize = u32::MAX as usize;

/// Fills `out` with the band of each plane of `image`.
pub fn bands<T: Summable + Element>(
    gpu: &Gpu,
    job: Job,
    image: &Buffer<T>,
    out: &mut Buffer<f32>,
    before_writing: BeforeWriting,
) -> Result<()> {
    let planes = image.len() / job.plane_len();
    let group = (GROUP_SAMPLES / job.plane_len()).clamp(1, GROUP_PLANES);
    let mut run = Run { gpu, job, pacer: gpu.pacer(), plane: 0, group, planes };
    for plane in (0..planes).step_by(group) {
        (run.plane, run.group) = (plane, group.min(planes - plane));
        // SAFETY: both buffers hold `planes` planes.
        unsafe {
            let image = image.as_ptr().wrapping_add(plane * job.plane_len());
            let band = out.as_mut_ptr().wrapping_add(plane * job.plane_len());
            if job.rank == 2 {
                let steps = run.vote(image)?;
                let field = run.magnitude(image, &steps)?;
                before_writing()?;
                run.integral(&field, band)?;
            } else {
                let field = run.search(image)?;
                before_writing()?;
                run.integral(&field, band)?;
            }
        }
    }
    Ok(())
}

/// The passes over a group of planes.
struct Run<'a> {
    gpu: &'a Gpu,
    job: Job,
    pacer: Pacer<'a>,
    /// The group's first plane.
    plane: usize,
    /// The planes in the group.
    group: usize,
    planes: usize,
}

impl Run<'_> {
    /// Launches the first of `kernels` on every `tile`, or the second if shared memory cannot hold
    /// the `bytes` of a tile's copy. Only the gradient's `is_slow` pass counts as progress.
    ///
    /// # Safety
    /// The kernels' other `arguments` meet their conditions.
    unsafe fn on_tiles<A: Arguments>(
        &mut self,
        kernels: [Kernel<A>; 2],
        (tile, bytes): ([usize; 3], usize),
        is_slow: bool,
        arguments: impl Fn(Tiles) -> A,
    ) -> Result<()> {
        let (Job { sides, radius, .. }, card) = (self.job, self.gpu.properties());
        let tiling = Tiling::new(sides, tile);
        let (count, is_shared) = (tiling.count(), bytes <= card.shared_per_block);
        require(count <= MOST_TILES, "image", sides, "a shape of fewer than 2^32 tiles")?;
        let (group, samples) = (self.group, self.group * tile.iter().product::<usize>());
        let tile_seconds = self.job.cost(samples as f64).gpu_seconds;
        let (kernel, shared, batch) = match is_shared {
            true => (kernels[0], bytes, (BATCH_SECONDS / tile_seconds).ceil() as usize),
            false => {
                (kernels[1], 0, count.min((OVERFLOW_TILES * card.multiprocessors).div_ceil(group)))
            }
        };
        let mut overflow =
            (!is_shared).then(|| self.gpu.allocate(batch * group * bytes)).transpose()?;
        let overflow = overflow.as_mut().map_or(std::ptr::null_mut(), Buffer::as_mut_ptr);
        for first in (0..count).step_by(batch) {
            let blocks = batch.min(count - first);
            let tiles = Tiles { tiling, first: first as u32, radius: radius as u32, overflow };
            // SAFETY: each block has its room, and the caller vouches for the other arguments.
            unsafe {
                self.gpu.launch(
                    kernel,
                    Grid::from([blocks, group]).shared(shared),
                    arguments(tiles),
                )?
            };
            if is_slow {
                let planes_done =
                    self.plane as f64 + (group * (first + blocks)) as f64 / count as f64;
                self.pacer
                    .queued(blocks as f64 * tile_seconds, planes_done / self.planes as f64)?;
            }
        }
        Ok(())
    }

    /// Each pixel's winning step.
    ///
    /// # Safety
    /// `image` starts the group.
    unsafe fn vote<T: Summable + Element>(
        &mut self,
        image: *const T,
    ) -> Result<Buffer<'static, u16>> {
        let (gpu, radius) = (self.gpu, self.job.radius);
        let ring = Ring::of(radius);
        let rounds = gpu.cached(&[radius], || ring.rounds.clone())?;
        let mut steps = gpu.allocate(self.group * self.job.plane_len())?;
        let (out, rounds, quarter) = (steps.as_mut_ptr(), rounds.as_ptr(), ring.disc.quarter);
        let bytes = vote::patch(radius).bytes::<f32>() + size_of_val(&ring.rounds[..]);
        // SAFETY: the arrays are planes of the job, and the table is its radius's.
        unsafe {
            if T::DTYPE == DType::U8 {
                let kernels = [sfego_byte_vote::<true>(), sfego_byte_vote::<false>()];
                let arguments = |tiles| (image.cast(), out, tiles, rounds, quarter);
                self.on_tiles(kernels, (byte_vote::TILE, bytes), true, arguments)?;
            } else {
                let kernels = [sfego_vote::<T, true>(), sfego_vote::<T, false>()];
                let arguments = |tiles| (image, out, tiles, rounds, quarter);
                self.on_tiles(kernels, (vote::TILE, bytes), true, arguments)?;
            }
        }
        Ok(steps)
    }

    /// The gradients that the vote's `steps` stand for.
    ///
    /// # Safety
    /// `image` starts the group.
    unsafe fn magnitude<T: Summable>(
        &mut self,
        image: *const T,
        steps: &Buffer<u16>,
    ) -> Result<Buffer<'static, [f32; 2]>> {
        let (gpu, radius) = (self.gpu, self.job.radius);
        let ring = Ring::of(radius);
        let directions = gpu.cached(&[radius], || ring.directions.clone())?;
        let cuts = gpu.cached(&[radius], || ring.cuts.clone())?;
        let rims = gpu.cached(&[radius], || ring.rims.clone())?;
        let tables = magnitude::Tables {
            directions: directions.as_ptr(),
            cuts: cuts.as_ptr(),
            rims: rims.as_ptr(),
        };
        let mut field = gpu.allocate(steps.len())?;
        let (out, bytes) = (field.as_mut_ptr(), magnitude::patch(radius).bytes::<T::RowSum>());
        let kernels = [sfego_magnitude::<T, true>(), sfego_magnitude::<T, false>()];
        let arguments = |tiles| (image, steps.as_ptr(), out, tiles, ring.disc, tables);
        // SAFETY: the arrays are planes of the job, and the steps and tables are its radius's.
        unsafe { self.on_tiles(kernels, (magnitude::TILE, bytes), false, arguments)? };
        Ok(field)
    }

    /// The gradients of volumes.
    ///
    /// # Safety
    /// `volume` starts the group.
    unsafe fn search<T: Summable + Element>(
        &mut self,
        volume: *const T,
    ) -> Result<Buffer<'static, [f32; 4]>> {
        let (gpu, Job { sides, radius, .. }) = (self.gpu, self.job);
        let (ball, small @ [depth, height, width]) =
            (Ball::of(radius), census_sides(sides, radius));
        let stops = gpu.cached(&[radius], || ball.stops.clone())?;
        let (words, kernels) = match T::DTYPE {
            DType::U8 => (2, [sfego_search::<T, 2, true>(), sfego_search::<T, 2, false>()]),
            _ => (4, [sfego_search::<T, 4, true>(), sfego_search::<T, 4, false>()]),
        };
        let bytes = search::patch(radius, words, true).bytes::<i32>();
        let patch = search::patch(radius, words, bytes <= gpu.properties().shared_per_block);
        let moves = gpu.cached(&[radius, words], move || ball.moves(&patch))?;
        let units = gpu.cached(&[radius], || ball.units.clone())?;
        let censuses = gpu.cached(&[radius, depth, height, width], move || ball.censuses(small))?;
        let tables = search::Tables {
            stops: stops.as_ptr(),
            stop_count: stops.len() as u32,
            opening: ball.opening,
            moves: moves.as_ptr(),
            censuses: censuses.as_ptr(),
            units: units.as_ptr(),
        };
        let mut field = gpu.allocate(self.group * self.job.plane_len())?;
        let out = field.as_mut_ptr();
        // SAFETY: the arrays are planes of the job, and the tables are for its sides and radius.
        unsafe {
            self.on_tiles(kernels, (search::TILE, bytes), true, |tiles| {
                (volume, out, tiles, tables)
            })?
        };
        Ok(field)
    }

    /// Writes the `band` of the group's `field`.
    ///
    /// # Safety
    /// `band` starts the group.
    unsafe fn integral<const N: usize>(
        &mut self,
        field: &Buffer<[f32; N]>,
        band: *mut f32,
    ) -> Result<()> {
        let (gpu, Job { sides, rank, radius, .. }) = (self.gpu, self.job);
        let table = Columns::of(rank, radius);
        let columns = gpu.cached(&[rank, radius], || table.columns.clone())?;
        let weights = gpu.cached(&[rank, radius], || table.weights.clone())?;
        let tables = integral::Tables {
            columns: columns.as_ptr(),
            column_count: columns.len() as u32,
            weights: weights.as_ptr(),
            pair_count: weights.len() as u32,
        };
        let table_bytes = size_of_val(&table.columns[..]) + size_of_val(&table.weights[..]);
        let (field, bytes) =
            (field.as_ptr(), integral::patch(radius).bytes::<[f32; 2]>() + table_bytes);
        // SAFETY: the arrays are planes of the job, and the tables are its radius's.
        unsafe {
            if N == 2 && bytes <= gpu.properties().shared_per_block {
                let arguments = |tiles| (field.cast(), band, tiles, tables);
                self.on_tiles([sfego_integral(); 2], (integral::TILE, bytes), false, arguments)
            } else {
                let tiling = Tiling::new(sides, integral::DIRECT_TILE);
                gpu.launch(
                    sfego_direct_integral::<N>(),
                    [tiling.count(), self.group],
                    (field, band, tiling, tables),
                )
            }
        }
    }
}
