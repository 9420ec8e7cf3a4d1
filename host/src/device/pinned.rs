//! The pinned buffers that copies to and from a card pass through.

use super::{Event, Gpu, card::call_on, host_memory::HUGE_PAGE};
use crate::Result;
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// The size of a buffer.
pub(super) const PINNED_BYTES: usize = HUGE_PAGE;
/// New buffers are made until this many are idle, so that a small upload need not wait for the last.
const IDLE_BUFFERS: usize = 8;
/// With this many in use, no call takes more than it must, since they are never given back.
const BUSY_BUFFERS: usize = 32;

/// One card's buffers, in the order in which they were last taken. Those that only it holds are idle.
#[derive(Default)]
pub(super) struct Staging(Mutex<VecDeque<Arc<Pinned>>>);

/// [`PINNED_BYTES`] of pinned memory, which last as long as the card.
pub(super) struct Pinned {
    pub address: usize,
    last_use: Event,
}

impl Pinned {
    /// Notes that a copy was just queued on `gpu`. If that fails, the buffer never turns idle again.
    pub fn note_use(self: &Arc<Self>, gpu: &Gpu) -> Result<()> {
        self.last_use.move_to_end_of(gpu).inspect_err(|_| std::mem::forget(self.clone()))
    }

    /// Waits for the last copy that was queued on it.
    pub fn wait(&self) -> Result<()> {
        self.last_use.wait()
    }
}

impl Gpu {
    /// A buffer that no one else holds and no copy still uses.
    pub(super) fn take_pinned(&self) -> Result<Arc<Pinned>> {
        let oldest = take_oldest_idle(&mut self.pinned());
        if let Some(pinned) = oldest {
            return pinned.wait().map(|()| pinned);
        }
        let (last_use, mut address) = (self.record()?, std::ptr::null_mut());
        // SAFETY: the driver writes one address.
        unsafe { call_on!(self.card, cuMemAllocHost_v2(&mut address, PINNED_BYTES)) }?;
        let pinned = Arc::new(Pinned { address: address as usize, last_use });
        self.pinned().push_back(pinned.clone());
        Ok(pinned)
    }

    /// How many buffers a call may take before it needs them.
    pub(super) fn spare_pinned(&self) -> usize {
        let busy = self.pinned().iter().filter(|pinned| Arc::strong_count(pinned) > 1).count();
        BUSY_BUFFERS.saturating_sub(busy)
    }

    fn pinned(&self) -> MutexGuard<'_, VecDeque<Arc<Pinned>>> {
        self.card.staging.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn take_oldest_idle(buffers: &mut VecDeque<Arc<Pinned>>) -> Option<Arc<Pinned>> {
    let mut idle = (0..buffers.len()).filter(|&index| Arc::get_mut(&mut buffers[index]).is_some());
    let oldest = idle.next().filter(|_| 1 + idle.count() >= IDLE_BUFFERS)?;
    let pinned = buffers.remove(oldest)?;
    buffers.push_back(pinned.clone());
    Some(pinned)
}
