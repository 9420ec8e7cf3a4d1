//! The order, by the standard library's stable sort and the types' own comparisons.

use crate::support::compare::to_f64;
use anyhow::{Result, bail, ensure};
use oxel::{AnyArray, with_array};

/// The indices that sort `keys`.
pub fn argsort(keys: &AnyArray, descending: bool) -> Vec<usize> {
    match keys.dtype().is_float() {
        true => argsort_values(to_f64(keys).into_iter().collect(), descending),
        false => {
            with_array!(keys, keys => argsort_values(keys.iter().map(|&key| key as i128).collect(), descending))
        }
    }
}

fn argsort_values<T: PartialOrd>(keys: Vec<T>, descending: bool) -> Vec<usize> {
    let is_nan = |key: &T| key.partial_cmp(key).is_none();
    let mut indexed: Vec<_> = keys.into_iter().enumerate().collect();
    indexed.sort_by(|(_, a), (_, b)| match a.partial_cmp(b) {
        Some(ordering) if descending => ordering.reverse(),
        Some(ordering) => ordering,
        None => is_nan(a).cmp(&is_nan(b)),
    });
    indexed.into_iter().map(|(index, _)| index).collect()
}

/// The bits of each element.
pub fn bits(array: &AnyArray) -> Vec<u64> {
    let widen = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    with_array!(array, array => array.iter().map(|element| widen(&element.to_le_bytes())).collect())
}

/// Fails unless `got` is the elements of `from` at `indices`, bit for bit.
pub fn require_taken(got: &AnyArray, from: &AnyArray, indices: &[usize]) -> Result<()> {
    ensure!(got.dtype() == from.dtype(), "the type is {}, not {}", got.dtype(), from.dtype());
    let from = bits(from);
    require_bits(got, indices.iter().map(|&index| from[index]).collect())
}

/// Fails unless `got` is `indices` as `i64`.
pub fn require_indices(got: &AnyArray, indices: &[usize]) -> Result<()> {
    ensure!(matches!(got, AnyArray::I64(_)), "the indices are {}", got.dtype());
    require_bits(got, indices.iter().map(|&index| index as u64).collect())
}

fn require_bits(got: &AnyArray, expected: Vec<u64>) -> Result<()> {
    ensure!(
        got.shape() == [expected.len()],
        "the shape is {:?}, not [{}]",
        got.shape(),
        expected.len()
    );
    match bits(got)
        .into_iter()
        .zip(expected)
        .enumerate()
        .find(|(_, (got, expected))| got != expected)
    {
        Some((at, (got, expected))) => bail!("element {at} is {got:#x}, not {expected:#x}"),
        None => Ok(()),
    }
}
