//! Runs a command's jobs so that decoding, computing and encoding overlap, and reports on them.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::budget::Budget;
use super::plan::Job;
use crate::Device;
use crate::device::Cpu;
use crate::io::FileError;

/// The memory to allow a job, as a multiple of its samples: bytes may be copied to f32 twice.
const MEMORY_OVER_SAMPLES: u64 = 10;
const BAR_STEPS_A_JOB: u64 = 1000;

/// The device and the progress bar of one run of the command.
pub struct Session {
    device: Device,
    memory_limit: Option<usize>,
    bar: ProgressBar,
}

/// The device, which jobs take in turns so that its memory holds one job's data at a time.
pub struct Turns(Mutex<Device>);

/// Does one job, and gives the text to print for it.
pub type Work<'a> = &'a (dyn Fn(&Job, &Turns) -> Result<String> + Sync);

impl Turns {
    pub fn take<R>(&self, compute: impl FnOnce(&Device) -> R) -> R {
        compute(&self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Prints an error. There is nowhere to report a failure to do so.
pub fn report(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "error: {}", one_line(&format!("{error:#}")));
}

/// `text` with control characters spelled out, so that names and contents of files stay text.
pub fn one_line(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

impl Session {
    pub fn new(mut device: Device, memory_limit: Option<usize>) -> Self {
        if let Some(bytes) = memory_limit {
            device = device.with_memory_limit(bytes);
        }
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}  {eta} left")
            .expect("the template is valid");
        // It draws only on a terminal.
        Self { device, memory_limit, bar: ProgressBar::no_length().with_style(style) }
    }

    /// Prints to standard output. A reader that has gone, as `head` does, is no error.
    pub fn print(&self, text: &str) -> Result<()> {
        let mut out = io::stdout();
        let written = || out.write_all(text.as_bytes()).and_then(|()| out.flush());
        match self.bar.suspend(written) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("printing"),
            _ => Ok(()),
        }
    }

    /// Does every job, and prints their reports in order. One that fails does not stop the others.
    pub fn run_all(self, jobs: &[Job], work: Work) -> Result<()> {
        self.bar.set_length(jobs.len() as u64 * BAR_STEPS_A_JOB);
        let finished = Arc::new(AtomicUsize::new(0));
        let turns = Turns(Mutex::new(self.watched_device(finished.clone())));
        let attempt = |job: &Job| {
            job.require_files().and_then(|()| work(job, &turns)).map_err(|error| {
                match error.is::<FileError>() {
                    true => error,
                    false => error.context(job.to_string()),
                }
            })
        };
        let outcome = match jobs {
            [job] => attempt(job).and_then(|text| self.print(&text)),
            _ => self.overlap(jobs, &attempt, &finished),
        };
        self.bar.finish_and_clear();
        outcome
    }

    fn watched_device(&self, finished: Arc<AtomicUsize>) -> Device {
        let bar = self.bar.clone();
        self.device.clone().with_progress(move |fraction| {
            let jobs_done = finished.load(Relaxed) as f64 + fraction;
            bar.set_position(bar.position().max((jobs_done * BAR_STEPS_A_JOB as f64) as u64));
            ControlFlow::Continue(())
        })
    }

    fn overlap(
        &self,
        jobs: &[Job],
        attempt: &(dyn Fn(&Job) -> Result<String> + Sync),
        finished: &AtomicUsize,
    ) -> Result<()> {
        let cpu = Cpu::default();
        let budget = Budget::new(cpu.room().min(self.memory_limit.unwrap_or(usize::MAX)) as u64);
        let attempt = |job: &Job| {
            let _share = budget.take(job.bytes().saturating_mul(MEMORY_OVER_SAMPLES));
            attempt(job)
        };
        let queue = Mutex::new(jobs.iter().enumerate());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let (sender, outcomes) = mpsc::channel();

        let failures = thread::scope(|scope| -> Result<usize> {
            for sender in vec![sender; jobs.len().min(cpu.threads() + 1)] {
                scope.spawn(move || {
                    while next().is_some_and(|(i, job)| sender.send((i, attempt(job))).is_ok()) {}
                });
            }
            let (mut waiting, mut reported, mut failures) = (BTreeMap::new(), 0, 0);
            for (index, outcome) in outcomes {
                let count = finished.fetch_add(1, Relaxed) + 1;
                self.bar.set_message(format!("{count} of {}", jobs.len()));
                self.bar.set_position(self.bar.position().max(count as u64 * BAR_STEPS_A_JOB));
                waiting.insert(index, outcome);
                while let Some(outcome) = waiting.remove(&reported) {
                    reported += 1;
                    failures += usize::from(outcome.is_err());
                    match outcome {
                        Ok(text) => self.print(&text)?,
                        Err(error) => self.bar.suspend(|| report(&error)),
                    }
                }
            }
            Ok(failures)
        })?;
        match failures {
            0 => Ok(()),
            _ if failures == jobs.len() => bail!("all {failures} inputs failed"),
            _ => bail!("{failures} of {} inputs failed; the others are done", jobs.len()),
        }
    }
}
