//! Every type, pattern and direction against the reference, on both sides of each change of algorithm.

use super::{
    keys::{PATTERNS, Pattern, TYPES, keys},
    reference::{argsort, require_indices, require_taken},
};
use anyhow::{Context, Result};
use ndarray::Array1;
use oxel::{
    AnyArray,
    DType::{self, *},
    Device, Operation,
    sort::{Argsort, Sort, SortPairs, TopK},
};

tests!(on Cpu, Gpu: sorts_every_type, sorts_short_patterns, sorts_round_the_tiles, sorts_long_keys, sorts_long_narrow_keys, sorts_long_pairs, sorts_long_patterns);
tests!(on Cpu, RealGpu: sorts_clusters);
tests!(on Cpu, Gpu: selects_every_type, selects_from_every_level, selects_many_from_long_keys, selects_past_a_misleading_sample);

/// The most keys that a GPU ranks by comparing them.
pub const SHORT: usize = 1 << 14;

/// What is sorted along with the keys.
#[derive(Clone, Copy, Debug)]
pub enum With {
    Nothing,
    Indices,
    Values(DType),
}

pub fn check_sort(
    device: &Device,
    dtype: DType,
    len: usize,
    pattern: Pattern,
    with: With,
    descending: bool,
) -> Result<()> {
    let input = keys(dtype, len, pattern, len as u64);
    let order = argsort(&input, descending);
    let check = || match with {
        With::Nothing => {
            require_taken(&Sort::new().descending(descending).run(device, &input)?, &input, &order)
        }
        With::Indices => {
            require_indices(&Argsort::new().descending(descending).run(device, &input)?, &order)
        }
        With::Values(dtype) => {
            let values = keys(dtype, len, Pattern::Random, 1);
            let sorted = SortPairs::new().descending(descending).run(device, &input, &values)?;
            require_taken(&sorted.0, &input, &order).and(require_taken(&sorted.1, &values, &order))
        }
    };
    check().with_context(|| {
        format!("{len} {pattern:?} {dtype} with {with:?}, descending {descending}")
    })
}

pub fn check_top_k(
    device: &Device,
    dtype: DType,
    len: usize,
    pattern: Pattern,
    ks: &[usize],
    descending: bool,
) -> Result<()> {
    require_top_k(device, &keys(dtype, len, pattern, len as u64), ks, descending)
        .with_context(|| format!("of {len} {pattern:?} {dtype}, descending {descending}"))
}

fn require_top_k(device: &Device, input: &AnyArray, ks: &[usize], descending: bool) -> Result<()> {
    let (len, order) = (input.shape()[0], argsort(input, descending));
    ks.iter().filter(|&&k| k <= len).try_for_each(|&k| {
        let (found, indices) = TopK::new(k).descending(descending).run(device, input)?;
        require_indices(&indices, &order[..k])
            .and(require_taken(&found, input, &order[..k]))
            .with_context(|| format!("the first {k}"))
    })
}

/// The device's multiprocessors, which set the lengths at which its algorithms change.
fn multiprocessors(device: &Device) -> usize {
    device.gpu().map_or(9, |gpu| gpu.properties().multiprocessors)
}

/// Too many keys for the chip to hold at once, and not a whole number of tiles.
pub fn long(device: &Device) -> usize {
    multiprocessors(device) * 8192 + 777
}

fn sorts_every_type(device: &Device) -> Result<()> {
    for (index, dtype) in TYPES.into_iter().enumerate() {
        for descending in [false, true] {
            let values = With::Values(TYPES[(index + 1 + usize::from(descending)) % TYPES.len()]);
            for with in [With::Nothing, With::Indices, values] {
                check_sort(device, dtype, 700, Pattern::Random, with, descending)?;
                check_sort(device, dtype, 333, Pattern::Extremes, with, descending)?;
            }
        }
        let values = With::Values(TYPES[(index + 3) % TYPES.len()]);
        let with = [With::Nothing, With::Indices, values][index % 3];
        check_sort(device, dtype, SHORT + 1, Pattern::Extremes, with, index % 2 == 0)?;
    }
    Ok(())
}

fn sorts_short_patterns(device: &Device) -> Result<()> {
    for pattern in PATTERNS {
        check_sort(device, F32, 3000, pattern, With::Indices, true)?;
    }
    for len in [127, 128, 1024, 1025, 4097] {
        check_sort(device, I8, len, Pattern::Random, With::Nothing, true)?;
        check_sort(device, I32, len, Pattern::Clusters, With::Nothing, true)?;
        check_sort(device, I8, len, Pattern::Random, With::Indices, true)?;
        check_sort(device, U16, len, Pattern::Random, With::Nothing, true)?;
    }
    check_sort(device, U32, SHORT, Pattern::Random, With::Values(U64), false)?;
    check_sort(device, F64, SHORT, Pattern::Extremes, With::Indices, false)
}

fn sorts_round_the_tiles(device: &Device) -> Result<()> {
    let resident = [2048, 2049, 8192].map(|each| each * multiprocessors(device));
    for len in [0, 1, 2, 31, 32, 33, 255, 256, 257, 2047, 2048, 2049, resident[2] + 1, 3 * 16384]
        .into_iter()
        .chain(resident)
        .chain([SHORT + 1, SHORT + 2049])
    {
        check_sort(device, F32, len, Pattern::Random, With::Values(U32), len % 2 == 1)?;
        check_sort(device, I16, len, Pattern::Random, With::Nothing, len % 2 == 0)?;
    }
    Ok(())
}

fn sorts_long_keys(device: &Device) -> Result<()> {
    let mut types = TYPES.into_iter().enumerate();
    types.try_for_each(|(index, dtype)| {
        check_sort(device, dtype, long(device), Pattern::Random, With::Nothing, index % 2 == 0)
    })
}

/// These are counted. Runs of equal keys may be shorter than a store, or span the whole result.
fn sorts_long_narrow_keys(device: &Device) -> Result<()> {
    let patterns =
        [Pattern::Constant, Pattern::Extremes, Pattern::Bytes(0b01), Pattern::Bytes(0b10)];
    for (index, pattern) in patterns.into_iter().enumerate() {
        for dtype in [I8, U16] {
            let len = long(device) + 6 + index;
            check_sort(device, dtype, len, pattern, With::Nothing, index % 2 == 0)?;
        }
    }
    Ok(())
}

fn sorts_long_pairs(device: &Device) -> Result<()> {
    use With::*;
    let cases = [
        (U8, Indices),
        (I16, Values(F64)),
        (U32, Values(U8)),
        (U16, Values(I16)),
        (F32, Indices),
        (F64, Values(I16)),
        (I64, Values(U64)),
    ];
    cases.into_iter().try_for_each(|(dtype, with)| {
        check_sort(device, dtype, long(device), Pattern::Random, with, true)
    })
}

/// Bytes that do not vary are skipped, which changes the buffers that the other passes use.
fn sorts_long_patterns(device: &Device) -> Result<()> {
    for pattern in PATTERNS {
        check_sort(device, F32, long(device), pattern, With::Indices, false)?;
    }
    for bytes in [0b0010, 0b0101, 0b1110] {
        check_sort(device, U32, long(device), Pattern::Bytes(bytes), With::Values(F32), true)?;
    }
    check_sort(device, F64, long(device), Pattern::Extremes, With::Nothing, true)?;
    check_sort(device, I64, long(device), Pattern::Bytes(0b1001_0100), With::Indices, true)?;
    // Runs of keys agree in their high bytes, and span the tasks of a CPU.
    check_sort(device, U64, 140_000, Pattern::Bytes(0b1000_0001), With::Indices, false)?;
    check_sort(device, U32, 18 * 16384 + 5, Pattern::Bytes(0b0100), With::Nothing, false)
}

/// Keys crowd into a few narrow ranges, far apart, so the CPU's buckets are too large for its cache
/// and share their high digits.
fn sorts_clusters(device: &Device) -> Result<()> {
    check_sort(device, U32, 600_000, Pattern::Clusters, With::Indices, false)?;
    check_sort(device, F64, 600_000, Pattern::Clusters, With::Nothing, true)?;
    check_sort(device, F32, 600_000, Pattern::Extremes, With::Nothing, true)?;
    check_sort(device, I16, 600_000, Pattern::Random, With::Nothing, true)?;
    check_sort(device, I8, 600_000, Pattern::Random, With::Indices, true)?;
    check_top_k(device, I64, 600_000, Pattern::Clusters, &[300_001], true)
}

fn selects_every_type(device: &Device) -> Result<()> {
    for dtype in TYPES {
        for descending in [false, true] {
            let len = if descending { SHORT + 1 } else { 2000 };
            check_top_k(device, dtype, len, Pattern::Random, &[40, 129], descending)?;
            check_top_k(device, dtype, 130, Pattern::Extremes, &[128, 130], descending)?;
        }
    }
    Ok(())
}

fn selects_from_every_level(device: &Device) -> Result<()> {
    for len in [0, 1, 2, 63, 64, 65, 128, 129, 8192, 8193] {
        check_top_k(device, F32, len, Pattern::Random, &[0, 1, 40, 128, len], true)?;
    }
    for pattern in PATTERNS {
        check_top_k(device, F32, 5000, pattern, &[1, 128, 1000], true)?;
        check_top_k(device, I64, 20_001, pattern, &[40, 128, 624, 625], false)?;
    }
    for (dtype, pattern) in
        [(F32, Pattern::Random), (U8, Pattern::Random), (F32, Pattern::Extremes)]
    {
        check_top_k(device, dtype, SHORT + 9, pattern, &[SHORT - 1, SHORT + 1, SHORT + 9], true)?;
    }
    check_top_k(device, U32, 64 * 8192, Pattern::Rising, &[40], true)?;
    check_top_k(device, F32, 64 * 8192 + 1, Pattern::Random, &[40, 128], true)
}

/// Ties may straddle the first limit, and with a large `k` more keys pass it than a warp can hold.
fn selects_many_from_long_keys(device: &Device) -> Result<()> {
    let len = multiprocessors(device) * 32_768 + 33;
    for (dtype, pattern) in [
        (F32, Pattern::Rising),
        (U8, Pattern::Random),
        (F64, Pattern::Extremes),
        (I32, Pattern::Constant),
        (U16, Pattern::Extremes),
    ] {
        check_top_k(device, dtype, len, pattern, &[129, len / 5], true)?;
    }
    check_top_k(device, I32, len, Pattern::Random, &[200, long(device)], false)
}

/// The best keys lie just where a GPU samples: at a multiple of the golden ratio in each of 512 strata.
fn selects_past_a_misleading_sample(device: &Device) -> Result<()> {
    let len = 2 * SHORT;
    let mut input = Array1::from_shape_fn(len, |index| (index * 7919 % 10_007) as u32);
    for stratum in 0..512 {
        let fraction = (f64::from(stratum) * (5_f64.sqrt() - 1.0) / 2.0).fract();
        input[((f64::from(stratum) + fraction) * len as f64 / 512.0) as usize] = u32::MAX - stratum;
    }
    require_top_k(device, &input.into(), &[300, 1000], true)
}
