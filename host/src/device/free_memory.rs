//! What the host has left to give.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The bytes of all reservations.
static RESERVED: AtomicUsize = AtomicUsize::new(0);

/// Bytes that a call will write. The system counts a page as free until then.
#[derive(Debug)]
pub(crate) struct Reservation(usize);

impl Reservation {
    pub fn new(bytes: usize) -> Self {
        RESERVED.fetch_add(bytes, Relaxed);
        Self(bytes)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.0, Relaxed);
    }
}

/// What the host has free and not reserved, within the cap of a container or a batch job.
pub(super) fn free_memory() -> Option<usize> {
    let (mut system, me) = (System::new().ok()?, sysinfo::Pid::from_u32(std::process::id()));
    system.refresh_memory();
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[me]), false, nothing);
    // A group's own figure for free memory counts cached files as used.
    let group = system.process(me).and_then(sysinfo::Process::cgroup_limits);
    let allowed = group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    Some((system.available_memory().min(allowed) as usize).saturating_sub(outstanding()))
}

/// At most how much of the reservations will yet take memory. Their sum also counts mapped files and
/// what is already written, and the process's untouched pages also count some that will stay so.
fn outstanding() -> usize {
    let untouched = own_sizes(["VmData:", "RssAnon:"]).map(|[all, held]| all.saturating_sub(held));
    RESERVED.load(Relaxed).min(untouched.unwrap_or(usize::MAX))
}

/// What is left of `ulimit -d`, if one is set. It counts untouched pages, but not mapped files.
pub(super) fn unspent_data_limit() -> Option<usize> {
    cfg_select! {
        target_os = "linux" => {
            let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
            // SAFETY: the call writes one `rlimit`, or leaves it as it is.
            unsafe { libc::getrlimit(libc::RLIMIT_DATA, &mut limit) };
            (limit.rlim_cur != libc::RLIM_INFINITY).then(|| {
                let [used] = own_sizes(["VmData:"]).unwrap_or_default();
                (limit.rlim_cur as usize).saturating_sub(used)
            })
        }
        _ => None,
    }
}

/// Sizes that Linux gives for this process, in bytes.
fn own_sizes<const N: usize>(labels: [&str; N]) -> Option<[usize; N]> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mut sizes = [0; N];
    for (size, label) in sizes.iter_mut().zip(labels) {
        let value = status.lines().find_map(|line| line.strip_prefix(label))?;
        *size = value.strip_suffix("kB")?.trim().parse::<usize>().ok()? << 10;
    }
    Some(sizes)
}
