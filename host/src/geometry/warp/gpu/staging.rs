//! Chooses the tiles of the staged kernel, and lays their windows out in shared memory.

use super::{Launch, WarpKernel, tile_counts};
use crate::{
    DType,
    device::Gpu,
    geometry::{
        WarpFilter,
        engine::{Sample, enough_blocks},
        warp::Run,
    },
};
use kernels_gpu::geometry::{
    Divisor,
    chunk::{self, CHUNK, chunks_over},
    filter::{Cubic, Lanczos, Linear},
    warp::{
        Map, Strides, Window,
        sampler::{Distance, Nearest},
        staged::{MAX_PIXEL_BYTES, staged, staged_async},
    },
};
use std::array::from_fn;

/// The tiles to choose from for images and for volumes, best first, and the most shared memory for
/// each kind. More would leave too few blocks on a multiprocessor. Tuned on an H100.
const TILES: [(&[[u32; 3]], usize); 2] = [
    (&[[1, 64, 64], [1, 32, 64], [1, 32, 32], [1, 16, 32], [1, 16, 16]], 44 << 10),
    (&[[16, 16, 16], [8, 16, 16], [8, 8, 16]], 110 << 10),
];
/// The threads of a block. Fewer share the cost of setting up among more pixels.
const THREADS: u32 = 128;
/// The most threads that take neighbouring columns, for each kind.
const LANES: [usize; 2] = [32, 16];
/// From this step on, in pixels, most of a window would go unread.
const MAX_STEP: u64 = 4;
/// From this many samples in an output plane on, looking for the best pitch pays.
const TUNED_SAMPLES: usize = 1 << 20;
const BANKS: usize = 32;
const SECTOR_FLOATS: usize = 8;
/// One pixel, in a step.
const ONE: f64 = (1_u64 << 32) as f64;

/// What decides a window besides its map and its tile.
pub struct Staging<'a> {
    run: &'a Run<'a>,
    sample_bytes: usize,
    threads: u32,
    most_lanes: usize,
    /// The columns of a pixel: 1 if a thread makes all of it.
    columns: usize,
}

impl Staging<'_> {
    /// The launch with the largest tile that fits and still fills the GPU, if the kernel takes `run`.
    pub fn choose<T: Sample>(gpu: &Gpu, run: &Run) -> Option<Launch<T, Window>> {
        let (mut kernel, columns) = kernel::<T>(run).filter(|_| !run.frame.far)?;
        // Stores of floats to unaligned rows share sectors, which is slow unless both parts come
        // close together. Twice the lanes write a tile's whole row at once.
        let is_ragged = !run.frame.output.row_len().is_multiple_of(SECTOR_FLOATS);
        let wider = if run.axes == 2 && T::DTYPE == DType::F32 && is_ragged { 2 } else { 1 };
        // Windows of floats in a volume are so large that few blocks fit.
        kernel.threads = THREADS * if run.axes == 3 && T::DTYPE == DType::F32 { 2 } else { wider };
        let (threads, most_lanes) = (kernel.threads, LANES[run.axes - 2] * wider as usize);
        let staging = Staging { run, sample_bytes: size_of::<T>(), threads, most_lanes, columns };
        let fit = |layout| Strides::new(layout, size_of::<T>()).fit(run.axes);
        if staging.pixel_bytes() > MAX_PIXEL_BYTES
            || !fit(&run.frame.input)
            || !fit(&run.frame.output)
        {
            return None;
        }
        let (tiles, most_bytes) = TILES[run.axes - 2];
        let most_bytes = most_bytes.min(gpu.properties().shared_per_block);
        let blocks =
            |tile| run.frame.output.planes() * tile_counts(run, tile).iter().product::<usize>();
        let too_large = tiles[..tiles.len() - 1]
            .iter()
            .take_while(|&&tile| blocks(staging.fitted(tile)) < enough_blocks(gpu));
        let tiles = tiles[too_large.count()..].iter().flat_map(|&tile| {
            let fitted = staging.fitted(tile);
            [Some(fitted), (fitted != tile).then_some(tile)]
        });
        tiles.flatten().find_map(|tile| {
            let fitting = |map| {
                staging.window(map, tile).filter(|window| staging.bytes(window) <= most_bytes)
            };
            let mut maps = run.maps.iter().map(fitting).collect::<Option<Vec<_>>>()?;
            for window in &mut maps {
                *window = Window {
                    bounds: staging.bounds(window.steps, tile),
                    ..staging.tuned(*window, tile, most_bytes)
                };
            }
            let shared = maps.iter().map(|window| staging.bytes(window)).max()?;
            let (lanes, fill_len) = (staging.lanes(tile), CHUNK as usize / size_of::<T>());
            Some(Launch { kernel, maps, tile, blocks_a_tile: 1, lanes, shared, fill_len })
        })
    }

    /// A tile of as many pixels as `tile` that is no wider or taller than the output needs, if there is one.
    fn fitted(&self, mut tile: [u32; 3]) -> [u32; 3] {
        let most = self.run.frame.output.sides.map(|side| side.next_power_of_two() as u32);
        let mut spare = 1;
        for axis in self.slowest()..3 {
            spare *= tile[axis] / most[axis].min(tile[axis]);
        }
        for axis in (self.slowest()..3).rev() {
            let side = most[axis].min(tile[axis] * spare);
            (spare, tile[axis]) = (spare / (side / tile[axis]).max(1), side);
        }
        tile
    }

    /// The threads that take neighbouring columns of a `tile`.
    fn lanes(&self, tile: [u32; 3]) -> usize {
        self.most_lanes.min(1 << (tile[2] as usize * self.columns).trailing_zeros())
    }

    fn pixel_bytes(&self) -> usize {
        self.run.frame.input.interleaved * self.sample_bytes
    }

    /// The axis whose pitch spans the most.
    fn slowest(&self) -> usize {
        3 - self.run.axes
    }

    fn bytes(&self, window: &Window) -> usize {
        window.sides[self.slowest()] as usize * window.pitches[self.slowest()] as usize
            + 2 * CHUNK as usize
    }

    /// The window of `tile` under `map`, without its bounds, if the kernel can copy it.
    fn window(&self, map: &Map, tile: [u32; 3]) -> Option<Window> {
        let steps: [[i64; 3]; 3] = from_fn(|axis| from_fn(|along| map.step(axis, along)));
        if steps.as_flattened().iter().any(|step| step.unsigned_abs() >= MAX_STEP << 32) {
            return None;
        }
        let sides = extents(steps, tile).map(|extent| (extent >> 32) as usize + 1 + self.run.taps);
        let (chunks, strides) =
            (chunks_over(sides[2] * self.pixel_bytes()), self.run.frame.input.strides());
        // An odd number of chunks spreads a column over the banks.
        let row_pitch = chunk::pitch((chunks | 1) * CHUNK as usize, strides[1] * self.sample_bytes);
        let slice_pitch =
            chunk::pitch(sides[1] * row_pitch + CHUNK as usize, strides[0] * self.sample_bytes);
        let starts = if self.run.axes == 2 { self.threads as usize / chunks } else { sides[1] };
        (starts > 0).then(|| Window {
            map: *map,
            steps,
            to_least: spans(steps, tile).map(|spans| spans.iter().map(|&span| span.min(0)).sum()),
            bounds: [[0.0; 4]; 3],
            sides: sides.map(|side| side as u32),
            chunks: Divisor::new(chunks),
            starts: starts as u32,
            pitches: [slice_pitch, row_pitch].map(|pitch| pitch.min(u32::MAX as usize) as u32),
            padding: [0; 3],
        })
    }

    /// `window`, padded to spread a warp's loads over the banks if that is worth the bytes.
    fn tuned(&self, window: Window, tile: [u32; 3], most_bytes: usize) -> Window {
        if self.run.frame.output.plane_len() < TUNED_SAMPLES {
            return window;
        }
        let padded = (0..(4 * BANKS) as u32).step_by(CHUNK as usize).map(|padding| {
            let mut padded = window;
            padded.pitches[self.slowest()] += padding;
            padded
        });
        let cost =
            |window: &Window| self.turns(window, tile) as usize * (self.bytes(window) + most_bytes);
        padded.filter(|window| self.bytes(window) <= most_bytes).min_by_key(cost).unwrap_or(window)
    }

    /// [`Window::bounds`]. Each pair of a tile's opposite faces bounds what it sees.
    fn bounds(&self, steps: [[i64; 3]; 3], tile: [u32; 3]) -> [[f32; 4]; 3] {
        let (taps, pixel_bytes) = (self.run.taps, self.pixel_bytes() as f64);
        let entry = |row: usize, column: usize| steps[row % 3][column % 3] as f64 / ONE;
        // A tile's place within a pixel is unknown, and a chunk spans several.
        let half_chunk = f64::from(CHUNK) / 2.0 / pixel_bytes;
        let is_aligned =
            (self.run.frame.input.row_len() * self.sample_bytes).is_multiple_of(CHUNK as usize);
        let margins = [0.0, 0.0, half_chunk * if is_aligned { 1.0 } else { 2.0 } + 0.5]
            .map(|more| taps as f64 / 2.0 + 0.55 + more);
        let mut centre = extents(steps, tile)
            .map(|extent| extent as f64 / ONE / 2.0 + ((taps - 1) / 2) as f64 + 0.5);
        centre[2] += 0.5 - half_chunk;
        from_fn(|along| {
            let normal: [f64; 3] = from_fn(|axis| {
                entry(axis + 1, along + 1) * entry(axis + 2, along + 2)
                    - entry(axis + 1, along + 2) * entry(axis + 2, along + 1)
            });
            let dot = |with: &dyn Fn(usize) -> f64| {
                (self.slowest()..3).map(|axis| normal[axis] * with(axis)).sum::<f64>()
            };
            let half_tile =
                dot(&|axis| entry(axis, along)).abs() * f64::from(tile[along] - 1) / 2.0;
            let reach = (half_tile + dot(&|axis| margins[axis].copysign(normal[axis]))).max(1e-100);
            // Tilting a face that lies along the slowest axis, by far less than the margins, keeps
            // the division finite.
            let slope =
                normal[self.slowest()].abs().max(1e-6 * reach).copysign(normal[self.slowest()]);
            let terms = [
                -normal[1],
                -normal[2] / pixel_bytes,
                dot(&|axis| centre[axis]),
                reach.copysign(slope),
            ];
            terms.map(|term| (term / slope) as f32)
        })
    }

    /// The turns that shared memory takes to serve a warp's loads, summed over a few places.
    fn turns(&self, window: &Window, tile: [u32; 3]) -> u32 {
        let (across, pitches) =
            (self.lanes(tile), [window.pitches[0], window.pitches[1], self.pixel_bytes() as u32]);
        let turns_at = |place: i64| {
            let mut words: [i64; BANKS] = from_fn(|lane| {
                let [y, x, channel] =
                    [lane / across, lane % across / self.columns, lane % across % self.columns]
                        .map(|place| place as i64);
                let pixel = |axis: usize| {
                    (window.steps[axis][1] * y
                        + window.steps[axis][2] * x
                        + place * (axis as i64 + 1))
                        >> 32
                };
                let start: i64 =
                    (self.slowest()..3).map(|axis| pixel(axis) * i64::from(pitches[axis])).sum();
                (start + channel * self.sample_bytes as i64) >> 2
            });
            words.sort_unstable();
            let mut loads = [0; BANKS];
            words.chunk_by(|a, b| a == b).for_each(|same| loads[same[0] as usize % BANKS] += 1);
            loads.into_iter().max().unwrap_or(1)
        };
        (0..3).map(|index| turns_at(index * (ONE * 0.38) as i64)).sum()
    }
}

/// For each input axis, how far the position moves from end to end of each side of a `tile`.
fn spans(steps: [[i64; 3]; 3], tile: [u32; 3]) -> [[i64; 3]; 3] {
    steps.map(|steps| from_fn(|along| steps[along] * i64::from(tile[along] - 1)))
}

/// For each input axis, the distance from the least position in a `tile` to the greatest.
fn extents(steps: [[i64; 3]; 3], tile: [u32; 3]) -> [i64; 3] {
    spans(steps, tile).map(|spans| spans.iter().map(|span| span.abs()).sum())
}

/// The instance for `run`, and the columns that it makes of a pixel. Only bytes have instances for
/// whole pixels, since wider samples gain little by them.
fn kernel<T: Sample>(run: &Run) -> Option<(WarpKernel<T, Window>, usize)> {
    let channels = run.frame.input.interleaved;
    let whole = match (run.filter, channels, run.frame.alpha) {
        _ if T::DTYPE != DType::U8 || run.axes == 3 => None,
        (WarpFilter::Linear, 3, false) => Some(staged_async::<T, Linear, 3, 2>()),
        (WarpFilter::Linear, 4, _) => Some(staged_async::<T, Linear, 4, 2>()),
        (WarpFilter::Cubic, 3, false) => Some(staged::<T, Cubic, 3, 2>()),
        (WarpFilter::Cubic, 4, _) => Some(staged::<T, Cubic, 4, 2>()),
        (WarpFilter::Lanczos, 3, false) => Some(staged::<T, Lanczos, 3, 2>()),
        _ => None,
    };
    let by_samples = match (run.filter, run.axes) {
        (WarpFilter::Nearest, 2) => staged::<T, Nearest, 0, 2>(),
        (WarpFilter::Linear, 2) => staged_async::<T, Linear, 0, 2>(),
        (WarpFilter::Cubic, 2) if T::DTYPE == DType::F32 => staged_async::<T, Cubic, 0, 2>(),
        (WarpFilter::Cubic, 2) => staged::<T, Cubic, 0, 2>(),
        (WarpFilter::Lanczos, 2) => staged::<T, Lanczos, 0, 2>(),
        (WarpFilter::Distance, 2) => staged::<T, Distance, 0, 2>(),
        (WarpFilter::Linear, _) => staged_async::<T, Linear, 0, 3>(),
        (WarpFilter::Cubic, _) => staged::<T, Cubic, 0, 3>(),
        _ => return None,
    };
    Some(whole.map_or((by_samples, channels), |kernel| (kernel, 1)))
}
