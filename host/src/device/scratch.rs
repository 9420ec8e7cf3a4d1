//! How much of the host's memory may be used, and a file in its place where that is too little.

use super::{
    Cpu,
    host_memory::{HOST, prefer_huge_pages},
};
use crate::{Error, Result};
use fs4::FileExt;
use memmap2::MmapMut;
use std::{
    io,
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Asking the system about less than this would cost more than using it.
const ALWAYS_THERE: usize = 64 << 20;

/// Zeroed bytes that start on a page: in memory, or in a file that has no name, and so cannot outlive
/// them.
#[derive(Debug)]
pub struct Scratch(MmapMut);

impl Cpu {
    /// The bytes that a call may work in: half of what the host has free, within any memory limit.
    pub(crate) fn room(&self) -> usize {
        (free_memory().unwrap_or(usize::MAX) / 2)
            .max(ALWAYS_THERE)
            .min(self.limit.unwrap_or(usize::MAX))
    }

    /// Whether `bytes` are within the [`room`](Self::room).
    pub(crate) fn has_room(&self, bytes: usize) -> bool {
        bytes <= ALWAYS_THERE.min(self.limit.unwrap_or(usize::MAX)) || bytes <= self.room()
    }

    /// These threads, with one part in `count` of any memory limit.
    pub(crate) fn with_share(&self, count: usize) -> Self {
        Self { limit: self.limit.map(|limit| limit / count), ..self.clone() }
    }

    /// `bytes` in memory if there is room, and else in the folder that `OXEL_SCRATCH` names.
    pub(crate) fn scratch(&self, bytes: usize) -> Result<Scratch> {
        if !self.has_room(bytes) {
            let folder = folder();
            return in_file(&folder, bytes).map_err(|cause| Error::Scratch {
                folder,
                bytes,
                cause,
            });
        }
        let mut map = MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory {
            bytes,
            place: HOST.to_owned(),
            limit: None,
        })?;
        prefer_huge_pages(map.as_mut_ptr(), bytes);
        Ok(Scratch(map))
    }
}

/// What the host has free, within the cap of a container or a batch job.
fn free_memory() -> Option<usize> {
    let (mut system, me) = (System::new().ok()?, sysinfo::Pid::from_u32(std::process::id()));
    system.refresh_memory();
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[me]), false, nothing);
    // A group's own figure for free memory counts cached files as used.
    let group = system.process(me).and_then(sysinfo::Process::cgroup_limits);
    let allowed = group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    Some(system.available_memory().min(allowed).min(data_limit()) as usize)
}

/// What `ulimit -d` allows, which does not count mapped files.
fn data_limit() -> u64 {
    cfg_select! {
        target_os = "linux" => {
            let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
            // SAFETY: the call writes one `rlimit`, or leaves it as it is.
            unsafe { libc::getrlimit(libc::RLIMIT_DATA, &mut limit) };
            limit.rlim_cur
        }
        _ => u64::MAX,
    }
}

fn folder() -> PathBuf {
    // `/tmp` is often memory itself.
    let usual = || if cfg!(unix) { "/var/tmp".into() } else { std::env::temp_dir() };
    std::env::var_os("OXEL_SCRATCH").map_or_else(usual, PathBuf::from)
}

fn in_file(folder: &Path, bytes: usize) -> io::Result<Scratch> {
    // A reservation that fails would fill the disk on its way.
    if fs4::available_space(folder)? < bytes as u64 {
        return Err(io::ErrorKind::StorageFull.into());
    }
    let file = tempfile::tempfile_in(folder)?;
    // Without its blocks reserved, a full disk would be a signal at some later write.
    FileExt::allocate(&file, bytes as u64)?;
    // SAFETY: the file has no name, so nothing else changes it.
    unsafe { MmapMut::map_mut(&file) }.map(Scratch)
}

impl Deref for Scratch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}
