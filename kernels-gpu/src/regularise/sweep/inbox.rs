//! Where loads land.

use super::pass::QUAD;
use super::stencil::{Cell, UNDECLARED};
use crate::regularise::scheme::{Field, Fields, MAX_FIELDS};
use cuda_std::memory::{
    copy_async_commit, copy_async_past, copy_async_wait, load_wide, prefetch, store_wide,
};

/// Takes one thread's samples from global memory.
pub trait Sink {
    /// # Safety
    /// `from` is readable, and aligned to 16 bytes.
    unsafe fn take_quad(&mut self, field: Field, from: *const [f32; QUAD]);

    /// # Safety
    /// `from` is readable.
    unsafe fn take_sample(&mut self, field: Field, lane: usize, from: *const f32);
}

impl Sink for Cell {
    #[inline(always)]
    unsafe fn take_quad(&mut self, field: Field, from: *const [f32; QUAD]) {
        // SAFETY: the caller vouches for the address.
        self[field.0] = unsafe { load_wide(from) };
    }

    #[inline(always)]
    unsafe fn take_sample(&mut self, field: Field, lane: usize, from: *const f32) {
        // SAFETY: the caller vouches for the address.
        self[field.0][lane] = unsafe { *from };
    }
}

/// Only brings the samples into the cache.
pub struct Cache;

impl Sink for Cache {
    #[inline(always)]
    unsafe fn take_quad(&mut self, _: Field, from: *const [f32; QUAD]) {
        // SAFETY: the caller vouches for the address.
        unsafe { prefetch(from) };
    }

    #[inline(always)]
    unsafe fn take_sample(&mut self, _: Field, lane: usize, from: *const f32) {
        if lane == 0 {
            // SAFETY: the caller vouches for the address.
            unsafe { prefetch(from) };
        }
    }
}

/// A thread's own quads of shared memory, in which the next plane arrives while it works on this
/// one. Registers are too scarce for that.
pub struct Inbox {
    first: *mut u8,
    stride: usize,
    fields: Fields,
}

impl Inbox {
    /// An inbox of zeros, which is what a field stays that is never loaded.
    ///
    /// # Safety
    /// For each of `fields`, a quad of shared memory is this thread's alone: at `first`, and then
    /// every `stride` quads.
    #[inline(always)]
    pub unsafe fn new(first: *mut [f32; QUAD], stride: usize, fields: Fields) -> Self {
        for rank in 0..fields.count() {
            // SAFETY: the caller vouches for the quad.
            unsafe { store_wide(first.add(rank * stride), [0.0; QUAD]) };
        }
        Self { first: first.cast(), stride, fields }
    }

    /// Waits for the loads so far, and reads them.
    #[inline(always)]
    pub fn collect(&self) -> Cell {
        copy_async_commit();
        copy_async_wait::<0>();
        let mut cell = UNDECLARED;
        for field in 0..MAX_FIELDS {
            if self.fields.has(Field(field)) {
                // SAFETY: the quad is this thread's, and no copy to it is under way.
                cell[field] = unsafe {
                    load_wide(self.first.add(self.offset(Field(field), 0) as usize).cast())
                };
            }
        }
        cell
    }

    /// The bytes from the first quad to a sample.
    #[inline(always)]
    fn offset(&self, field: Field, lane: usize) -> u32 {
        ((self.fields.rank(field) * self.stride * QUAD + lane) * size_of::<f32>()) as u32
    }
}

impl Sink for Inbox {
    #[inline(always)]
    unsafe fn take_quad(&mut self, field: Field, from: *const [f32; QUAD]) {
        // SAFETY: the caller vouches for `from`, and the quad is this thread's.
        unsafe { copy_async_past(self.first, self.offset(field, 0), from) };
    }

    #[inline(always)]
    unsafe fn take_sample(&mut self, field: Field, lane: usize, from: *const f32) {
        // SAFETY: the caller vouches for `from`, and the quad is this thread's.
        unsafe { copy_async_past(self.first, self.offset(field, lane), from) };
    }
}
