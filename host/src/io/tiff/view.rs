//! The file as the `tiff` crate gets to see it.
//!
//! The crate refuses palettes, 12-bit samples and, without a C library, Zstandard, although it has
//! the strips, tiles and predictors that they need. So it is shown a page with some tags changed,
//! and handed the chunks that it cannot unpack.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

use tiff::decoder::Limits;
use tiff::decoder::ifd::Value;
use tiff::tags::{Tag, Type};

use crate::io::Problem;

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

impl<'a> View<'a> {
    pub fn of(file: &'a [u8]) -> Self {
        Self { file: Cursor::new(file), patches: Vec::new(), chunk: None, bytes_read: 0 }
    }

    /// A file that starts with the page at `directory`, in which the tags have these `values`.
    pub fn of_page(file: &'a [u8], directory: usize, values: &[(Tag, u32)]) -> Option<Self> {
        let is_bigtiff = file.get(2..4)?.contains(&43);
        let (count_bytes, word) = if is_bigtiff { (8, 8) } else { (2, 4) };
        let in_order = |mut bytes: Vec<u8>| {
            if is_big_endian(file) {
                bytes.reverse();
            }
            bytes
        };
        let number = |value: u64, bytes: usize| in_order(value.to_le_bytes()[..bytes].to_vec());
        let count = in_order(file.get(directory..)?.get(..count_bytes)?.to_vec());
        let count = count.iter().rev().fold(0, |count, &byte| count << 8 | usize::from(byte));

        let mut patches = vec![(word, number(directory as u64, word))];
        let values: Vec<_> =
            values.iter().map(|&(tag, value)| (number(tag.to_u16().into(), 2), value)).collect();
        // An entry is a tag, a type, a count, and a value at the start of its word.
        for entry in (directory + count_bytes..).step_by(4 + 2 * word).take(count) {
            let found = file.get(entry..entry + 2)?;
            for (_, value) in values.iter().filter(|(tag, _)| tag == found) {
                let long = number(Type::LONG.to_u16().into(), 2);
                patches.push((
                    entry + 2,
                    [long, number(1, word), number((*value).into(), 4)].concat(),
                ));
            }
        }
        Some(Self { patches, ..Self::of(file) })
    }

    pub fn into_decoder(self) -> Result<Decoder<'a>, Problem> {
        let mut limits = Limits::default();
        // A chunk may have any length, but a tag has no more values than the file has bytes.
        limits.intermediate_buffer_size = usize::MAX;
        limits.decoding_buffer_size = size_of::<Value>() * self.file.get_ref().len();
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
            for shared in start.max(*at)..(start + count).min(at + patch.len()) {
                buffer[shared - start] = patch[shared - at];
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
