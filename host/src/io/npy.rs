//! NumPy's `.npy`. `npyz` handles the header; the samples move as one block.

use std::io::{BufRead, Read, Seek, Write};

use npyz::{Endianness, NpyHeader, Order, TypeStr, WriterBuilder};

use super::{Channels, Image, Problem, Sink, Source, samples};

const MAGIC_AND_VERSION_BYTES: usize = 8;

pub fn read(mut source: Source) -> Result<Image, Problem> {
    check_header_is_plain(source.reader.fill_buf()?)?;
    let header = NpyHeader::from_reader(&mut source.reader)?;
    let npyz::DType::Plain(stored) = header.dtype() else { return Err(not_numbers()) };
    let kind = match stored.type_char() {
        npyz::TypeChar::Uint | npyz::TypeChar::Bool => 'u',
        npyz::TypeChar::Int => 'i',
        npyz::TypeChar::Float => 'f',
        _ => return Err(not_numbers()),
    };
    let size = stored.num_bytes().ok_or_else(not_numbers)?;
    let dtype = samples::dtype_of(kind, size).ok_or_else(not_numbers)?;

    let mut shape: Vec<_> = header.shape().iter().map(|&side| side as usize).collect();
    let mut order: Vec<_> = (0..shape.len()).collect();
    if header.order() == Order::Fortran {
        shape.reverse();
        order.reverse();
    }
    let left = source.bytes.saturating_sub(source.reader.stream_position()?);
    if samples::size_in_bytes(dtype, &shape) > left {
        return Err(Problem::Truncated);
    }
    let mut array = samples::zeroed(dtype, &shape, left)?;
    let bytes = samples::bytes_mut(&mut array);
    source.reader.read_exact(bytes)?;
    samples::convert_byte_order(bytes, dtype, stored.endianness() == Endianness::Big);
    if (kind, size) == ('f', 2) {
        array = samples::widened_halves(array);
    }
    Ok(Image::new(samples::rearranged(array, &order, &[]), Channels::Unstated))
}

pub fn write(sink: &mut Sink, image: &Image) -> Result<(), Problem> {
    let dtype = image.samples.dtype();
    let byte_order = Endianness::of_machine().to_str();
    let stored: TypeStr = format!("{byte_order}{}{}", samples::kind_of(dtype), dtype.size())
        .parse()
        .map_err(Problem::unencodable)?;
    let shape: Vec<_> = image.samples.shape().iter().map(|&side| side as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(stored))
        .shape(&shape)
        .writer(&mut *sink)
        .write_header_only()?;
    Ok(sink.write_all(&samples::bytes(&image.samples))?)
}

/// Keeps from `npyz` the headers that would cost it dearly: its parser takes exponential time on
/// nested brackets, and it multiplies the sides unchecked. A plain array's has one dict and one tuple.
fn check_header_is_plain(start: &[u8]) -> Result<(), Problem> {
    let (length, text) = match start.get(MAGIC_AND_VERSION_BYTES - 2..) {
        Some([1, _, a, b, text @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), text),
        Some([_, _, a, b, c, d, text @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), text),
        _ => return Err(Problem::Truncated),
    };
    let text = text.get(..length as usize).ok_or(Problem::Truncated)?;
    if text.iter().filter(|byte| b"{([".contains(byte)).count() > 2 {
        return Err(not_numbers());
    }
    String::from_utf8_lossy(text)
        .split(|c: char| !c.is_ascii_digit())
        .filter(|digits| !digits.is_empty())
        .try_fold(1_u64, |product, digits| product.checked_mul(digits.parse::<u64>().ok()?.max(1)))
        .map(drop)
        .ok_or_else(|| Problem::undecodable("the shape in its header overflows"))
}

fn not_numbers() -> Problem {
    Problem::undecodable("only arrays of booleans, integers and floats up to 64 bits are read")
}
