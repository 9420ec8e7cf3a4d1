//! One block's threads, as coroutines that meet at warp collectives and barriers.

use crate::{
    grid::{Launch, Scheduler},
    memory::Allocation,
};
use corosensei::{Coroutine, CoroutineResult, Yielder, stack::DefaultStack};
use cuda_std::emulation::{self, Thread, Wait, Words};
use std::{cell::UnsafeCell, ffi::c_void, panic, ptr};

const WARP: usize = cuda_std::warp::WARP_SIZE as usize;
const STACK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Ready,
    Waiting(Wait),
    Returned,
}

struct Lane {
    coroutine: Coroutine<u32, Wait, (), DefaultStack>,
    thread: Box<Thread>,
    state: State,
}

#[derive(Default)]
struct Mailbox {
    sent: UnsafeCell<Words>,
    received: UnsafeCell<Words>,
}

pub struct Block {
    pub index: [u32; 3],
    lanes: Vec<Lane>,
    mailboxes: Vec<Mailbox>,
    shared: Allocation,
    /// The count of the last barrier, which its threads get as they resume.
    votes: u32,
}

/// # Safety
/// `yielder` is that of the coroutine that is running.
unsafe fn suspend(yielder: *const c_void, wait: Wait) -> u32 {
    // SAFETY: the caller vouches for the pointer.
    unsafe { &*yielder.cast::<Yielder<u32, Wait>>() }.suspend(wait)
}

impl Block {
    pub fn new(launch: Launch, index: [u32; 3], scheduler: &mut Scheduler) -> Self {
        let shared = Allocation::shared(launch.shared);
        let mailboxes: Vec<_> =
            (0..launch.threads).step_by(WARP).map(|_| Mailbox::default()).collect();
        let lanes = (0..launch.threads).map(|thread_idx| {
            let mailbox = &mailboxes[thread_idx as usize / WARP];
            let thread = Box::new(Thread {
                thread_idx: [thread_idx, 0, 0],
                block_dim: [launch.threads, 1, 1],
                block_idx: index,
                grid_dim: launch.grid,
                shared: shared.start() as *mut u8,
                sent: mailbox.sent.get(),
                received: mailbox.received.get(),
                copies: Default::default(),
                coroutine: ptr::null::<c_void>().into(),
                suspend,
            });
            let handle = thread.coroutine.as_ptr();
            let stack = scheduler
                .stacks
                .pop()
                .unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("memory for a stack"));
            // SAFETY: the thread and the arguments outlive the coroutine.
            let coroutine = Coroutine::with_stack(stack, move |yielder, _| unsafe {
                *handle = ptr::from_ref(yielder).cast();
                (launch.function.kernel.run)(launch.arguments)
            });
            Lane { coroutine, thread, state: State::Ready }
        });
        Self { index, lanes: lanes.collect(), mailboxes, shared, votes: 0 }
    }

    pub fn recycle(self, scheduler: &mut Scheduler) {
        scheduler.stacks.extend(self.lanes.into_iter().map(|lane| lane.coroutine.into_stack()));
    }

    /// Runs each warp until it polls memory or reaches a barrier. Tells whether the block is done.
    pub fn take_turn(&mut self, scheduler: &mut Scheduler) -> Result<bool, String> {
        let mut warps: Vec<_> = self.lanes.chunks_mut(WARP).zip(&self.mailboxes).collect();
        scheduler.random.shuffle(&mut warps);
        for (lanes, mailbox) in warps {
            let backwards = scheduler.random.bool();
            let run = panic::AssertUnwindSafe(|| run_warp(lanes, mailbox, self.votes, backwards));
            panic::catch_unwind(run).map_err(|_| "a thread panicked; see standard error")?;
        }
        let mut is_polling = false;
        for lane in self.lanes.iter_mut().filter(|lane| lane.state == State::Waiting(Wait::Turn)) {
            (lane.state, is_polling) = (State::Ready, true);
        }
        if is_polling {
            Ok(false)
        } else if self.lanes.iter().all(|lane| lane.state == State::Returned) {
            self.shared.check_guards("the shared memory").map(|()| true)
        } else {
            self.pass_barrier().map(|()| false)
        }
    }

    /// Nothing else can move, so every thread must be at the same barrier.
    fn pass_barrier(&mut self) -> Result<(), String> {
        let barrier = |lane: &Lane| match lane.state {
            State::Waiting(Wait::Block { at, .. }) => Some(at),
            _ => None,
        };
        let mut numbered = self.lanes.iter().enumerate();
        if let Some((thread, State::Waiting(Wait::Warp { name, mask, .. }))) = (numbered.clone())
            .map(|(thread, lane)| (thread, lane.state))
            .find(|(_, state)| matches!(state, State::Waiting(Wait::Warp { .. })))
        {
            return Err(format!(
                "thread {thread} waits in `{name}`, which some lanes of {mask:#010x} skip; let \
                 every lane make the call, with a neutral value if it has no data"
            ));
        }
        let at = self.lanes.iter().find_map(barrier).expect("a thread that has not returned");
        if let Some((thread, _)) = numbered.find(|(_, lane)| barrier(lane) != Some(at)) {
            return Err(format!(
                "thread {thread} skips the barrier at {at}; every thread of a block must reach it, \
                 so do not return before it or put it in a branch"
            ));
        }
        self.votes = 0;
        for lane in &mut self.lanes {
            self.votes +=
                u32::from(matches!(lane.state, State::Waiting(Wait::Block { vote: true, .. })));
            lane.state = State::Ready;
        }
        Ok(())
    }
}

fn run_warp(lanes: &mut [Lane], mailbox: &Mailbox, votes: u32, backwards: bool) {
    loop {
        for step in 0..lanes.len() {
            let lane = &mut lanes[if backwards { lanes.len() - 1 - step } else { step }];
            if matches!(lane.state, State::Ready) {
                // SAFETY: the thread lives as long as its coroutine.
                unsafe { emulation::set_current(&*lane.thread) };
                lane.state = match lane.coroutine.resume(votes) {
                    CoroutineResult::Yield(wait) => State::Waiting(wait),
                    CoroutineResult::Return(()) => State::Returned,
                };
            }
        }
        if !deliver(lanes, mailbox) {
            return;
        }
    }
}

/// Completes every warp collective that all its lanes have reached. Tells whether there was one.
fn deliver(lanes: &mut [Lane], mailbox: &Mailbox) -> bool {
    let mut delivered = false;
    for first in 0..lanes.len() {
        let state @ State::Waiting(Wait::Warp { mask, words, .. }) = lanes[first].state else {
            continue;
        };
        let members = || (0..WARP).filter(move |lane| mask >> lane & 1 == 1);
        if mask.trailing_zeros() as usize != first
            || members().any(|lane| lanes.get(lane).is_none_or(|lane| lane.state != state))
        {
            continue;
        }
        // SAFETY: no thread is running.
        let (sent, received) = unsafe { (&*mailbox.sent.get(), &mut *mailbox.received.get()) };
        for lane in members() {
            (0..words).for_each(|word| received[word][lane] = sent[word][lane]);
            lanes[lane].state = State::Ready;
        }
        delivered = true;
    }
    delivered
}
