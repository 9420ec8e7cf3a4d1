//! Poisoned allocations between guard zones.

use std::alloc::{self, Layout};

/// As an `f32` or `f64` this is NaN.
const POISON: u8 = 0xff;
const GUARD: u8 = 0xfe;
const GUARD_BYTES: usize = 1024;
/// Untouched room on each side, the guard included. Rows of a tile that hang over an image land
/// here, and not on the emulator's own data, so that it lives to report the first of them.
const MARGIN_BYTES: usize = 1 << 20;
const SHARED_MARGIN_BYTES: usize = 16 << 10;

pub struct Allocation {
    base: usize,
    margin: usize,
    pub bytes: usize,
}

impl Allocation {
    /// Memory on the card.
    pub fn global(bytes: usize) -> Self {
        Self::new(bytes, MARGIN_BYTES)
    }

    /// A block's shared memory.
    pub fn shared(bytes: usize) -> Self {
        Self::new(bytes, SHARED_MARGIN_BYTES)
    }

    fn new(bytes: usize, margin: usize) -> Self {
        let layout = Self::layout(bytes, margin);
        // SAFETY: the layout is not empty, and both fills stay within it.
        unsafe {
            let base = alloc::alloc(layout);
            if base.is_null() {
                alloc::handle_alloc_error(layout);
            }
            base.add(margin - GUARD_BYTES).write_bytes(GUARD, bytes + 2 * GUARD_BYTES);
            base.add(margin).write_bytes(POISON, bytes);
            Self { base: base as usize, margin, bytes }
        }
    }

    fn layout(bytes: usize, margin: usize) -> Layout {
        Layout::from_size_align(bytes + 2 * margin, 256).expect("a size below the card's memory")
    }

    pub fn start(&self) -> usize {
        self.base + self.margin
    }

    /// Fails if a guard zone was written to, and mends it so that the fault is reported once.
    pub fn check_guards(&mut self, what: &str) -> Result<(), String> {
        for zone in [self.start() - GUARD_BYTES, self.start() + self.bytes] {
            // SAFETY: the zone is part of this allocation, and no kernel is running.
            let guard = unsafe { &mut *(zone as *mut [u8; GUARD_BYTES]) };
            if *guard != [GUARD; GUARD_BYTES] {
                let first = guard.iter().take_while(|&&byte| byte == GUARD).count();
                let offset = (zone + first) as isize - self.start() as isize;
                guard.fill(GUARD);
                return Err(format!(
                    "a write at byte {offset} is outside {what} of {} bytes; test each index \
                     against the length before you use it",
                    self.bytes
                ));
            }
        }
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` made this allocation with this layout.
        unsafe { alloc::dealloc(self.base as *mut u8, Self::layout(self.bytes, self.margin)) }
    }
}
