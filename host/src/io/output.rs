//! Writes a picture to a path: at once, or as a draft that an operation fills.

use std::fs::File;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use fs4::FileExt;
use memmap2::MmapOptions;

use super::samples::moving_axis;
use super::unfinished::{Place, Unfinished};
use super::{DEFAULT_JPEG_QUALITY, jpeg, npy, png, stored, tiff, webp_bmp};
use super::{Existing, FileError, Format, Image, Picture, Problem, Samples};
use crate::array::{Room, Spec};

/// Where and how to write.
#[derive(Clone)]
pub struct Output {
    pub path: PathBuf,
    pub existing: Existing,
    pub jpeg_quality: u8,
    /// Where a `.npy` file has the channels, if not last.
    pub channel_axis: Option<usize>,
    /// Whether missing folders are made, which happens only once the file is complete.
    pub makes_folders: bool,
}

/// A result that is yet to be filled. One too large for memory lies in its file already.
pub struct Draft {
    pub samples: Room,
    about: Image<()>,
    output: Output,
    mapped: Option<Unfinished>,
}

pub type Sink<'a> = BufWriter<&'a File>;

/// A file that is a header and then the samples as they lie in memory, with their axes in `order`.
struct Plain {
    header: Vec<u8>,
    order: Vec<usize>,
}

impl Output {
    pub fn new(path: &Path, existing: Existing) -> Self {
        let (path, jpeg_quality) = (path.to_owned(), DEFAULT_JPEG_QUALITY);
        Self { path, existing, jpeg_quality, channel_axis: None, makes_folders: false }
    }

    /// Fails as writing would for want of permission, and leaves no trace.
    pub fn probe(&self) -> Result<(), FileError> {
        self.place().and_then(|place| place.probe()).map_err(|problem| problem.at(&self.path))
    }

    pub fn write(&self, picture: &Picture) -> Result<(), FileError> {
        self.encode(picture).map_err(|problem| problem.at(&self.path))
    }

    /// Zeros to fill, for a picture like `image`.
    pub fn draft(&self, image: Image<Spec>) -> Result<Draft, FileError> {
        let (samples, mapped) = self.room_for(&image).map_err(|problem| problem.at(&self.path))?;
        Ok(Draft { samples, about: image.with_samples(()), output: self.clone(), mapped })
    }

    fn place(&self) -> Result<Place, Problem> {
        Place::of(&self.path, self.existing, self.makes_folders)
    }

    fn format_for(&self, image: &Image<Spec>) -> Result<Format, Problem> {
        let format = Format::of_path(&self.path).ok_or(Problem::UnknownExtension)?;
        format.check_holds(image.samples.dtype, &image.samples.shape, image.channels)?;
        Ok(format)
    }

    fn plain(&self, format: Format, image: &Image<Spec>) -> Result<Option<Plain>, Problem> {
        let Spec { dtype, ref shape } = image.samples;
        let rank = shape.len();
        let with_channels_at = |axis: Option<usize>| match axis {
            Some(axis) => moving_axis(rank, rank - 1, axis),
            None => (0..rank).collect(),
        };
        Ok(match format {
            Format::Npy => {
                let order = with_channels_at(self.channel_axis);
                let shape: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
                Some(Plain { header: npy::header(dtype, &shape)?, order })
            }
            Format::Tiff => {
                let as_ome = tiff::is_named_ome(&self.path);
                let order = with_channels_at(tiff::has_band_pages(image, as_ome).then(|| rank - 3));
                Some(Plain { header: tiff::header(image, as_ome)?, order })
            }
            _ => None,
        })
    }

    fn encode(&self, picture: &Picture) -> Result<(), Problem> {
        let image = picture.with_samples(picture.samples.spec());
        let format = self.format_for(&image)?;
        let plain = self.plain(format, &image)?;
        let samples = match &plain {
            Some(plain) => picture.samples.view().permuted(&plain.order),
            None => picture.samples.view(),
        };
        let unfinished = self.place()?.begin()?;
        let mut sink = BufWriter::with_capacity(1 << 16, unfinished.file());
        samples.with_slice(|bytes| match (plain, format) {
            (Some(plain), _) => {
                Ok([&plain.header, bytes].into_iter().try_for_each(|part| sink.write_all(part))?)
            }
            (_, Format::Png) => png::write(&mut sink, &image, bytes),
            (_, Format::Jpeg) => jpeg::write(&mut sink, &image, bytes, self.jpeg_quality),
            (_, Format::WebP) => webp_bmp::write_webp(&mut sink, &image, bytes),
            _ => webp_bmp::write_bmp(&mut sink, &image, bytes),
        })??;
        sink.flush()?;
        drop(sink);
        unfinished.finish()
    }

    /// Memory comes first: operations that use their result as working space are slow on a file.
    fn room_for(&self, image: &Image<Spec>) -> Result<(Room, Option<Unfinished>), Problem> {
        let (format, spec) = (self.format_for(image)?, &image.samples);
        let Some(Plain { header, order }) = self.plain(format, image)? else {
            return Ok((Room::zeroed(spec)?, None));
        };
        let (place, start) = (self.place()?, header.len() as u64);
        let length = start.saturating_add(stored::size_in_bytes(spec.dtype, &spec.shape));
        place.require_space(length)?;
        if let Some(room) = Room::in_memory(spec) {
            return Ok((room, None));
        }
        let unfinished = place.begin()?;
        let mut file = unfinished.file();
        // A disk that fills up under a map is a crash, so the space is taken first.
        match file.allocate(length) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                return Ok((Room::zeroed(spec)?, None));
            }
            allocated => allocated?,
        }
        file.write_all(&header)?;
        // SAFETY: the file is new, and nothing else knows its name.
        let map = unsafe { MmapOptions::new().offset(start).map_mut(file) }?;
        Ok((Room::in_file(map, spec, &order), Some(unfinished)))
    }
}

impl Draft {
    /// Completes the file.
    pub fn finish(self) -> Result<(), FileError> {
        let Some(unfinished) = self.mapped else {
            return self.output.write(&self.about.with_samples(Samples::from(self.samples)));
        };
        // Writing through a map reports no errors until it is flushed.
        drop(self.samples);
        let flushed = unfinished.file().sync_data().map_err(Problem::from);
        flushed.and_then(|()| unfinished.finish()).map_err(|problem| problem.at(&self.output.path))
    }
}
