//! From a path to a picture, whose samples stay in the file where its format allows.

use std::fs::{self, File};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use memmap2::Mmap;

use super::{FileError, Format, Picture, Problem, jpeg, npy, png, tiff, webp_bmp};
use crate::device::Cpu;

/// A shorter file is read, which costs little and cannot fault if another program shortens it.
const LEAST_MAPPED_BYTES: u64 = 16 << 20;

/// The bytes of a file: mapped, read or borrowed. They stay at one address.
pub type Contents<'a> = Box<dyn Deref<Target = [u8]> + Send + Sync + 'a>;

pub fn open(path: &Path) -> Result<Picture<'static>, FileError> {
    contents_of(path).and_then(decode).map_err(|problem| problem.at(path))
}

/// About the bytes of a file's samples, by its header.
pub fn unpacked_bytes(path: &Path) -> Result<u64, Problem> {
    let file = contents_of(path)?;
    surviving_a_crash(|| match Format::of_contents(&file)? {
        Format::Png => png::unpacked_bytes(&file),
        Format::Jpeg => jpeg::unpacked_bytes(&file),
        Format::Tiff => tiff::unpacked_bytes(&file),
        Format::WebP | Format::Bmp => webp_bmp::unpacked_bytes(&file),
        Format::Npy => Ok(file.len() as u64),
    })
}

fn contents_of(path: &Path) -> Result<Contents<'static>, Problem> {
    // Opening a named pipe would wait for a writer.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(Problem::NotAFile);
    }
    if metadata.len() < LEAST_MAPPED_BYTES {
        return Ok(Box::new(fs::read(path)?));
    }
    // SAFETY: oxel replaces files and never writes into them. That no other program does so
    // meanwhile is a documented condition.
    Ok(Box::new(unsafe { Mmap::map(&File::open(path)?) }?))
}

pub fn decode(contents: Contents<'_>) -> Result<Picture<'_>, Problem> {
    surviving_a_crash(|| match Format::of_contents(&contents)? {
        Format::Png => png::read(&contents),
        Format::Jpeg => jpeg::read(&contents),
        Format::Tiff => tiff::read(contents),
        Format::WebP => webp_bmp::read_webp(&contents),
        Format::Bmp => webp_bmp::read_bmp(&contents),
        Format::Npy => npy::read(contents),
    })
}

/// The codecs are other people's code on anyone's bytes, and one bad file must not end a batch.
pub fn surviving_a_crash<T>(decode: impl FnOnce() -> Result<T, Problem>) -> Result<T, Problem> {
    let crashed = |_| Err(Problem::undecodable("it makes the decoder crash"));
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(crashed)
}

/// [`Cpu::try_for_each_with`] on all threads.
pub fn in_parallel<T: Send, S, E: Send>(
    tasks: impl Iterator<Item = T> + Send,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let ran = Cpu::default().try_for_each_with(tasks, state, work);
    ran.expect("only a watcher cancels, and these threads have none")
}
