mod staging;

use super::{Run, with_sampler};
use crate::{
    Result,
    device::{Buffer, Gpu, Grid},
    geometry::{WarpFilter, engine::Sample},
};
use cuda_std::{launch::Kernel, warp::WARP_SIZE};
use kernels_gpu::geometry::{
    Divisor, Tiles,
    border::Border,
    warp::{
        Job, Strides,
        direct::{self, direct},
    },
};
use staging::Staging;
use std::{ptr::null, sync::Arc};

/// From this many channels on, neighbouring threads of the direct kernel share a pixel.
const SHARED_CHANNELS: usize = 8;

/// A warp kernel that takes maps as `M`, and what it is launched with.
struct Launch<T, M> {
    kernel: WarpKernel<T, M>,
    maps: Vec<M>,
    tile: [u32; 3],
    blocks_a_tile: usize,
    lanes: usize,
    shared: usize,
    /// The samples that the kernel takes for each fill value.
    fill_len: usize,
}

type WarpKernel<T, M> = Kernel<(*const T, *mut T, *const M, *const T, Job<M>)>;

pub fn warp<T: Sample>(gpu: &Gpu, image: &Buffer<T>, out: &mut Buffer<T>, run: &Run) -> Result<()> {
    // Whole positions have one tap that counts, which is copied bit for bit.
    let copies =
        !run.frame.alpha && run.maps.iter().all(|map| map.is_whole(run.frame.output.sides));
    let run = if copies {
        &Run { filter: WarpFilter::Nearest, taps: 1, maps: run.maps.clone(), ..*run }
    } else {
        run
    };
    if let Some(launch) = Staging::choose::<T>(gpu, run) {
        // SAFETY: the launch was made for this run.
        return unsafe { launch.queue(gpu, image, out, run) };
    }
    let is_usual = matches!(run.filter, WarpFilter::Nearest | WarpFilter::Linear);
    let axes = if is_usual { run.axes } else { 3 };
    let kernel = with_sampler!(run.filter, S => match axes {
        2 => direct::<T, S, 2>(),
        _ => direct::<T, S, 3>(),
    });
    let channels = run.frame.input.interleaved;
    let lanes =
        if channels < SHARED_CHANNELS { 1 } else { 1 << channels.min(WARP_SIZE as usize).ilog2() };
    let (maps, tile) = (run.maps.clone(), direct::tile(axes));
    let launch = Launch { kernel, maps, tile, blocks_a_tile: lanes, lanes, shared: 0, fill_len: 1 };
    // SAFETY: the kernel takes any run.
    unsafe { launch.queue(gpu, image, out, run) }
}

impl<T: Sample, M: Copy> Launch<T, M> {
    /// # Safety
    /// The buffers match `run`, and this launch is what the kernel needs for it.
    unsafe fn queue(
        &self,
        gpu: &Gpu,
        image: &Buffer<T>,
        out: &mut Buffer<T>,
        run: &Run,
    ) -> Result<()> {
        let ([slabs, down, across], frame) = (tile_counts(run, self.tile), run.frame);
        let grid = Grid::from(frame.output.planes() * slabs * down * across * self.blocks_a_tile);
        let job = Job {
            frame,
            map: self.maps[0],
            tile: self.tile,
            tiles: Tiles::new([down, across]),
            slabs: Divisor::new(slabs),
            planar: Divisor::new(frame.input.planar),
            channels: Divisor::new(frame.input.interleaved),
            lane_bits: self.lanes.ilog2(),
            rounds_fill: frame.border == Border::Constant
                && run.fill.iter().any(|fill| fill.to_bits() != 0),
            strides: [frame.input, frame.output]
                .map(|layout| Strides::new(&layout, size_of::<T>())),
        };
        // SAFETY: both kinds of map are numbers without padding.
        let bytes = unsafe {
            std::slice::from_raw_parts(self.maps.as_ptr().cast::<u8>(), size_of_val(&self.maps[..]))
        };
        let stack = (self.maps.len() > 1).then(|| gpu.upload_ahead(bytes)).transpose()?;
        let (maps, fills) =
            (stack.as_ref().map_or(null(), |stack| stack.as_ptr().cast()), self.fills(gpu, run)?);
        let (from, to) = (
            image.as_ptr().wrapping_add(run.skipped[0]),
            out.as_mut_ptr().wrapping_add(run.skipped[1]),
        );
        // SAFETY: the grid has the blocks of each tile, and the caller vouches for the rest.
        unsafe {
            gpu.launch(self.kernel, grid.shared(self.shared), (from, to, maps, fills.as_ptr(), job))
        }
    }

    fn fills(&self, gpu: &Gpu, run: &Run) -> Result<Arc<Buffer<'static, T>>> {
        let (values, channels, len) =
            ([run.fill, run.shown_fill].concat(), run.frame.input.interleaved, self.fill_len);
        let key: Vec<_> =
            values.iter().map(|fill| fill.to_bits() as usize).chain([channels, len]).collect();
        gpu.cached(&key, move || {
            let pixels = values.chunks(channels);
            let runs = pixels.flat_map(|pixel| {
                (0..channels).flat_map(move |first| {
                    (first..first + len).map(move |index| pixel[index % channels])
                })
            });
            runs.map(T::from_f32).collect()
        })
    }
}

fn tile_counts(run: &Run, tile: [u32; 3]) -> [usize; 3] {
    [0, 1, 2].map(|axis| run.frame.output.sides[axis].div_ceil(tile[axis] as usize))
}
