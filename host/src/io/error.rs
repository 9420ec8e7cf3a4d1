//! What can go wrong with a file.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::Format;
use crate::array::Spec;

/// A file that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct FileError {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: Problem,
}

/// The reason for a [`FileError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The operating system refused.
    #[error("{0}")]
    System(io::Error),
    /// The path names a folder, a pipe or a device.
    #[error("not a regular file")]
    NotAFile,
    /// The file does not start as any known format does.
    #[error("not a {} file", Format::all_names())]
    UnknownContents,
    /// The name of an output does not say which format to write.
    #[error("the name must end in {}", Format::all_extensions("."))]
    UnknownExtension,
    /// The file ends before its data does.
    #[error("the file is cut short")]
    Truncated,
    /// The decoder found the file broken, or beyond it.
    #[error("cannot be decoded: {0}")]
    Undecodable(String),
    /// A PNG or WebP file has several frames.
    #[error("it is animated; save its frames as separate files")]
    Animated,
    /// The header claims far more data than the file can hold.
    #[error(
        "the header claims shape {shape:?}, but a file of this length may unpack to at most \
         {limit} bytes"
    )]
    ClaimsTooMuch {
        /// The sides in the header.
        shape: Vec<usize>,
        /// The most that this file may unpack to.
        limit: u64,
    },
    /// The samples do not fit in memory.
    #[error("not enough memory for its {bytes} bytes of samples")]
    OutOfMemory {
        /// The size of the samples.
        bytes: u64,
    },
    /// The output format cannot hold the image.
    #[error("{format} cannot hold {what}; write {instead} instead")]
    CannotHold {
        /// The format that was asked for.
        format: Format,
        /// What it cannot hold.
        what: String,
        /// The extensions of the formats that can.
        instead: String,
    },
    /// The encoder refused the image or a setting.
    #[error("cannot be encoded: {0}")]
    Unencodable(String),
    /// The output exists and was not to be replaced.
    #[error("exists already")]
    Exists,
    /// A folder holds nothing to read.
    #[error("holds no {} file", Format::all_extensions("."))]
    NoImages,
    /// A file does not fit into the stack that the first one began.
    #[error("holds {found}, but each slice must be {expected}")]
    OddSlice {
        /// This file's type and shape.
        found: String,
        /// The type and shape that would do.
        expected: String,
    },
}

impl Problem {
    pub(crate) fn at(self, path: &Path) -> FileError {
        FileError { path: path.to_owned(), problem: self }
    }

    /// Some decoders quote their reason, and some go on with lines of the file.
    pub(super) fn undecodable(reason: impl Display) -> Self {
        let reason = reason.to_string();
        Self::Undecodable(reason.lines().next().unwrap_or_default().trim_matches([' ', '"']).into())
    }

    pub(super) fn unencodable(reason: impl Display) -> Self {
        Self::Unencodable(reason.to_string())
    }
}

/// An array, in a message.
pub(super) fn describe(Spec { dtype, shape }: Spec) -> String {
    format!("{dtype} of shape {shape:?}")
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof => Self::Truncated,
            ErrorKind::InvalidData => Self::undecodable(error),
            _ => Self::System(error),
        }
    }
}

impl From<crate::Error> for Problem {
    fn from(error: crate::Error) -> Self {
        match error {
            crate::Error::OutOfMemory { bytes, .. } => Self::OutOfMemory { bytes: bytes as u64 },
            error => Self::System(io::Error::other(error)),
        }
    }
}

impl From<image::ImageError> for Problem {
    fn from(error: image::ImageError) -> Self {
        match error {
            image::ImageError::IoError(error) => error.into(),
            image::ImageError::Encoding(error) => Self::unencodable(error),
            error => Self::undecodable(error),
        }
    }
}
