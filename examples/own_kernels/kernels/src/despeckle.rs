use cuda_std::{kernel, shared::dynamic_shared_mem, thread};

/// The size of the tile that a block writes. A warp covers one of its rows.
pub const ROWS: usize = 32;
pub const COLUMNS: usize = 32;
const THREADS: usize = 256;
const ROWS_A_THREAD: usize = ROWS * COLUMNS / THREADS;
/// The copy in shared memory has a rim of one pixel.
const PITCH: usize = COLUMNS + 2;
/// Every thread loads as many, so the loads need no branch.
const CELLS: usize = ((ROWS + 2) * PITCH).next_multiple_of(THREADS);

/// The middle of a 3 x 3 window, brought within the range of the other eight.
#[inline(always)]
pub fn tame(at: impl Fn(usize, usize) -> f32) -> f32 {
    let (mut least, mut most) = (f32::INFINITY, f32::NEG_INFINITY);
    for cell in 0..9 {
        if cell != 4 {
            let neighbour = at(cell / 3, cell % 3);
            (least, most) = (least.min(neighbour), most.max(neighbour));
        }
    }
    at(1, 1).max(least).min(most)
}

/// Writes `image` to `out` without its hot and dead pixels. The border repeats outwards.
///
/// # Safety
/// Both hold `height` rows of `width` values. There is a block for each tile, along x and y.
#[kernel(threads = THREADS, shared = CELLS * size_of::<f32>())]
pub unsafe fn despeckle(image: *const f32, out: *mut f32, height: usize, width: usize) {
    let copy = dynamic_shared_mem::<f32>();
    let thread = thread::thread_idx_x() as usize;
    let top = thread::block_idx_y() as usize * ROWS;
    let left = thread::block_idx_x() as usize * COLUMNS;

    for turn in 0..CELLS / THREADS {
        let cell = turn * THREADS + thread;
        let y = (top + cell / PITCH).saturating_sub(1).min(height - 1);
        let x = (left + cell % PITCH).saturating_sub(1).min(width - 1);
        // SAFETY: the pixel is inside the image, and no other thread has this cell of the copy.
        unsafe { *copy.add(cell) = *image.add(y * width + x) };
    }
    thread::sync_threads();

    for turn in 0..ROWS_A_THREAD {
        let (row, column) = (thread / COLUMNS * ROWS_A_THREAD + turn, thread % COLUMNS);
        // SAFETY: the window is inside the copy, which the barrier has completed.
        let tamed = tame(|y, x| unsafe { *copy.add((row + y) * PITCH + column + x) });
        if top + row < height && left + column < width {
            // SAFETY: the pixel is inside the image, and no other thread has it.
            unsafe { *out.add((top + row) * width + left + column) = tamed };
        }
    }
}
