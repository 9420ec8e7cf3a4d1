//! The file as the `tiff` crate gets to see it.
//!
//! The crate refuses palettes, 12-bit samples, opaque WebP and, without a C library, Zstandard,
//! although it has the strips, tiles and predictors that they need.
//! So it is shown a page with some tags changed, and handed the chunks that it cannot unpack.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

use tiff::TiffError;
use tiff::decoder::Limits;
use tiff::decoder::ifd::Value;
use tiff::tags::{Tag, Type};

use crate::io::Problem;

const IMAGE_DEPTH: Tag = Tag::Unknown(32997);

pub type Decoder<'a> = tiff::decoder::Decoder<View<'a>>;

pub struct View<'a> {
    file: Cursor<&'a [u8]>,
    /// Bytes that stand in for the file's, and where.
    patches: Vec<(usize, Vec<u8>)>,
    /// While this is set, it is what any read gets.
    pub chunk: Option<Box<dyn Read + 'a>>,
    pub bytes_read: u64,
}

pub fn is_big_endian(file: &[u8]) -> bool {
    file.starts_with(b"MM")
}

/// The bytes of an offset, which is also where the header has that of the first directory.
fn word(file: &[u8]) -> usize {
    if file.starts_with(b"II+") || file.starts_with(b"MM\0+") { 8 } else { 4 }
}

fn number_at(file: &[u8], at: usize, bytes: usize) -> Option<usize> {
    let digits = file.get(at..)?.get(..bytes)?.iter();
    let append = |number: usize, &digit: &u8| number << 8 | usize::from(digit);
    Some(if is_big_endian(file) { digits.fold(0, append) } else { digits.rev().fold(0, append) })
}

/// Where the entries of a directory are. Each is a tag, a type, a count and a word for the value.
fn entries(file: &[u8], directory: usize) -> impl Iterator<Item = usize> {
    let count_bytes = if word(file) == 8 { 8 } else { 2 };
    let count = number_at(file, directory, count_bytes).unwrap_or(0);
    (directory.saturating_add(count_bytes)..file.len()).step_by(4 + 2 * word(file)).take(count)
}

fn first_directory(file: &[u8]) -> Option<usize> {
    number_at(file, word(file), word(file))
}

/// The value of a `tag` that holds one short, long or rational number.
fn value_in(file: &[u8], directory: usize, tag: Tag) -> Option<f64> {
    let entry = entries(file, directory).find(|&entry| is_tag(file, entry, tag))?;
    let (field, number) =
        (entry + 4 + word(file), |at, bytes| Some(number_at(file, at, bytes)? as f64));
    match Type::from_u16(number_at(file, entry + 2, 2)? as u16)? {
        Type::SHORT => number(field, 2),
        Type::LONG => number(field, 4),
        Type::RATIONAL => {
            let at = if word(file) == 8 { field } else { number_at(file, field, 4)? };
            Some(number(at, 4)? / number(at + 4, 4)?)
        }
        _ => None,
    }
}

pub fn value_in_first(file: &[u8], tag: Tag) -> Option<f64> {
    value_in(file, first_directory(file)?, tag)
}

fn is_tag(file: &[u8], entry: usize, tag: Tag) -> bool {
    number_at(file, entry, 2) == Some(tag.to_u16().into())
}

/// Fails on a directory, by default the first, that the decoder would mishandle.
pub fn require_readable_tags(file: &[u8], directory: Option<usize>) -> Result<(), Problem> {
    let directory = directory.or_else(|| first_directory(file)).ok_or(Problem::Truncated)?;
    // It would make room for all the values that a tag claims.
    if entries(file, directory)
        .any(|entry| number_at(file, entry + 4, word(file)) > Some(file.len()))
    {
        return Err(TiffError::LimitsExceeded.into());
    }
    if value_in(file, directory, IMAGE_DEPTH).is_some_and(|depth| depth > 1.0) {
        return Err(Problem::undecodable(
            "a volume in one page (ImageDepth) is not read; save it with a page for each slice",
        ));
    }
    Ok(())
}

impl<'a> View<'a> {
    pub fn of(file: &'a [u8]) -> Self {
        Self { file: Cursor::new(file), patches: Vec::new(), chunk: None, bytes_read: 0 }
    }

    /// A file that starts with the page at `directory`, in which the tags have these `values`.
    pub fn of_page(file: &'a [u8], directory: usize, values: &[(Tag, u32)]) -> Self {
        let stored = |number: usize, bytes: usize| match is_big_endian(file) {
            true => (number as u64).to_be_bytes()[8 - bytes..].to_vec(),
            false => (number as u64).to_le_bytes()[..bytes].to_vec(),
        };
        let word = word(file);
        let mut patches = vec![(word, stored(directory, word))];
        for entry in entries(file, directory) {
            if let Some(&(_, value)) = values.iter().find(|&&(tag, _)| is_tag(file, entry, tag)) {
                let one_long = [stored(Type::LONG.to_u16().into(), 2), stored(1, word)].concat();
                patches.push((entry + 2, [one_long, stored(value as usize, 4)].concat()));
            }
        }
        Self { patches, ..Self::of(file) }
    }

    pub fn into_decoder(self) -> Result<Decoder<'a>, Problem> {
        let mut limits = Limits::default();
        // A chunk may have any length, but a tag has no more values than the file has bytes.
        limits.intermediate_buffer_size = usize::MAX;
        limits.decoding_buffer_size = self.file.get_ref().len().saturating_mul(size_of::<Value>());
        Ok(Decoder::new(self)?.with_limits(limits))
    }
}

impl Read for View<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(chunk) = &mut self.chunk {
            return chunk.read(buffer);
        }
        let start = self.file.position() as usize;
        let count = self.file.read(buffer)?;
        self.bytes_read += count as u64;
        for (at, patch) in &self.patches {
            let (from, to) = (start.max(*at), (start + count).min(at + patch.len()));
            if from < to {
                buffer[from - start..to - start].copy_from_slice(&patch[from - at..to - at]);
            }
        }
        Ok(count)
    }
}

impl Seek for View<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}
