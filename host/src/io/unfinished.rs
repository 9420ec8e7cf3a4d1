//! Files are written beside their target and renamed, so no reader ever sees half of one.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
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

/// Where a file is to go.
pub struct Place {
    target: PathBuf,
    /// Where it lies until it is complete: the target's folder, or the last on its path that exists.
    folder: PathBuf,
    existing: Existing,
    /// Those of the file that it replaces.
    permissions: Option<Permissions>,
}

/// A file under a temporary name. Unless it is finished, dropping it removes it.
pub struct Unfinished {
    file: NamedTempFile,
    place: Place,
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

/// The absolute path behind all symbolic links, whether or not a file is there yet.
pub fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    // A link into a folder that is missing may be to a disk that is not mounted.
    let found = path.ancestors().find(|place| place.symlink_metadata().is_ok()).unwrap_or(&path);
    match (fs::canonicalize(found), fs::read_link(&path)) {
        (Ok(real), _) => Ok(real.iter().chain(path.iter().skip(found.iter().count())).collect()),
        (Err(error), Ok(link)) if error.kind() == ErrorKind::NotFound => {
            let behind = path.with_file_name(link);
            behind.parent().map(fs::metadata).transpose().and_then(|_| resolved(&behind))
        }
        (Err(error), _) => Err(error),
    }
}

impl Place {
    pub fn of(path: &Path, existing: Existing, makes_folders: bool) -> Result<Self, Problem> {
        // Renaming over a symbolic link would replace the link, not the file behind it.
        let target = resolved(path)?;
        let permissions = match fs::metadata(&target) {
            Ok(_) if existing == Existing::Keep => return Err(Problem::Exists),
            Ok(old) if !old.is_file() => return Err(Problem::NotAFile),
            Ok(old) => Some(old.permissions()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error.into()),
        };
        let folder = target.ancestors().skip(1).find(|folder| !makes_folders || folder.exists());
        let folder = folder.ok_or(Problem::NotAFile)?.to_owned();
        Ok(Self { target, folder, existing, permissions })
    }

    /// Fails unless a file can be made here.
    pub fn probe(&self) -> Result<(), Problem> {
        Ok(tempfile::tempfile_in(&self.folder).map(drop)?)
    }

    /// Fails if the disk is known to have less room than `bytes`. Some network disks say nothing.
    pub fn require_space(&self, bytes: u64) -> Result<(), Problem> {
        match fs4::statvfs(&self.folder) {
            Ok(disk) if disk.total_space() > 0 && disk.available_space() < bytes => {
                let why = format!("the disk has no room for its {bytes} bytes");
                Err(io::Error::new(ErrorKind::StorageFull, why).into())
            }
            _ => Ok(()),
        }
    }

    pub fn begin(self) -> Result<Unfinished, Problem> {
        let (file, _listed) = create_in(&self.folder)?;
        if let Some(permissions) = &self.permissions {
            file.as_file().set_permissions(permissions.clone())?;
        }
        Ok(Unfinished { file, place: self, _listed })
    }
}

impl Unfinished {
    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Gives the file its name.
    pub fn finish(self) -> Result<(), Problem> {
        let Place { target, folder, existing, permissions } = &self.place;
        if permissions.is_some() {
            // Otherwise a power cut could lose both the old contents and the new.
            self.file().sync_data()?;
        }
        if let Some(missing) = target.parent().filter(|parent| parent != folder) {
            fs::create_dir_all(missing)?;
        }
        let renamed = match existing {
            Existing::Keep => self.file.persist_noclobber(target),
            Existing::Replace => self.file.persist(target),
        };
        renamed.map(drop).map_err(|failure| match failure.error.kind() {
            ErrorKind::AlreadyExists => Problem::Exists,
            _ => failure.error.into(),
        })
    }
}

fn create_in(folder: &Path) -> Result<(NamedTempFile, Listed), Problem> {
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
