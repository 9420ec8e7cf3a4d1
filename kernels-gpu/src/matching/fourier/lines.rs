//! The moments of windows along one axis.
//!
//! A thread takes a *group* of up to eight neighbouring windows, and reads the items near their
//! ends. The *core* between those is a whole number of *chunks* of eight items, so the cores are
//! themselves the windows of a line that is eight times shorter. The work a window stays constant.

use crate::{
    geometry::Divisor,
    matching::{
        moments::{Moments, Run},
        samples::Samples,
    },
};
use core::array::from_fn;
use cuda_std::{
    bits::{keep_rolled, mul_wide, opaque},
    math::settle,
    memory::load_wide,
};

/// The items in a chunk, and the most windows in a group.
pub(super) const CHUNK: usize = 8;

/// The items of a window.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Reach {
    /// How many there are.
    pub(super) width: u32,
    /// The windows in a group.
    pub(super) group: u32,
    /// The chunks in its core.
    pub(super) core: u32,
    /// One over the width.
    share: f64,
}

impl Reach {
    /// A window of `width` items, below 2^31, which has a core if that is `least` chunks or more.
    pub fn new(width: usize, least: usize) -> Self {
        let core = Some((width / CHUNK).saturating_sub(1)).filter(|&core| core >= least);
        let [group, core] = [width.min(CHUNK), core.unwrap_or(0)].map(|count| count as u32);
        Self { width: width as u32, group, core, share: 1.0 / width as f64 }
    }

    /// The moments of the group of windows that starts a `line`, and then some that mean nothing.
    /// The first `parts` of `cores` make up their core.
    ///
    /// # Safety
    /// Both lines can be read.
    #[inline(always)]
    pub(super) unsafe fn slide(
        &self,
        line: &impl Line,
        cores: &impl Line,
        parts: u32,
    ) -> [Moments; CHUNK] {
        // SAFETY: the caller's conditions.
        unsafe {
            let (heads, [last]) = (line.read::<CHUNK>(0), line.read(self.group - 1));
            let (pivot, mut runs) = (last.mean, [Run::default(); CHUNK]);
            let mut run = line.sum(self.group + self.core * CHUNK as u32, self.width, pivot);
            if parts > 0 {
                let items = if parts == 1 { self.core * CHUNK as u32 } else { CHUNK as u32 };
                run = run.join(cores.sum(0, parts, pivot).times(items.into()));
            }
            let tails = line.read::<{ CHUNK - 1 }>(self.width);
            for k in (0..CHUNK).rev() {
                join_if(k == 0 || (k as u32) < self.group, &mut run, heads[k], pivot);
                runs[k] = run;
            }
            from_fn(|k| {
                if k > 0 {
                    let item = Run::of(tails[k - 1], pivot);
                    run = if k == 1 { item } else { run.join(item) };
                    runs[k] = runs[k].join(run);
                }
                runs[k].close(pivot, self.share)
            })
        }
    }
}

/// Adds an item to `run` if it `is_wanted`.
#[inline(always)]
fn join_if(is_wanted: bool, run: &mut Run, item: Moments, pivot: f64) {
    if is_wanted {
        *run = run.join(Run::of(item, pivot));
        // This keeps the branch, which becomes a predicate, where a choice would cost four moves.
        settle(0.0);
    }
}

/// Items in a row.
pub(super) trait Line {
    /// The `N` items from `first` on, all in flight at once.
    ///
    /// # Safety
    /// The line's memory holds its items, and `first` is one of them or just past them.
    unsafe fn read<const N: usize>(&self, first: u32) -> [Moments; N];

    /// The run of the items from `first` up to `end`.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline(always)]
    unsafe fn sum(&self, mut first: u32, end: u32, pivot: f64) -> Run {
        const BATCH: usize = 4;
        let mut run = Run::default();
        while opaque(first) < end {
            keep_rolled();
            // SAFETY: the caller's condition.
            let items = unsafe { self.read::<BATCH>(first) };
            for k in 0..BATCH {
                join_if(k == 0 || (k as u32) < end - first, &mut run, items[k], pivot);
            }
            first += BATCH as u32;
        }
        run
    }

    /// The moments of the first chunk.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline(always)]
    unsafe fn chunk(&self) -> Moments {
        // SAFETY: the caller's condition.
        let items = unsafe { self.read::<CHUNK>(0) };
        let (pivot, mut run) = (items[0].mean, Run::of(items[0], items[0].mean));
        for k in 1..CHUNK {
            run = run.join(Run::of(items[k], pivot));
        }
        run.close(pivot, 1.0 / CHUNK as f64)
    }
}

/// The lines along the middle axis of an array, and their windows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lines {
    /// The array.
    pub items: Samples,
    /// The product of the sides before the axis.
    pub(super) outer: u32,
    /// The items in a line.
    length: u32,
    /// The product of the sides after the axis.
    pub(super) inner: Divisor,
    /// How far before its line the first window starts. The items at the ends repeat outward.
    lead: u32,
    /// The windows of a line.
    pub(super) windows: u32,
    /// Their groups.
    pub(super) groups: Divisor,
    pub(super) reach: Reach,
}

impl Lines {
    /// The lines of an array of `items` with these sides, unless the kernels cannot count so far.
    pub fn new(
        items: Samples,
        [outer, length, inner]: [usize; 3],
        lead: usize,
        windows: usize,
        reach: Reach,
    ) -> Option<Self> {
        let groups = windows.div_ceil(reach.group as usize);
        i32::try_from(outer * (groups + reach.core as usize) * inner).ok()?;
        i32::try_from(windows + reach.width as usize + 2 * CHUNK).ok()?;
        u32::try_from(if items.are_pixels() { inner * items.stride } else { inner }).ok()?;
        let [outer, length, lead, windows] =
            [outer, length, lead, windows].map(|count| count as u32);
        let [inner, groups] = [inner, groups].map(Divisor::new);
        Some(Self { items, outer, length, inner, lead, windows, groups, reach })
    }

    /// The size of the array if each line had `length` items.
    pub fn size(&self, length: u32) -> usize {
        self.outer as usize * length as usize * self.inner.value as usize
    }

    /// The windows of a line, and their groups.
    pub fn counts(&self) -> [u32; 2] {
        [self.windows, self.groups.value]
    }

    /// The table with each chunk of the cores, unless there are none.
    pub fn chunks(&self) -> Option<Cores> {
        let parts = self.reach.core;
        (parts > 0).then(|| Cores { length: self.groups.value + parts - 1, parts })
    }

    /// The lines of those `chunks`, whose windows are the cores. These have a `reach` of their own.
    pub fn of_chunks(&self, chunks: Samples, cores: Cores, reach: Reach) -> Option<Self> {
        let sides = [self.outer, cores.length, self.inner.value].map(|side| side as usize);
        Self::new(chunks, sides, 0, self.groups.value as usize, reach)
    }

    /// The index of a place in the array if each line had `length` items.
    #[inline(always)]
    pub(super) fn index(&self, length: u32, [outer, along, inner]: [u32; 3]) -> usize {
        let row = mul_wide(outer, length) + u64::from(along);
        (row * u64::from(self.inner.value) + u64::from(inner)) as usize
    }

    /// The line that goes on from a place, which counts the lead.
    #[inline(always)]
    pub(super) fn line<const PIXELS: bool>(
        &self,
        [outer, along, inner]: [u32; 3],
    ) -> Strided<PIXELS> {
        Strided {
            items: self.items.after(self.index(self.length, [outer, 0, inner])),
            stride: self.inner.value * if PIXELS { self.items.stride as u32 } else { 1 },
            first: along as i32 - self.lead as i32,
            last: self.length as i32 - 1,
        }
    }

    /// The moments of one group, as [`Reach::slide`] gives them.
    ///
    /// # Safety
    /// The place is in the array, whose items are pixels if `PIXELS`, and `table` has its `cores`.
    #[inline(always)]
    pub(super) unsafe fn slide<const PIXELS: bool>(
        &self,
        cores: &Cores,
        table: *const Moments,
        [outer, group, inner]: [u32; 3],
    ) -> [Moments; CHUNK] {
        let line = self.line::<PIXELS>([outer, group * self.reach.group, inner]);
        let first = table.wrapping_add(self.index(cores.length, [outer, group, inner]));
        let (items, last) = (Samples::new(first, 1), cores.parts as i32 - 1);
        let parts = Strided::<false> { items, stride: self.inner.value, first: 0, last };
        // SAFETY: the caller's conditions.
        unsafe { self.reach.slide(&line, &parts, cores.parts) }
    }
}

/// A table with the cores of some lines. It is their array with a shorter axis.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Cores {
    /// The entries for each line.
    pub length: u32,
    /// The entries that make a core: none, all of it in one, or each of its chunks.
    pub parts: u32,
}

/// A line of global memory, from its item `first` on. Those past its ends repeat them.
pub(super) struct Strided<const PIXELS: bool> {
    items: Samples,
    /// The step between items: in bytes for pixels, and else in moments.
    stride: u32,
    first: i32,
    last: i32,
}

impl<const PIXELS: bool> Line for Strided<PIXELS> {
    #[inline(always)]
    unsafe fn read<const N: usize>(&self, first: u32) -> [Moments; N] {
        let (start, first) = (self.items.address(0), opaque(first.wrapping_add_signed(self.first)));
        let offset = |k: usize| {
            let along = (first as i32 + k as i32).min(self.last).max(0);
            mul_wide(along as u32, self.stride) as usize
        };
        // SAFETY: the offsets are clamped to the line.
        unsafe {
            if PIXELS {
                let pixels = self.items.read::<N>(from_fn(|k| start.add(offset(k))));
                from_fn(|k| pixels[k].into())
            } else {
                from_fn(|k| load_wide(start.cast::<Moments>().add(offset(k))))
            }
        }
    }
}
