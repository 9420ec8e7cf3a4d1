//! The pinned buffers that copies to and from a card pass through.

use super::{Event, Gpu, card::call_on, host_memory::HUGE_PAGE};
use crate::Result;
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

/// The size of a buffer.
pub(super) const PINNED_BYTES: usize = HUGE_PAGE;
/// New buffers are made until this many are idle, so that a small upload need not wait for the last.
const IDLE_BUFFERS: usize = 8;

/// One card's buffers, in the order in which they were last taken. Those that only it holds are idle.
#[derive(Default)]
pub(super) struct Staging(Mutex<VecDeque<Arc<Pinned>>>);

/// [`PINNED_BYTES`] of pinned memory, which last as long as the card.
pub(super) struct Pinned {
    pub address: usize,
    /// The end of the last copy that was queued on it.
    pub last_use: Event,
}

impl Gpu {
    /// A buffer that no one else holds and no copy still uses.
    pub(super) fn take_pinned(&self) -> Result<Arc<Pinned>> {
        let buffers = || self.card.staging.0.lock().unwrap_or_else(PoisonError::into_inner);
        let oldest = take_oldest_idle(&mut buffers());
        if let Some(pinned) = oldest {
            return pinned.last_use.wait().map(|()| pinned);
        }
        let (last_use, mut address) = (self.record()?, std::ptr::null_mut());
        // SAFETY: the driver writes one address.
        unsafe { call_on!(self.card, cuMemAllocHost_v2(&mut address, PINNED_BYTES)) }?;
        let pinned = Arc::new(Pinned { address: address as usize, last_use });
        buffers().push_back(pinned.clone());
        Ok(pinned)
    }
}

fn take_oldest_idle(buffers: &mut VecDeque<Arc<Pinned>>) -> Option<Arc<Pinned>> {
    let mut idle = (0..buffers.len()).filter(|&index| Arc::get_mut(&mut buffers[index]).is_some());
    let oldest = idle.next().filter(|_| 1 + idle.count() >= IDLE_BUFFERS)?;
    let pinned = buffers.remove(oldest)?;
    buffers.push_back(pinned.clone());
    Some(pinned)
}
