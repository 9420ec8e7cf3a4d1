//! Files are written beside their target and renamed, so no reader ever sees half of one.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use super::Problem;

/// What to do when the output exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Leave it, and fail.
    Keep,
    /// Replace it once the new file is complete.
    Replace,
}

/// A file under a temporary name. Unless it is finished, dropping it removes it.
pub struct Unfinished {
    file: NamedTempFile,
    target: PathBuf,
    existing: Existing,
    replaces: bool,
    _listed: Listed,
}

/// An entry in [`UNFINISHED`].
struct Listed(PathBuf);

/// The temporary files being written now.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drop for Listed {
    fn drop(&mut self) {
        unfinished().retain(|path| *path != self.0);
    }
}

impl Unfinished {
    pub fn begin(path: &Path, existing: Existing) -> Result<Self, Problem> {
        // Renaming over a symbolic link would replace the link, not the file behind it.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let old = fs::metadata(&target).ok();
        match &old {
            Some(_) if existing == Existing::Keep => return Err(Problem::Exists),
            Some(old) if !old.is_file() => return Err(Problem::NotAFile),
            _ => {}
        }
        let (file, _listed) = create_beside(&target)?;
        let begun = Self { file, target, existing, replaces: old.is_some(), _listed };
        if let Some(old) = old {
            begun.file().set_permissions(old.permissions())?;
        }
        Ok(begun)
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Gives the file its name.
    pub fn finish(self) -> Result<(), Problem> {
        if self.replaces {
            // Otherwise a power cut could lose both the old contents and the new.
            self.file().sync_data()?;
        }
        let renamed = match self.existing {
            Existing::Keep => self.file.persist_noclobber(&self.target),
            Existing::Replace => self.file.persist(&self.target),
        };
        renamed.map(drop).map_err(|failure| match failure.error.kind() {
            ErrorKind::AlreadyExists => Problem::Exists,
            _ => failure.error.into(),
        })
    }
}

fn create_beside(target: &Path) -> Result<(NamedTempFile, Listed), Problem> {
    let folder = target.parent().unwrap_or(Path::new(""));
    let mut unfinished = unfinished();
    // Created as any other file is, where `tempfile`'s own would be private to its owner.
    let file = tempfile::Builder::new()
        .prefix(".oxel-")
        .suffix(".part")
        .make_in(folder, |path| File::create_new(path))?;
    let path = file.path().to_owned();
    unfinished.push(path.clone());
    Ok((file, Listed(path)))
}

/// Ends the process at once, for a signal handler, first removing what is half written.
pub fn exit_leaving_no_partial_file(status: u8) -> ! {
    // The lock is held to the end, so that no other file is begun.
    let unfinished = unfinished();
    for path in unfinished.iter() {
        // It may have been renamed a moment ago, and is then whole.
        let _ = fs::remove_file(path);
    }
    std::process::exit(status.into())
}
