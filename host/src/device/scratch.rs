//! How much of the host's memory a call may use, and a file in its place where that is too little.

use super::{
    Cpu,
    free_memory::{Reservation, free_memory, unspent_data_limit},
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

/// Asking the system about less than this would cost more than using it.
const ALWAYS_THERE: usize = 64 << 20;

/// Zeroed bytes that start on a page: in memory, or in a file that has no name, and so cannot outlive
/// them.
#[derive(Debug)]
pub struct Scratch {
    map: MmapMut,
    /// A file needs none.
    _reservation: Option<Reservation>,
}

impl Cpu {
    /// The bytes that a call may work in: half of what the host has free, within any memory limit.
    pub(crate) fn room(&self) -> usize {
        (free_memory().unwrap_or(usize::MAX) / 2).max(ALWAYS_THERE).min(self.allowed())
    }

    /// Whether `bytes` are within the [`room`](Self::room).
    pub(crate) fn has_room(&self, bytes: usize) -> bool {
        bytes <= if bytes <= ALWAYS_THERE { self.allowed() } else { self.room() }
    }

    /// What the caller's limits allow. They bind however little is asked for.
    fn allowed(&self) -> usize {
        self.limit.unwrap_or(usize::MAX).min(unspent_data_limit().unwrap_or(usize::MAX) / 2)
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
        Ok(Scratch { map, _reservation: Some(Reservation::new(bytes)) })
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
    unsafe { MmapMut::map_mut(&file) }.map(|map| Scratch { map, _reservation: None })
}

impl Deref for Scratch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.map
    }
}
