mod staging;

use super::{Run, with_sampler};
use crate::{
    Result,
    device::{Buffer, Gpu, Grid},
    geometry::engine::Sample,
};
use cuda_std::launch::Kernel;
use kernels_gpu::geometry::{
    Divisor, Tiles,
    chunk::CHUNK,
    warp::{
        Job,
        direct::{self, direct},
    },
};
use staging::Staging;
use std::ptr::null;

/// A warp kernel that takes maps as `M` and fill values as `F`, and what it is launched with.
struct Launch<T, M, F> {
    kernel: WarpKernel<T, M, F>,
    maps: Vec<M>,
    tile: [u32; 3],
    shared: usize,
}

type WarpKernel<T, M, F> = Kernel<(*const T, *mut T, *const M, *const F, Job<M>)>;

pub fn warp<T: Sample>(gpu: &Gpu, image: &Buffer<T>, out: &mut Buffer<T>, run: &Run) -> Result<()> {
    let (fill, interleaved) = (run.fill.to_vec(), run.frame.input.interleaved);
    let key: Vec<_> =
        fill.iter().map(|fill| fill.to_bits() as usize).chain([interleaved]).collect();
    if let Some(launch) = Staging::choose::<T>(gpu, run) {
        let chunks = gpu.cached(&key, move || {
            let chunk = |pixel: &[f32], first| {
                let samples =
                    pixel.iter().cycle().skip(first).take(CHUNK as usize / size_of::<T>());
                samples.map(|&fill| T::from_f32(fill)).collect::<Vec<_>>()
            };
            fill.chunks(interleaved)
                .flat_map(|pixel| (0..interleaved).flat_map(move |first| chunk(pixel, first)))
                .collect()
        })?;
        // SAFETY: the launch was made for this run, and each channel has its chunk.
        return unsafe { launch.queue(gpu, image, out, run, &chunks) };
    }
    let kernel = with_sampler!(run.filter, S => match run.axes {
        2 => direct::<T, S, 2>(),
        _ => direct::<T, S, 3>(),
    });
    let launch = Launch { kernel, maps: run.maps.clone(), tile: direct::tile(run.axes), shared: 0 };
    // SAFETY: the kernel takes any run, and each channel has its value.
    unsafe { launch.queue(gpu, image, out, run, &*gpu.cached(&key, move || fill)?) }
}

impl<T, M: Copy, F> Launch<T, M, F> {
    /// # Safety
    /// The buffers match `run`, and this launch and `fills` are what the kernel needs for it.
    unsafe fn queue(
        &self,
        gpu: &Gpu,
        image: &Buffer<T>,
        out: &mut Buffer<T>,
        run: &Run,
        fills: &Buffer<F>,
    ) -> Result<()> {
        let [slabs, down, across] = tile_counts(run, self.tile);
        let (tiles, grid) = (
            Tiles::new([down, across]),
            Grid::from(run.frame.output.planes() * slabs * down * across),
        );
        let job = Job {
            frame: run.frame,
            map: self.maps[0],
            tile: self.tile,
            tiles,
            slabs: Divisor::new(slabs),
        };
        // SAFETY: both kinds of map are numbers without padding.
        let bytes = unsafe {
            std::slice::from_raw_parts(self.maps.as_ptr().cast::<u8>(), size_of_val(&self.maps[..]))
        };
        let stack = (self.maps.len() > 1).then(|| gpu.upload_ahead(bytes)).transpose()?;
        let maps = stack.as_ref().map_or(null(), |stack| stack.as_ptr().cast());
        let (from, to) = (
            image.as_ptr().wrapping_add(run.skipped[0]),
            out.as_mut_ptr().wrapping_add(run.skipped[1]),
        );
        // SAFETY: the grid has a block for each tile, and the caller vouches for the rest.
        unsafe {
            gpu.launch(self.kernel, grid.shared(self.shared), (from, to, maps, fills.as_ptr(), job))
        }
    }
}

fn tile_counts(run: &Run, tile: [u32; 3]) -> [usize; 3] {
    [0, 1, 2].map(|axis| run.frame.output.sides[axis].div_ceil(tile[axis] as usize))
}
