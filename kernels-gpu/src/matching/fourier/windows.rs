//! The moments of the windows of tiles: a thread takes one line's windows that share a pixel.

use super::Tiling;
use crate::Pixel;
use crate::matching::{
    moments::{Line, slide},
    search::Search,
    term::Moments,
};
use cuda_std::{
    kernel,
    memory::{load_wide, store_wide},
    thread,
};

/// Few threads have work with a large template, and small blocks spread them over the chip.
const THREADS: usize = 64;

/// Items in flight for each thread.
const BATCH: usize = 8;

/// The lines along the middle axis of an `outer` by `windows + width - 1` by `inner` array.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lines {
    /// The product of the sides before the axis.
    pub outer: usize,
    /// The number of windows in a line.
    pub windows: usize,
    /// The items in a window.
    pub width: usize,
    /// The product of the sides after the axis.
    pub inner: usize,
}

impl Tiling {
    /// The pass along the rows of `tiles` tiles, and those that take its results on to whole windows.
    pub fn passes(&self, tiles: usize) -> (Lines, impl Iterator<Item = Lines>) {
        let lines = move |axis: usize| Lines {
            outer: tiles * self.pixels[..axis].iter().product::<usize>(),
            windows: self.windows[axis],
            width: self.pixels[axis] - self.windows[axis] + 1,
            inner: self.windows[axis + 1..].iter().product(),
        };
        (lines(2), [1, 0].into_iter().map(lines).filter(|lines| lines.width > 1))
    }
}

impl Lines {
    /// The number of windows in all lines.
    pub fn results(&self) -> usize {
        self.outer * self.windows * self.inner
    }

    /// The index of the item at `along` in a line.
    #[inline(always)]
    pub fn item(&self, outer: usize, along: usize, inner: usize) -> usize {
        (outer * (self.windows + self.width - 1) + along) * self.inner + inner
    }

    /// The index of the window at `along` in a line.
    #[inline(always)]
    pub fn result(&self, outer: usize, along: usize, inner: usize) -> usize {
        (outer * self.windows + along) * self.inner + inner
    }

    /// The number of threads that have work.
    #[inline(always)]
    pub fn threads(&self) -> usize {
        self.outer * self.windows.div_ceil(self.width) * self.inner
    }

    /// Works out this thread's windows. `line` takes the outer and inner index and the first item.
    ///
    /// # Safety
    /// `out` has room for `outer * windows * inner` moments.
    #[inline(always)]
    unsafe fn slide<I: Fn(usize) -> Moments>(
        &self,
        line: impl Fn(usize, usize, usize) -> I,
        out: *mut Moments,
    ) {
        let (thread, groups) = (thread::index_x(), self.windows.div_ceil(self.width));
        if thread < self.threads() {
            let (group, inner) = (thread / self.inner, thread % self.inner);
            let (outer, first) = (group / groups, group % groups * self.width);
            // SAFETY: the caller vouches for the size.
            let start = unsafe { out.add(self.result(outer, first, inner)) };
            let count = self.width.min(self.windows - first);
            slide::<BATCH>(
                self.width,
                count,
                line(outer, inner, first),
                &mut Strided { start, stride: self.inner },
            );
        }
    }
}

/// One thread's windows in global memory.
struct Strided {
    start: *mut Moments,
    stride: usize,
}

impl Line for Strided {
    #[inline(always)]
    fn get(&self, index: usize) -> Moments {
        // SAFETY: `slide` stays below the count that `Lines::slide` gave it.
        unsafe { load_wide(self.start.add(index * self.stride)) }
    }

    #[inline(always)]
    fn set(&mut self, index: usize, moments: Moments) {
        // SAFETY: as in `get`.
        unsafe { store_wide(self.start.add(index * self.stride), moments) }
    }
}

/// Slides along the rows of the tiles from `first` on.
///
/// # Safety
/// `image` starts at the channel and has the size of `search`. `lines` describes the rows of whole
/// tiles, and `out` has room for their windows.
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
pub unsafe fn moments_along<T: Pixel>(
    image: *const T,
    search: Search,
    tiling: Tiling,
    first: usize,
    lines: Lines,
    out: *mut Moments,
) {
    let [depth, height, _] = tiling.pixels;
    let line = |row: usize, _, start: usize| {
        let (frame, [z, y, x]) = tiling.origin(first + row / height / depth);
        let row = search.row(frame, z + row / height % depth, y + row % height);
        // SAFETY: `search` keeps every place inside the frame.
        move |index| {
            Moments::of(
                unsafe { image.add(row + search.column(x + start + index)).read() }.to_f32().into(),
            )
        }
    };
    // SAFETY: the caller vouches for the size.
    unsafe { lines.slide(line, out) }
}

/// Slides across the rows or slices of moments.
///
/// # Safety
/// `items` and `out` have the sizes that `lines` describes.
#[kernel(threads = THREADS)]
pub unsafe fn moments_across(items: *const Moments, lines: Lines, out: *mut Moments) {
    let line = |outer: usize, inner: usize, start: usize| {
        let first = lines.item(outer, start, inner);
        // SAFETY: the items of a window lie in its line.
        move |index: usize| unsafe { load_wide(items.add(first + index * lines.inner)) }
    };
    // SAFETY: the caller vouches for the size.
    unsafe { lines.slide(line, out) }
}
