//! The meeting point between kernels compiled for the host and the emulator that schedules them.

use crate::warp::WARP_SIZE;
use core::{
    cell::{Cell, RefCell},
    ffi::c_void,
    panic::Location,
    sync::atomic::{AtomicPtr, Ordering::Relaxed},
};
use std::collections::VecDeque;

/// The most words that a lane sends in one exchange.
pub const EXCHANGE_WORDS: usize = 8;

/// What the lanes of a warp sent, by word and then by lane.
pub type Words = [[u32; WARP_SIZE as usize]; EXCHANGE_WORDS];

/// Why a thread cannot go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    /// It is polling memory, so others should have a turn.
    Turn,
    /// It has sent its words to the lanes in `mask`, and needs theirs.
    Warp {
        /// The collective's name.
        name: &'static str,
        /// The lanes that take part.
        mask: u32,
        /// How many words each sends.
        words: usize,
    },
    /// It is at a barrier.
    Block {
        /// What it adds to the barrier's count.
        vote: bool,
        /// Where the barrier stands in the source.
        at: &'static Location<'static>,
    },
}

/// One emulated thread.
pub struct Thread {
    /// Its place in its block.
    pub thread_idx: [u32; 3],
    /// The size of its block.
    pub block_dim: [u32; 3],
    /// Its block's place in the grid.
    pub block_idx: [u32; 3],
    /// The size of the grid.
    pub grid_dim: [u32; 3],
    /// Its block's shared memory.
    pub shared: *mut u8,
    /// Where its warp's lanes put the words that they send.
    pub sent: *mut Words,
    /// Where the scheduler puts those words once every lane has sent them.
    pub received: *const Words,
    /// Its asynchronous copies that have not arrived.
    pub copies: RefCell<Copies>,
    /// The scheduler's handle for this thread's coroutine.
    pub coroutine: Cell<*const c_void>,
    /// Suspends that coroutine, and returns a barrier's count when it resumes.
    pub suspend: unsafe fn(*const c_void, Wait) -> u32,
}

/// The thread that is running. The emulator runs one at a time in the whole process.
static CURRENT: AtomicPtr<Thread> = AtomicPtr::new(core::ptr::null_mut());

/// Names the thread that is about to run.
///
/// # Safety
/// `thread` is null, or it and all that it points to stay valid while its kernel runs.
pub unsafe fn set_current(thread: *const Thread) {
    CURRENT.store(thread.cast_mut(), Relaxed);
}

#[inline]
pub(crate) fn current() -> &'static Thread {
    // SAFETY: by the condition of `set_current`, the thread outlives the kernel that asks.
    unsafe { CURRENT.load(Relaxed).as_ref() }.expect("kernel code was called outside a launch")
}

#[inline]
pub(crate) fn wait(reason: Wait) -> u32 {
    let thread = current();
    // SAFETY: the handle is that of the coroutine that is running.
    unsafe { (thread.suspend)(thread.coroutine.get(), reason) }
}

/// Sends `words` to the lanes in `mask`. The result is valid until this thread next waits.
pub(crate) fn exchange<const N: usize>(
    name: &'static str,
    mask: u32,
    words: [u32; N],
) -> &'static Words {
    let (thread, lane) = (current(), crate::warp::lane_id() as usize);
    for (index, word) in words.into_iter().enumerate() {
        // SAFETY: the buffer outlives the thread, and no other thread runs meanwhile.
        unsafe { (*thread.sent)[index][lane] = word };
    }
    wait(Wait::Warp { name, mask, words: N });
    // SAFETY: as above.
    unsafe { &*thread.received }
}

/// Asynchronous copies, which arrive as late as they may so that a missing wait shows.
#[derive(Default)]
pub struct Copies {
    /// The group, target, source and length of each.
    pending: VecDeque<(usize, *mut u8, *const u8, usize)>,
    committed: usize,
}

impl Copies {
    pub(crate) fn start(&mut self, to: *mut u8, from: *const u8, bytes: usize) {
        assert!((to.addr() | from.addr()).is_multiple_of(bytes), "misaligned `copy_async`");
        self.pending.push_back((self.committed, to, from, bytes));
    }

    pub(crate) fn commit(&mut self) {
        self.committed += 1;
    }

    pub(crate) fn finish(&mut self, spared_groups: usize) {
        let due = self.committed.saturating_sub(spared_groups);
        while let Some((_, to, from, bytes)) = self.pending.pop_front_if(|copy| copy.0 < due) {
            // SAFETY: the caller of `copy_async` vouched for both addresses.
            unsafe { to.copy_from(from, bytes) };
        }
    }
}

/// A kernel compiled for the host.
pub struct Registered {
    /// The entry's name in the PTX.
    pub name: &'static str,
    /// Runs the current thread on the arguments at these addresses.
    pub run: unsafe fn(*const *const c_void),
}

#[cfg(feature = "emulator")]
pub use inventory;

#[cfg(feature = "emulator")]
inventory::collect!(Registered);

/// Makes a kernel known to the emulator, in builds that have one.
#[doc(hidden)]
#[macro_export]
#[cfg(feature = "emulator")]
macro_rules! register_kernel {
    ($name:literal, $body:expr, $($argument:ident),*) => {
        $crate::emulation::inventory::submit!($crate::emulation::Registered {
            name: $name,
            // SAFETY: the host launches through the typed handle, and vouches for the values.
            run: |addresses| unsafe {
                let ($($argument,)*) = $crate::launch::Arguments::read(addresses);
                $body($($argument),*)
            },
        });
    };
}
