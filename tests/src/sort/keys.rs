//! Keys of every type, in the patterns that trouble a radix sort or a selection.

use super::reference::{argsort, bits};
use crate::support::seeded;
use ndarray::Array1;
use oxel::{AnyArray, DType, with_element};
use rand::{Rng, seq::IndexedRandom};

pub const TYPES: [DType; 10] = {
    use DType::*;
    [U8, U16, U32, U64, I8, I16, I32, I64, F32, F64]
};

#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    /// Any bits, so floats have NaNs and subnormals.
    Random,
    Rising,
    Falling,
    Constant,
    /// The ends of the integers' ranges; as floats both zeros, both infinities and several NaNs.
    Extremes,
    /// Two crowds far apart, each of which thins out over many powers of two.
    Clusters,
    /// Only the bytes whose bits are set here vary.
    Bytes(u8),
}

pub const PATTERNS: [Pattern; 9] = {
    use Pattern::*;
    [
        Random,
        Rising,
        Falling,
        Constant,
        Extremes,
        Clusters,
        Bytes(0b0001),
        Bytes(0b1010),
        Bytes(0b1000_1101),
    ]
};

pub fn keys(dtype: DType, len: usize, pattern: Pattern, seed: u64) -> AnyArray {
    let mut generator = seeded(seed);
    let (fixed, sign) = (generator.random::<u64>(), 1 << (8 * dtype.size() - 1));
    let infinity =
        if dtype.size() == 8 { f64::INFINITY.to_bits() } else { f32::INFINITY.to_bits().into() };
    let extremes =
        [0, 1, sign - 1, infinity - 1, infinity, infinity + 1].map(|bits| [bits, bits | sign]);
    let draw = |_| match pattern {
        Pattern::Random | Pattern::Rising | Pattern::Falling => generator.random(),
        Pattern::Constant => fixed,
        Pattern::Extremes => *extremes.as_flattened().choose(&mut generator).expect("not empty"),
        Pattern::Clusters => {
            let near = generator.random_range(0..=sign >> 16) >> generator.random_range(0..16);
            fixed ^ near ^ if generator.random() { sign } else { 0 }
        }
        Pattern::Bytes(set) => {
            let mask = (0..8)
                .filter(|byte| set >> byte & 1 == 1)
                .map(|byte| 0xff << (8 * byte))
                .sum::<u64>();
            fixed ^ generator.random::<u64>() & mask
        }
    };
    let drawn = from_bits(dtype, (0..len).map(draw).collect());
    match pattern {
        Pattern::Rising | Pattern::Falling => {
            let (bits, order) =
                (bits(&drawn), argsort(&drawn, matches!(pattern, Pattern::Falling)));
            from_bits(dtype, order.into_iter().map(|index| bits[index]).collect())
        }
        _ => drawn,
    }
}

fn from_bits(dtype: DType, bits: Vec<u64>) -> AnyArray {
    with_element!(dtype, T => {
        let narrow = |bits: &u64| T::from_le_bytes(*bits.to_le_bytes().first_chunk().expect("at most 8 bytes"));
        Array1::from_iter(bits.iter().map(narrow)).into()
    })
}
