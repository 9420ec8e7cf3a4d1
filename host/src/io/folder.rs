//! Folders of images, and folders of slices.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::describe;
use super::input::in_parallel;
use super::{Channels, FileError, Format, Image, Picture, Problem, open};
use crate::array::{Room, Spec};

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
/// All must have one shape, type, calibration and place on a map. The profile and the pixel size are the first slice's.
pub fn read_stack(paths: &[PathBuf]) -> Result<Image, FileError> {
    open_stack(paths)?.into_image().map_err(|error| Problem::from(error).at(&paths[0]))
}

pub fn open_stack(paths: &[PathBuf]) -> Result<Picture<'static>, FileError> {
    let first_path = paths.first().ok_or_else(|| Problem::NoImages.at(Path::new("the stack")))?;
    let first = open(first_path)?;
    let Spec { dtype, shape } = first.samples.spec();
    let may_have_channels = first.channels == Channels::Unstated && shape.len() == 3;
    if !(first.sides().len() == 2 || may_have_channels) || shape.contains(&0) {
        let (found, expected) = (describe(first.samples.spec()), "one picture".to_owned());
        return Err(Problem::OddSlice { found, expected }.at(first_path));
    }

    let spec = Spec { dtype, shape: [&[paths.len()], &shape[..]].concat() };
    let mut volume = Room::zeroed(&spec).map_err(|error| Problem::from(error).at(first_path))?;
    let slice_bytes = shape.iter().product::<usize>() * dtype.size();
    let slots = volume.bytes_mut().chunks_mut(slice_bytes).zip(paths).enumerate();
    in_parallel(
        slots,
        || (),
        |(), (index, (slot, path))| {
            let later = (index > 0).then(|| open(path)).transpose()?;
            let slice = later.as_ref().unwrap_or(&first);
            let (found, expected) = (describe_slice(slice), describe_slice(&first));
            if found != expected {
                return Err(Problem::OddSlice { found, expected }.at(path));
            }
            if let (Some(own), Some(usual)) = (&slice.notes.georeference, &first.notes.georeference)
                && !own.is_at(usual)
            {
                let [found, expected] =
                    ["a picture from elsewhere on the map", "where the first is"]
                        .map(str::to_owned);
                return Err(Problem::OddSlice { found, expected }.at(path));
            }
            let copied = slice.samples.with_slice(|bytes| slot.copy_from_slice(bytes));
            copied.map_err(|error| Problem::from(error).at(path))
        },
    )?;
    let mut volume = first.with_samples(volume.into());
    // The first file's names are not the others'.
    volume.notes.band_names = None;
    if let Some(shape) = &mut volume.notes.saved_shape {
        shape.insert(0, paths.len());
    }
    Ok(volume)
}

/// All that slices must share, so that a value means the same in each.
fn describe_slice(Image { samples, notes, .. }: &Picture) -> String {
    let no_data = notes.no_data.map(|value| format!("{value} for no data"));
    let parts = [describe(samples.spec())].into_iter().chain(no_data);
    parts
        .chain(notes.calibration.iter().chain(&notes.band_scales).cloned())
        .collect::<Vec<_>>()
        .join(", ")
}
