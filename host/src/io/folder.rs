//! Folders of images, and folders of slices.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{FileError, Format, Image, Problem, read, samples};
use crate::device::Cpu;

/// The image files directly in `folder`, in natural order: `slice2` comes before `slice10`.
///
/// Hidden files and files with other extensions are passed over. Finding none is an error.
pub fn list(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>, FileError> {
    let folder = folder.as_ref();
    let failed = |error| Problem::System(error).at(folder);
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let (path, hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        if !hidden && Format::of_path(&path).is_some() && !path.is_dir() {
            files.push(path);
        }
    }
    if files.is_empty() {
        return Err(Problem::NoImages.at(folder));
    }
    sort_naturally(&mut files);
    Ok(files)
}

/// Sorts by name, with runs of digits compared as numbers and letter case ignored.
pub fn sort_naturally(paths: &mut [PathBuf]) {
    let name = |path: &Path| path.with_extension("").to_string_lossy().to_lowercase();
    paths.sort_by(|a, b| alphanumeric_sort::compare_str(name(a), name(b)).then_with(|| a.cmp(b)));
}

/// Reads the pictures at `paths` as the slices of one volume, in the order given.
///
/// All must have one shape and type. The profile and the pixel size are the first slice's.
pub fn read_stack(paths: &[PathBuf]) -> Result<Image, FileError> {
    let first_path = paths.first().ok_or_else(|| Problem::NoImages.at(Path::new("the stack")))?;
    let first = read(first_path)?;
    let expected = describe(&first);
    if first.sides().len() != 2 || first.samples.shape().contains(&0) {
        let (found, expected) = (expected, "one picture".to_owned());
        return Err(Problem::OddSlice { found, expected }.at(first_path));
    }

    let shape = [&[paths.len()], first.samples.shape()].concat();
    let mut volume = samples::zeroed(first.samples.dtype(), &shape, u64::MAX)
        .map_err(|problem| problem.at(first_path))?;
    let first_bytes = samples::bytes(&first.samples);
    let (top, rest) = samples::bytes_mut(&mut volume).split_at_mut(first_bytes.len());
    top.copy_from_slice(&first_bytes);
    let fill = |(slot, path): (&mut [u8], &PathBuf)| {
        let slice = read(path)?;
        let found = describe(&slice);
        if found != expected {
            return Err(Problem::OddSlice { found, expected: expected.clone() }.at(path));
        }
        slot.copy_from_slice(&samples::bytes(&slice.samples));
        Ok(())
    };
    let slots = rest.par_chunks_mut(top.len()).zip(&paths[1..]);
    match Cpu::default().install(|| slots.map(fill).find_map_first(Result::err)) {
        Some(error) => Err(error),
        None => Ok(Image { samples: volume, ..first }),
    }
}

fn describe(image: &Image) -> String {
    format!("{} of shape {:?}", image.samples.dtype(), image.samples.shape())
}
