//! Reporting progress, and stopping when asked.

use super::{Event, Gpu};
use crate::{Error, Result};
use std::{collections::VecDeque, fmt, ops::ControlFlow, sync::Arc, time::Instant};

type Watcher = dyn Fn(f64) -> ControlFlow<()> + Send + Sync;

/// The caller's callback, and the part of the whole job that the work in hand makes up.
#[derive(Clone, Default)]
pub(super) struct Progress {
    watcher: Option<Arc<Watcher>>,
    start: f64,
    span: f64,
}

impl Progress {
    pub fn new(watcher: impl Fn(f64) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { watcher: Some(Arc::new(watcher)), start: 0.0, span: 1.0 }
    }

    pub fn stage(&self, index: usize, count: usize) -> Self {
        let span = self.span / count as f64;
        Self { watcher: self.watcher.clone(), start: self.start + index as f64 * span, span }
    }

    pub fn report(&self, fraction: f64) -> Result<()> {
        match self.watcher.as_ref().map(|watcher| watcher(self.start + fraction * self.span)) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if self.watcher.is_some() { "watched" } else { "unwatched" })
    }
}

/// Keeps the host from queueing far ahead of the GPU, so that progress is true and a call can stop.
pub struct Pacer<'a> {
    gpu: &'a Gpu,
    unmarked_seconds: f64,
    last_mark: Instant,
    marks: VecDeque<(Event, f64)>,
}

impl Pacer<'_> {
    const SECONDS_A_MARK: f64 = 0.1;
    const MARKS_AHEAD: usize = 2;

    /// Notes that about `seconds` more of work are queued, which bring the job to `fraction`.
    ///
    /// This waits only if someone watches and the queue holds several tenths of a second, so short
    /// calls stay asynchronous and the GPU never runs dry.
    pub fn queued(&mut self, seconds: f64, fraction: f64) -> Result<()> {
        self.unmarked_seconds += seconds;
        // On a card far slower than the estimate, launches block and the clock shows it.
        let unmarked = self.unmarked_seconds.max(self.last_mark.elapsed().as_secs_f64());
        if self.gpu.progress.watcher.is_none() || unmarked < Self::SECONDS_A_MARK {
            return Ok(());
        }
        (self.unmarked_seconds, self.last_mark) = (0.0, Instant::now());
        self.marks.push_back((self.gpu.record()?, fraction));
        let is_far_ahead = self.marks.len() > Self::MARKS_AHEAD;
        let Some((event, reached)) = self.marks.pop_front_if(|_| is_far_ahead) else {
            return Ok(());
        };
        event.wait()?;
        self.gpu.progress.report(reached)
    }
}

impl Gpu {
    /// A pacer for a long run of launches.
    pub(crate) fn pacer(&self) -> Pacer<'_> {
        Pacer {
            gpu: self,
            unmarked_seconds: 0.0,
            last_mark: Instant::now(),
            marks: VecDeque::new(),
        }
    }

    /// This GPU for part `index` of `count` equal parts of a job, so that progress adds up.
    pub(crate) fn stage(&self, index: usize, count: usize) -> Self {
        Self { progress: self.progress.stage(index, count), ..self.clone() }
    }
}
