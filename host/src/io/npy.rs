//! NumPy's `.npy`. `npyz` handles the header; the samples are one block after it.

use npyz::{Endianness, NpyHeader, Order, TypeStr, WriterBuilder};

use super::input::Contents;
use super::stored::MOST_AXES;
use super::{Channels, Image, Picture, Problem, stored};
use crate::DType;
use crate::array::Spec;

const MAGIC_BYTES: usize = 6;
/// NumPy's own limit.
const LONGEST_HEADER: usize = 10_000;

pub fn read(contents: Contents<'_>) -> Result<Picture<'_>, Problem> {
    check_header_is_plain(&contents)?;
    let mut rest = &contents[..];
    let header = NpyHeader::from_reader(&mut rest)?;
    let npyz::DType::Plain(element) = header.dtype() else { return Err(not_numbers()) };
    let kind = match element.type_char() {
        npyz::TypeChar::Uint | npyz::TypeChar::Bool => 'u',
        npyz::TypeChar::Int => 'i',
        npyz::TypeChar::Float => 'f',
        _ => return Err(not_numbers()),
    };
    let dtype = element.num_bytes().and_then(|size| DType::from_kind_and_size(kind, size));
    let dtype = dtype.ok_or_else(not_numbers)?;

    let mut shape: Vec<_> = header.shape().iter().map(|&side| side as usize).collect();
    if shape.len() > MOST_AXES {
        return Err(Problem::undecodable(format_args!("it has over {MOST_AXES} axes")));
    }
    let mut order: Vec<_> = (0..shape.len()).collect();
    if header.order() == Order::Fortran {
        shape.reverse();
        order.reverse();
    }
    let (start, big_endian) =
        (contents.len() - rest.len(), element.endianness() == Endianness::Big);
    let samples = stored::block(contents, start, &Spec { dtype, shape }, big_endian)?;
    let samples = samples.converted(stored::widened(dtype))?.permuted(&order);
    Ok(Image::bare(samples, Channels::Unstated))
}

/// What comes before the samples of a row-major array.
pub fn header(dtype: DType, shape: &[usize]) -> Result<Vec<u8>, Problem> {
    let byte_order = Endianness::of_machine().to_str();
    let element: TypeStr = format!("{byte_order}{}{}", dtype.kind(), dtype.size())
        .parse()
        .map_err(Problem::unencodable)?;
    let shape: Vec<_> = shape.iter().map(|&side| side as u64).collect();
    let mut header = Vec::new();
    npyz::WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(element))
        .shape(&shape)
        .writer(&mut header)
        .write_header_only()?;
    Ok(header)
}

/// Keeps from `npyz` the headers that would cost it dearly: its parser takes exponential time on
/// nested brackets, and it multiplies the sides unchecked. A plain array's has one dict and one tuple.
fn check_header_is_plain(file: &[u8]) -> Result<(), Problem> {
    let (length, text) = match file.get(MAGIC_BYTES..) {
        Some([1, _, a, b, text @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), text),
        Some([_, _, a, b, c, d, text @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), text),
        _ => return Err(Problem::Truncated),
    };
    let text = text.get(..length as usize).ok_or(Problem::Truncated)?;
    if text.len() > LONGEST_HEADER || text.iter().filter(|byte| b"{([".contains(byte)).count() > 2 {
        return Err(not_numbers());
    }
    String::from_utf8_lossy(text)
        .split(|c: char| !c.is_ascii_digit())
        .filter(|digits| !digits.is_empty())
        .try_fold(1_i64, |product, digits| product.checked_mul(digits.parse::<i64>().ok()?.max(1)))
        .map(drop)
        .ok_or_else(|| Problem::undecodable("the shape in its header overflows"))
}

fn not_numbers() -> Problem {
    Problem::undecodable("only arrays of booleans, integers and floats up to 64 bits are read")
}
