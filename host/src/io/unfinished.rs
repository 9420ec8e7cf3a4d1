//! Files are written beside their target and renamed, so no reader ever sees half of one.

use std::fs;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use super::{Problem, Sink};

/// What to do when the output exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Leave it, and fail.
    Keep,
    /// Replace it once the new file is complete.
    Replace,
}

type Encode<'a> = &'a dyn Fn(&mut Sink) -> Result<(), Problem>;

/// The temporary files being written now.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn write_then_rename(path: &Path, existing: Existing, encode: Encode) -> Result<(), Problem> {
    // Renaming over a symbolic link would replace the link, not the file behind it.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let old = fs::metadata(&target).ok();
    match &old {
        Some(_) if existing == Existing::Keep => return Err(Problem::Exists),
        Some(old) if !old.is_file() => return Err(Problem::NotAFile),
        _ => {}
    }
    let file = {
        let mut unfinished = unfinished();
        let file = create_beside(&target)?;
        unfinished.push(file.path().to_owned());
        file
    };
    let temporary = file.path().to_owned();
    let result = finish(file, &target, existing, old, encode);
    unfinished().retain(|path| *path != temporary);
    result
}

/// Ends the process at once, for a signal handler, first removing what is half written.
#[cfg(feature = "command")]
pub fn exit_leaving_no_partial_file(status: u8) -> ! {
    // The lock is held to the end, so that no other file is begun.
    let unfinished = unfinished();
    for path in unfinished.iter() {
        // It may have been renamed a moment ago, and is then whole.
        let _ = fs::remove_file(path);
    }
    std::process::exit(status.into())
}

fn create_beside(target: &Path) -> Result<NamedTempFile, Problem> {
    let folder = target.parent().unwrap_or(Path::new(""));
    // Created as any other file is, where `tempfile`'s own would be private to its owner.
    let file = tempfile::Builder::new()
        .prefix(".oxel-")
        .suffix(".part")
        .make_in(folder, |path| fs::File::create_new(path))?;
    Ok(file)
}

fn finish(
    mut file: NamedTempFile,
    target: &Path,
    existing: Existing,
    old: Option<fs::Metadata>,
    encode: Encode,
) -> Result<(), Problem> {
    if let Some(old) = &old {
        file.as_file().set_permissions(old.permissions())?;
    }
    let mut sink = BufWriter::with_capacity(1 << 16, file.as_file_mut());
    encode(&mut sink)?;
    sink.flush()?;
    drop(sink);
    if old.is_some() {
        // Otherwise a power cut could lose both the old contents and the new.
        file.as_file().sync_data()?;
    }
    let renamed = match existing {
        Existing::Keep => file.persist_noclobber(target),
        Existing::Replace => file.persist(target),
    };
    renamed.map(drop).map_err(|failure| match failure.error.kind() {
        ErrorKind::AlreadyExists => Problem::Exists,
        _ => failure.error.into(),
    })
}
