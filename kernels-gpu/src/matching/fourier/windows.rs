//! The moments of all windows along one axis.
//!
//! A thread takes a *group* of up to eight neighbouring windows, and reads the items near their
//! ends. The *core* between those is a whole number of *chunks* of eight items, so the cores are
//! themselves the windows of a line that is eight times shorter. The work a window stays constant.

use crate::matching::moments::{Moments, Run};
use cuda_std::{
    kernel,
    memory::{load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
};

pub(super) const THREADS: usize = 128;

/// The items in a chunk, and the most windows in a group.
pub(super) const CHUNK: usize = 8;

/// The lines along the middle axis of an `outer` by `length` by `inner` array.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lines {
    /// The product of the sides before the axis.
    pub outer: usize,
    /// The items in a line.
    pub length: usize,
    /// The product of the sides after the axis.
    pub inner: usize,
    /// The items in a window.
    pub width: usize,
}

/// A thread's place: the indices before and after the axis, and its group or chunk along it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub outer: usize,
    pub along: usize,
    pub inner: usize,
}

impl Lines {
    /// The windows in a group.
    #[inline(always)]
    pub(super) fn group(&self) -> usize {
        self.width.min(CHUNK)
    }

    /// The groups in a line.
    #[inline(always)]
    fn groups(&self) -> usize {
        (self.length - self.width + 1).div_ceil(self.group())
    }

    /// The results for a line: its windows, and some to be ignored that complete the last group.
    #[inline(always)]
    pub fn windows(&self) -> usize {
        self.groups() * self.group()
    }

    /// The threads that slide along all lines.
    #[inline(always)]
    pub fn threads(&self) -> usize {
        self.outer * self.groups() * self.inner
    }

    /// The chunks in a core.
    #[inline(always)]
    fn core(&self) -> usize {
        (self.width / CHUNK).saturating_sub(1)
    }

    /// The lines of chunks whose windows are the cores, unless these windows are too narrow for any.
    pub fn chunks(&self) -> Option<Self> {
        (self.core() > 0).then(|| Self {
            length: self.groups() + self.core() - 1,
            width: self.core(),
            ..*self
        })
    }

    /// The place of this thread, or of the last one with work, where each line has `count` threads.
    #[inline(always)]
    fn place(&self, count: usize) -> Place {
        let thread = thread::index_x().min(self.outer * count * self.inner - 1);
        let row = thread / self.inner;
        Place { outer: row / count, along: row % count, inner: thread % self.inner }
    }

    /// Reads the items of a line from `first` on. The last one repeats.
    ///
    /// # Safety
    /// `items` holds these lines, of which `place` is one.
    #[inline(always)]
    unsafe fn reader<I: Copy + Into<Moments>>(
        &self,
        items: *const I,
        place: Place,
        first: usize,
    ) -> impl Fn(usize) -> Moments {
        let line = items.wrapping_add(place.outer * self.length * self.inner + place.inner);
        move |index| {
            // SAFETY: the caller vouches for the line.
            unsafe { load_wide(line.add((first + index).min(self.length - 1) * self.inner)) }.into()
        }
    }

    /// This thread's place, and the moments of its group.
    ///
    /// # Safety
    /// `items` holds these lines. If they have [`chunks`](Self::chunks), `cores` holds the windows
    /// of those, `core_count` a line.
    #[inline(always)]
    pub(super) unsafe fn slide<I: Copy + Into<Moments>>(
        &self,
        items: *const I,
        cores: *const Moments,
        core_count: usize,
    ) -> (Place, [Moments; CHUNK]) {
        let (place, group) = (self.place(self.groups()), self.group());
        // SAFETY: the caller vouches for the lines.
        let item = unsafe { self.reader(items, place, place.along * group) };
        let pivot = item(group - 1).mean;
        // Loads are unconditional, so that they overlap.
        let run = |index: usize, is_wanted: bool| {
            let run = Run::of(item(index), pivot);
            if is_wanted { run } else { Run::default() }
        };

        let mut shared = Run::default();
        if self.core() > 0 {
            let index = (place.outer * core_count + place.along) * self.inner + place.inner;
            // SAFETY: the caller vouches for the cores.
            shared = Run::of(unsafe { load_wide(cores.add(index)) }, pivot)
                .times((self.core() * CHUNK) as f64);
        }
        for index in group + self.core() * CHUNK..self.width {
            shared = shared.join(run(index, true));
        }
        let (mut heads, mut head) = ([Run::default(); CHUNK], shared);
        for k in (0..CHUNK).rev() {
            head = head.join(run(k.min(group - 1), k < group));
            heads[k] = head;
        }
        let (mut tail, share) = (Run::default(), 1.0 / self.width as f64);
        let windows = core::array::from_fn(|k| {
            if k > 0 {
                tail = tail.join(run(self.width - 1 + k.min(group - 1), true));
            }
            heads[k].join(tail).close(pivot, share)
        });
        (place, windows)
    }
}

/// Writes the `count` chunks of each line. They start after its first group.
///
/// # Safety
/// `items` holds `lines`, and `chunks` has room for one a thread with work.
#[kernel(threads = THREADS, each(I = [f32, Moments]))]
pub unsafe fn merge_chunks<I: Copy + Into<Moments> + 'static>(
    items: *const I,
    lines: Lines,
    count: usize,
    chunks: *mut Moments,
) {
    let place = lines.place(count);
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        let item = lines.reader(items, place, (place.along + 1) * CHUNK);
        let (pivot, mut run) = (item(0).mean, Run::default());
        for k in 0..CHUNK {
            run = run.join(Run::of(item(k), pivot));
        }
        if thread::index_x() < lines.outer * count * lines.inner {
            store_wide(chunks.add(thread::index_x()), run.close(pivot, 1.0 / CHUNK as f64));
        }
    }
}

/// Writes the windows of all lines.
///
/// # Safety
/// As for `Lines::slide`, and `out` has room for [`Lines::windows`] a line.
#[kernel(threads = THREADS, shared = THREADS * (CHUNK + 1) * size_of::<Moments>(), each(I = [f32, Moments]))]
pub unsafe fn slide<I: Copy + Into<Moments> + 'static>(
    items: *const I,
    lines: Lines,
    cores: *const Moments,
    core_count: usize,
    out: *mut Moments,
) {
    let (staged, thread, group) =
        (dynamic_shared_mem::<Moments>(), thread::thread_idx_x() as usize, lines.group());
    // SAFETY: the caller vouches for the sizes, and all threads take the same outer branch.
    unsafe {
        let (place, windows) = lines.slide(items, cores, core_count);
        if lines.inner > 1 {
            let first =
                (place.outer * lines.windows() + place.along * group) * lines.inner + place.inner;
            for k in 0..CHUNK {
                if k < group && thread::index_x() < lines.threads() {
                    store_wide(out.add(first + k * lines.inner), windows[k]);
                }
            }
            return;
        }
        // The block's results are then one run, which goes through shared memory to be written whole.
        let slot = |index: usize| staged.add(index + index / CHUNK);
        for k in 0..CHUNK {
            if k < group {
                store_wide(slot(thread * group + k), windows[k]);
            }
        }
        thread::sync_threads();
        let first = (thread::index_x() - thread) * group;
        for k in 0..CHUNK {
            let index = k * THREADS + thread;
            if k < group && first + index < lines.threads() * group {
                store_wide(out.add(first + index), load_wide(slot(index)));
            }
        }
    }
}
