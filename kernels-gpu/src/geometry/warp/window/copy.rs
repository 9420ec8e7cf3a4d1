//! Copying a window to shared memory, a line of chunks for each thread.

use super::{View, Window};
use crate::geometry::{
    border::Border,
    chunk::{CHUNK, finish_copies, start_copies, start_of_chunk},
    sample::Sample,
    stepped,
};
use cuda_std::{bits::opaque, memory::store_wide, thread, warp::WARP_SIZE};

/// The chunks that a thread copies at a time.
const BATCH: usize = 4;

impl<T: Sample, const D: usize> View<'_, T, D> {
    /// Copies this thread's share of the window.
    ///
    /// # Safety
    /// The whole block makes the call. `shared` is its shared memory, and has room for the window.
    #[inline(always)]
    pub unsafe fn copy(&self, shared: *mut u8) {
        let (Window { chunks, starts, .. }, mut line) = (*self.window, thread::thread_idx_x());
        while line < starts * chunks.value {
            let [start, chunk] = chunks.divide(line);
            let (y, turns) = if D == 2 { (0, [start, starts]) } else { (start, [0, 1]) };
            // SAFETY: the line is in the window, and has this one thread.
            unsafe { self.copy_line(shared, y, chunk * CHUNK, turns) };
            if D == 2 {
                break;
            }
            line = opaque(line + thread::block_dim_x());
        }
        finish_copies();
        if self.mends() {
            // SAFETY: the whole block is here, and has finished its copies.
            unsafe { self.mend(shared) };
        }
    }

    /// Whether lines take the chunks that hold both image and fill for one or the other, and leave
    /// them to [`mend`](Self::mend). Too many of a volume's tiles have such chunks to take them in line.
    #[inline(always)]
    fn mends(&self) -> bool {
        let is_ragged = !self.window.pitches[1].is_multiple_of(CHUNK);
        (D == 3)
            & is_ragged
            & (self.strides.along[1] >= CHUNK)
            & (self.channels.value == 1)
            & (self.frame.border == Border::Constant)
    }

    /// Rewrites the chunks in which the rows of a volume begin and end.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), whose copies the whole block has finished.
    #[inline(always)]
    unsafe fn mend(&self, shared: *mut u8) {
        let (Window { sides, chunks, .. }, me) = (*self.window, thread::thread_idx_x());
        let (bytes, mut side) = (self.bytes_inside(), 0);
        while side < 2 {
            let edge = if side == 0 { bytes[0] } else { bytes[1] };
            side = opaque(side + 1);
            if !(1..(chunks.value * CHUNK) as i32).contains(&edge) {
                continue;
            }
            thread::sync_threads();
            let mut y = me % WARP_SIZE;
            while y < sides[1] {
                let [first, end] = self.seen(y, edge - CHUNK as i32 / 2);
                let mut z = first + me / WARP_SIZE;
                while z < end {
                    let along = (self.offset(y, z) % CHUNK + edge as u32) & !(CHUNK - 1);
                    if along < chunks.value * CHUNK {
                        // SAFETY: the chunk is in the window, and has this one thread.
                        unsafe { self.write_chunk(shared, [y, z, along], true, false) };
                    }
                    z = opaque(z + thread::block_dim_x() / WARP_SIZE);
                }
                y = opaque(y + WARP_SIZE);
            }
        }
    }

    /// Copies the chunks at `y` and `along` bytes into their rows, at every `step`-th place along the
    /// slowest axis after skipping `skip`.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), and the chunks are in the window.
    #[inline(always)]
    unsafe fn copy_line(&self, shared: *mut u8, y: u32, along: u32, [skip, step]: [u32; 2]) {
        let (pitches, slowest) = (self.window.pitches, 3 - D);
        let is_aligned = pitches[1].is_multiple_of(CHUNK);
        let [least_byte, most_byte] = match is_aligned {
            true => [along as i32 - self.skew() as i32; 2],
            false => [along as i32 + 1 - CHUNK as i32, along as i32],
        };
        let (bytes, has_row) = (self.bytes_inside(), D == 2 || self.holds(1, y));
        // Mending leaves a line to be copied if each of its chunks has some image, and else filled.
        let spare = if self.mends() { CHUNK as i32 - 1 } else { 0 };
        let is_within_sides =
            (least_byte + spare >= bytes[0]) & (most_byte + CHUNK as i32 - spare <= bytes[1]);
        let ([first, end], inside) =
            (self.seen(y, (least_byte + most_byte) >> 1), self.inside(slowest));
        // The chunks that are seen and are all image.
        let start = inside[0].max(first).min(end);
        let mut count =
            if has_row & is_within_sides { inside[1].min(end).saturating_sub(start) } else { 0 };
        if self.mends()
            && count > 0
            && !self.is_readable(self.source([y, start + count - 1, along]))
        {
            count -= 1;
        }

        let offset = |place: u32| self.offset(y, place).wrapping_add(along);
        // SAFETY: the chunks are aligned and in the window. Only the plane's bytes are kept.
        unsafe {
            // Setting out from `start` instead would put neighbouring lanes in different rows.
            let (mut past, stride) =
                (skip as i32 - start as i32, opaque(self.strides.along[slowest]));
            let (to, from) = (offset(start), self.source([y, start, along]));
            while count > 0 && past < count as i32 {
                start_copies::<BATCH>(shared.add(along as usize), |index| {
                    let past = (past as u32).wrapping_add(index * step);
                    let to = past.wrapping_mul(pitches[slowest]).wrapping_add(to - along);
                    (past < count, to & !(CHUNK - 1), start_of_chunk(stepped(from, past, stride)))
                });
                past = opaque((past as u32).wrapping_add(BATCH as u32 * step)) as i32;
            }
            let (mut other, is_constant) = (first + skip, self.frame.border == Border::Constant);
            // Unless rows are aligned, a chunk may hold both image and fill, or start at any channel.
            let is_outside =
                (most_byte + CHUNK as i32 <= bytes[0]) | (least_byte >= bytes[1]) | !has_row;
            let is_plain = is_aligned
                | self.mends()
                | (self.channels.value == 1) & (is_within_sides | is_outside);
            if is_plain & is_constant & (other + count < end) {
                let fill = self.fill(least_byte);
                while other + count < end {
                    let place = if other < start { other } else { other + count };
                    store_wide(shared.add((offset(place) & !(CHUNK - 1)) as usize).cast(), fill);
                    other = opaque(other + step);
                }
            }
            while other + count < end {
                let place = if other < start { other } else { other + count };
                self.write_chunk(
                    shared,
                    [y, place, along],
                    is_constant,
                    is_aligned & is_within_sides,
                );
                other = opaque(other + step);
            }
        }
    }
}
