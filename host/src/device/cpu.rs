//! The CPU back end's threads and vector instructions.

use super::Progress;
use crate::Result;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

/// The host's threads, as one call may use them.
///
/// All parallel work goes through here. Rayon's global pool would hang in a forked child, and
/// Python's `multiprocessing` forks.
#[derive(Clone, Debug, Default)]
pub struct Cpu {
    pub(super) progress: Progress,
    pub(super) serial: bool,
    pub(super) limit: Option<usize>,
}

struct Pool {
    process: u32,
    threads: ThreadPool,
    idle: AtomicUsize,
}

/// This process's pool, or none if the system refuses to start threads.
fn pool() -> Option<&'static Pool> {
    static POOL: Mutex<Option<&Pool>> = Mutex::new(None);
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    if pool.is_none_or(|pool| pool.process != process) {
        let threads =
            ThreadPoolBuilder::new().thread_name(|index| format!("oxel-{index}")).build().ok()?;
        let idle = threads.current_num_threads().into();
        *pool = Some(Box::leak(Box::new(Pool { process, threads, idle })));
    }
    *pool
}

impl Cpu {
    /// How many threads share the work.
    pub fn threads(&self) -> usize {
        self.pool().map_or(1, |pool| pool.threads.current_num_threads())
    }

    fn pool(&self) -> Option<&'static Pool> {
        if self.serial { None } else { pool() }
    }

    /// These threads for part `index` of `count` equal parts of a job, so that progress adds up.
    pub(crate) fn stage(&self, index: usize, count: usize) -> Self {
        Self { progress: self.progress.stage(index, count), ..*self }
    }

    /// These threads for a step that should not show as progress.
    pub(crate) fn unwatched(&self) -> Self {
        Self { progress: Progress::default(), ..*self }
    }

    /// The calling thread alone, for work inside a task or round tasks that share all threads.
    pub(crate) fn alone(&self) -> Self {
        Self { serial: true, ..self.clone() }
    }

    /// Runs `work` on every task, in parallel, reporting progress and stopping if cancelled.
    pub fn for_each<I: Iterator + Send>(
        &self,
        tasks: I,
        work: impl Fn(I::Item) + Sync,
    ) -> Result<()> {
        self.for_each_with(tasks, || (), |(), task| work(task))
    }

    /// [`for_each`](Self::for_each) with scratch space that each thread makes once.
    pub(crate) fn for_each_with<I: Iterator + Send, S>(
        &self,
        tasks: I,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, I::Item) + Sync,
    ) -> Result<()> {
        let count = tasks.size_hint().1.unwrap_or(usize::MAX);
        let queue = Mutex::new(Some(tasks.enumerate()));
        let locked = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let next = || locked().as_mut()?.next();
        self.share(count, &|progress| {
            let mut state = None;
            while let Some((index, task)) = next() {
                progress.report(index as f64 / count as f64).inspect_err(|_| *locked() = None)?;
                work(state.get_or_insert_with(&scratch), task);
            }
            Ok(())
        })
    }

    /// [`for_each`](Self::for_each) for work that can fail. It stops at a failure.
    pub(crate) fn try_for_each<I: Iterator + Send>(
        &self,
        tasks: I,
        work: impl Fn(I::Item) -> Result<()> + Sync,
    ) -> Result<()> {
        self.try_for_each_with(tasks, || (), |(), task| work(task))?
    }

    /// The same with scratch space. The inner failure is that of the earliest task, so that the
    /// same input always gets the same message.
    pub(crate) fn try_for_each_with<I: Iterator + Send, S, E: Send>(
        &self,
        tasks: I,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, I::Item) -> Result<(), E> + Sync,
    ) -> Result<Result<(), E>> {
        let failures = Mutex::new(Vec::new());
        let locked = || failures.lock().unwrap_or_else(PoisonError::into_inner);
        let tasks = tasks.take_while(|_| locked().is_empty()).enumerate();
        self.for_each_with(tasks, scratch, |scratch, (index, task)| {
            if let Err(failure) = work(scratch, task) {
                locked().push((index, failure));
            }
        })?;
        let earliest = locked().drain(..).min_by_key(|&(index, _)| index);
        Ok(earliest.map_or(Ok(()), |(_, failure)| Err(failure)))
    }

    /// Runs `worker` on up to `most` threads. The calling thread is one, and alone reports progress.
    fn share(&self, most: usize, worker: &(dyn Fn(&Progress) -> Result<()> + Sync)) -> Result<()> {
        let Some(pool) = (most > 1).then(|| self.pool()).flatten() else {
            return worker(&self.progress);
        };
        // The other threads may take every task, and a cancelled job must still stop.
        self.progress.report(0.0)?;
        // The scope waits for all that it spawns, so a busy thread would hold this call up.
        let wanted = most.min(self.threads()) - 1;
        let idle = pool.idle.update(Relaxed, Relaxed, |idle| idle.saturating_sub(wanted));
        pool.threads.in_place_scope(|scope| {
            for _ in 0..wanted.min(idle) {
                scope.spawn(|_| {
                    // Only a watcher makes a worker fail, and these have none.
                    let _ = worker(&Progress::default());
                    pool.idle.fetch_add(1, Relaxed);
                });
            }
            worker(&self.progress)
        })
    }
}

/// `vectorised!(|simd| body)` compiles `body` for AVX-512, for AVX2 with FMA and for the baseline,
/// and runs the best that this CPU has. `simd` is that level's `fearless_simd` token.
///
/// Only what is inlined into `body` gains: mark the functions that it calls `#[inline(always)]`.
#[doc(hidden)]
#[macro_export]
macro_rules! vectorised {
    (|$simd:pat_param| $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = {
            let level = fearless_simd::Level::new();
            match (level.as_avx512(), level.as_avx2(), level.as_sse2()) {
                (Some(token), _, _) => $crate::vectorised!(@with token, $simd, $body),
                (_, Some(token), _) => $crate::vectorised!(@with token, $simd, $body),
                (_, _, Some(token)) => $crate::vectorised!(@with token, $simd, $body),
                _ => unreachable!("x86-64 has SSE2"),
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body);
        result
    }};
    (@with $token:ident, $simd:pat_param, $body:expr) => {
        fearless_simd::Simd::vectorize($token, #[inline(always)] || {
            let $simd = $token;
            $body
        })
    };
}
