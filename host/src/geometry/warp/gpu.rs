use super::{Run, WarpFilter, with_sampler};
use crate::{
    Result,
    device::{Buffer, Gpu, Grid},
    geometry::engine::Sample,
};
use cuda_std::launch::Kernel;
use kernels_gpu::geometry::{
    filter::{self, Cubic, Lanczos, Linear},
    warp::{
        Job, Map,
        direct::{self, direct},
        sampler::Sampler,
        staged::{TILES, Window, staged},
    },
};
use std::ptr::null;

/// Fewer blocks than this for each multiprocessor make smaller tiles worth their overlap.
const LEAST_BLOCKS: usize = 4;

/// The staged kernel, with the tile and the shared memory that suit a run.
struct Staging<T> {
    kernel: Kernel<(*const T, *mut T, *const Map, *const f32, Job, [u32; 2])>,
    tile: [u32; 2],
    shared: usize,
}

pub fn warp<T: Sample>(gpu: &Gpu, image: &Buffer<T>, out: &mut Buffer<T>, run: &Run) -> Result<()> {
    let Run { frame, fill, maps, .. } = run;
    let (key, values): (Vec<_>, _) =
        (fill.iter().map(|fill| fill.to_bits() as usize).collect(), fill.to_vec());
    let fills = gpu.cached(&key, move || values)?;
    let stack = (maps.len() > 1)
        .then(|| gpu.upload(&maps.iter().map(|map| map.0).collect::<Vec<_>>()))
        .transpose()?;
    let staging = match run.filter {
        WarpFilter::Linear => staging::<T, Linear>(gpu, run),
        WarpFilter::Cubic => staging::<T, Cubic>(gpu, run),
        WarpFilter::Lanczos => staging::<T, Lanczos>(gpu, run),
        WarpFilter::Nearest | WarpFilter::Distance => None,
    };
    let tile = staging
        .as_ref()
        .map_or(direct::tile(run.axes), |staging| [1, staging.tile[0], staging.tile[1]]);
    let tiles = tile_counts(run, tile);
    let job = Job { frame: *frame, map: maps[0], tiles: [tiles[1] as u32, tiles[2] as u32] };
    let maps = stack.as_ref().map_or(null(), |stack| stack.as_ptr().cast());
    let grid = Grid::from(frame.output.planes() * tiles.iter().product::<usize>());
    let (image, out) = (
        image.as_ptr().wrapping_add(run.skipped[0]),
        out.as_mut_ptr().wrapping_add(run.skipped[1]),
    );
    // SAFETY: from there on the buffers match `job`, and the grid has a block for each tile. A
    // staging has room for the window of every map.
    unsafe {
        match staging {
            Some(Staging { kernel, tile, shared }) => gpu.launch(
                kernel,
                grid.shared(shared),
                (image, out, maps, fills.as_ptr(), job, tile),
            ),
            None => {
                let kernel = with_sampler!(run.filter, S => if run.axes == 2 { direct::<T, S, 2>() } else { direct::<T, S, 3>() });
                gpu.launch(kernel, grid, (image, out, maps, fills.as_ptr(), job))
            }
        }
    }
}

fn tile_counts(run: &Run, tile: [u32; 3]) -> [usize; 3] {
    [0, 1, 2].map(|axis| run.frame.output.sides[axis].div_ceil(tile[axis] as usize))
}

/// The largest tile that fits and still fills the GPU, if the staged kernel takes this run.
fn staging<T: Sample, K: filter::Kernel>(gpu: &Gpu, run: &Run) -> Option<Staging<T>> {
    let input = &run.frame.input;
    let kernel = match input.interleaved {
        _ if run.axes != 2 || run.frame.far => return None,
        1 => staged::<T, K, 1>(),
        3 => staged::<T, K, 3>(),
        4 => staged::<T, K, 4>(),
        _ => return None,
    };
    let blocks = |[rows, columns]: [u32; 2]| {
        run.frame.output.planes() * tile_counts(run, [1, rows, columns]).iter().product::<usize>()
    };
    let too_large =
        |&&tile: &&[u32; 2]| blocks(tile) < LEAST_BLOCKS * gpu.properties().multiprocessors;
    let skipped = TILES[..TILES.len() - 1].iter().take_while(too_large).count();
    TILES[skipped..].iter().find_map(|&tile| {
        let bytes = |map| {
            Window::shared_bytes(
                map,
                tile,
                K::TAPS,
                input.interleaved * size_of::<T>(),
                input.sides[2],
            )
        };
        let shared = run.maps.iter().try_fold(0, |most, map| Some(bytes(map)?.max(most)))?;
        Some(Staging { kernel, tile, shared })
    })
}
