//! Runs Python's signal handlers and the caller's `progress` during a call that has released the GIL.

use pyo3::prelude::*;
use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

/// Taking the GIL may wait for another thread, so it must be rare.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// The exception that stopped a call, if one did.
#[derive(Default)]
pub struct Signals(Arc<OnceLock<PyErr>>);

impl Signals {
    /// A progress callback that stops the call if a signal handler or `progress` raises.
    pub fn watcher(
        &self,
        progress: Option<Py<PyAny>>,
    ) -> impl Fn(f64) -> ControlFlow<()> + Send + Sync + 'static {
        let (raised, last_check) = (self.0.clone(), Mutex::new(Instant::now()));
        move |fraction| {
            if let Ok(mut last_check) = last_check.try_lock()
                && last_check.elapsed() >= CHECK_INTERVAL
            {
                let report = |py: Python| {
                    progress
                        .iter()
                        .try_for_each(|callback| callback.call1(py, (fraction,)).map(drop))
                };
                if let Err(error) =
                    Python::attach(|py| py.check_signals().and_then(|()| report(py)))
                {
                    raised.get_or_init(|| error);
                }
                *last_check = Instant::now();
            }
            if raised.get().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }

    pub fn raised(self) -> Option<PyErr> {
        Arc::into_inner(self.0)?.into_inner()
    }
}
