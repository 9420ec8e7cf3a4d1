//! Signals end the command without leaving a partial file.

const INTERRUPTED: u8 = 130;

fn handle_termination() {
    // This fails after an earlier call, or without a thread. A signal then acts as it did before.
    let _ = ctrlc::set_handler(|| crate::io::exit_leaving_no_partial_file(INTERRUPTED));
}

#[cfg(not(unix))]
pub fn install() {
    handle_termination();
}

/// Signals that are ignored, as under `nohup`, stay so, although `ctrlc` takes all three.
#[cfg(unix)]
pub fn install() {
    use libc::{SIG_BLOCK, SIG_IGN, SIG_SETMASK, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    use std::{mem::zeroed, ptr};

    // SAFETY: zeros are a valid action and a valid set, each pointer is to a local or may be null,
    // and to ignore a signal runs no code.
    unsafe {
        let is_ignored = |&signal: &libc::c_int| {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == SIG_IGN
        };
        let ignored: Vec<_> = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(is_ignored).collect();
        // One that comes while `ctrlc` has it is held back, and dropped when it is ignored again.
        let (mut held, mut before) = (zeroed(), zeroed());
        libc::sigemptyset(&mut held);
        for &signal in &ignored {
            libc::sigaddset(&mut held, signal);
        }
        libc::pthread_sigmask(SIG_BLOCK, &held, &mut before);
        handle_termination();
        // Without SIGXFSZ, a write past `ulimit -f` fails as one to a full disk does.
        for signal in ignored.into_iter().chain([SIGXFSZ]) {
            libc::signal(signal, SIG_IGN);
        }
        libc::pthread_sigmask(SIG_SETMASK, &before, ptr::null_mut());
    }
}
