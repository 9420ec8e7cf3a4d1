//! Poisoned allocations between guard zones.

use std::alloc::{self, Layout};

/// As an `f32` or `f64` this is NaN.
const POISON: u8 = 0xff;
const GUARD: u8 = 0xfe;
const GUARD_BYTES: usize = 1024;

pub struct Allocation {
    base: usize,
    pub bytes: usize,
}

impl Allocation {
    pub fn new(bytes: usize) -> Self {
        let layout = Self::layout(bytes);
        // SAFETY: the layout is not empty, and both fills stay within it.
        unsafe {
            let base = alloc::alloc(layout);
            if base.is_null() {
                alloc::handle_alloc_error(layout);
            }
            base.write_bytes(GUARD, layout.size());
            base.add(GUARD_BYTES).write_bytes(POISON, bytes);
            Self { base: base as usize, bytes }
        }
    }

    fn layout(bytes: usize) -> Layout {
        Layout::from_size_align(bytes + 2 * GUARD_BYTES, 256)
            .expect("a size below the card's memory")
    }

    pub fn start(&self) -> usize {
        self.base + GUARD_BYTES
    }

    /// Fails if a guard zone was written to, and mends it so that the fault is reported once.
    pub fn check_guards(&mut self, what: &str) -> Result<(), String> {
        for zone in [self.base, self.start() + self.bytes] {
            // SAFETY: the zone is part of this allocation, and no kernel is running.
            let guard = unsafe { &mut *(zone as *mut [u8; GUARD_BYTES]) };
            if *guard != [GUARD; GUARD_BYTES] {
                let first = guard.iter().take_while(|&&byte| byte == GUARD).count();
                let offset = (zone + first) as isize - self.start() as isize;
                guard.fill(GUARD);
                return Err(format!(
                    "a write at byte {offset} is outside {what} of {} bytes",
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
        unsafe { alloc::dealloc(self.base as *mut u8, Self::layout(self.bytes)) }
    }
}
