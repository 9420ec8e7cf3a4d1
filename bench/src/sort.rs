//! Sorting and top-k.

use crate::harness::{Bench, Resident, Workload};
use anyhow::{Result, ensure};
use ndarray::Array1;
use oxel::{
    AnyArray, Device, Operation,
    array::{Allocate, Source, Spec, Target},
    noise::AddNoise,
    sort::{Argsort, Sort, SortPairs, TopK},
};
use rand::{
    Rng, SeedableRng,
    distr::{Distribution, StandardUniform},
    rngs::SmallRng,
};

const SIZES: [(&str, usize); 4] =
    [("220480", 220_480), ("2^20", 1 << 20), ("2^24", 1 << 24), ("2^28", 1 << 28)];

/// For each size, in milliseconds: the target, and CUB's time.
const SORT: [(f64, f64); 4] = [(0.03, 0.0467), (0.05, 0.0655), (0.38, 0.457), (5.2, 6.396)];
const PAIRS: [(f64, f64); 4] = [(0.038, 0.0586), (0.06, 0.0747), (0.52, 0.594), (7.5, 8.374)];
const TOP_40: [(f64, f64); 4] = [(0.015, 0.0191), (0.018, 0.0279), (0.04, 0.0713), (0.42, 0.737)];

/// CUB's top 10,000, which it leaves unsorted.
const CUB_TOP_10000: [f64; 4] = [0.0265, 0.0363, 0.0795, 0.742];

const PATTERNS: [&str; 5] = ["sorted", "reversed", "constant", "few-valued", "close"];

pub fn run(bench: &mut Bench) -> Result<()> {
    let sizes = if bench.gpu.is_some() { &SIZES[..] } else { &SIZES[..3] };
    for (column, &(size, len)) in sizes.iter().enumerate() {
        let row = |name: &str, bytes_a_key: usize| {
            Workload::new(format!("{name} {size}")).floor_bytes(bytes_a_key * len)
        };
        let against =
            |row: Workload, (target, cub): (f64, f64)| row.target_ms(target).rival_ms("CUB", cub);
        bench.measure(against(row("sort u32", 36), SORT[column]), |bench| {
            time(bench, &Sort::new(), uniform::<u32>(len))
        });
        bench.measure(against(row("sort_pairs f32+u32", 68), PAIRS[column]), |bench| {
            time_pairs(bench, normal(len)?)
        });
        bench.measure(against(row("top_k 40 f32", 4), TOP_40[column]), |bench| {
            time_top_k(bench, 40, normal(len)?)
        });
        let many = row("top_k 10000 f32", 4).rival_ms("CUB, unsorted", CUB_TOP_10000[column]);
        bench.measure(many, |bench| time_top_k(bench, 10_000, normal(len)?));
    }

    for len in [1000, 10_000] {
        bench.measure(Workload::new(format!("argsort f32 {len}")), |bench| {
            time(bench, &Argsort::new(), normal(len)?)
        });
    }

    let (size, len) = SIZES[2];
    let row = |name: &str, bytes_a_key: usize| {
        Workload::new(format!("{name} {size}")).floor_bytes(bytes_a_key * len)
    };
    bench.measure(row("sort u8", 2), |bench| time(bench, &Sort::new(), uniform::<u8>(len)));
    bench.measure(row("sort u16", 4), |bench| time(bench, &Sort::new(), uniform::<u16>(len)));
    for k in [30_000, 1_000_000] {
        let many = row(&format!("top_k {k} f32"), 4);
        bench.measure(many, |bench| time_top_k(bench, k, normal(len)?));
    }
    bench.measure(row("sort f32", 36).rival_ms("CUB", 0.433), |bench| {
        time(bench, &Sort::new(), normal(len)?)
    });
    bench.measure(row("sort u64", 136), |bench| time(bench, &Sort::new(), uniform::<u64>(len)));
    bench
        .measure(row("argsort u16", 24), |bench| time(bench, &Argsort::new(), uniform::<u16>(len)));
    bench.measure(row("argsort f32", 68), |bench| time(bench, &Argsort::new(), normal(len)?));
    bench.measure(row("argsort i64", 200), |bench| {
        time(bench, &Argsort::new(), uniform::<i64>(len))
    });

    for (size, len) in [SIZES[0], SIZES[2]] {
        for pattern in PATTERNS {
            let row = |name: &str| Workload::new(format!("{name} {pattern} {size}"));
            bench.measure(row("sort u32"), |bench| {
                time(bench, &Sort::new(), skewed(pattern, uniform::<u32>(len))?)
            });
            bench.measure(row("top_k 40 f32"), |bench| {
                time_top_k(bench, 40, skewed(pattern, normal(len)?)?)
            });
            bench.measure(row("top_k 10000 f32"), |bench| {
                time_top_k(bench, 10_000, skewed(pattern, normal(len)?)?)
            });
        }
    }
    Ok(())
}

fn uniform<T: oxel::Element>(len: usize) -> AnyArray
where
    StandardUniform: Distribution<T>,
{
    Array1::from_iter(SmallRng::seed_from_u64(0).random_iter::<T>().take(len)).into()
}

fn normal(len: usize) -> Result<AnyArray> {
    Ok(AddNoise::new(1.0).seed(0).run(&Device::cpu(), &Array1::<f32>::zeros(len))?.into())
}

/// Random 32-bit `keys`, put in one of the [`PATTERNS`].
fn skewed(pattern: &str, keys: AnyArray) -> Result<AnyArray> {
    let change: fn(u32) -> u32 = match pattern {
        "constant" => |_| 0x3f12_3456,
        "few-valued" => |bits| 0x3012_3456 + bits % 7 * 0x0123_4567,
        // As floats, all just below 1, like the best scores of a match.
        "close" => |bits| 0x3f7f_0000 | bits & 0xffff,
        _ => {
            return Ok(Sort::new().descending(pattern == "reversed").run(&Device::cpu(), &keys)?);
        }
    };
    Ok(match keys {
        AnyArray::F32(keys) => keys.mapv(|key| f32::from_bits(change(key.to_bits()))).into(),
        keys => keys.into_typed::<u32>()?.mapv(change).into(),
    })
}

fn time(bench: &Bench, operation: &impl Operation, keys: AnyArray) -> Result<f64> {
    let spec = operation.output(&(&keys).into())?;
    time_exact(bench, &[keys], &[spec], |device, input, mut out| {
        operation.run_into(device, input[0].clone(), out.remove(0)).map(drop)
    })
}

fn time_pairs(bench: &Bench, keys: AnyArray) -> Result<f64> {
    let values = AnyArray::from(Array1::from_iter(0..keys.shape()[0] as u32));
    let specs = SortPairs::new().outputs(&(&keys).into(), &(&values).into())?;
    time_exact(bench, &[keys, values], &specs, |device, input, out| {
        SortPairs::new().run_into(device, input[0].clone(), input[1].clone(), out)
    })
}

fn time_top_k(bench: &Bench, k: usize, keys: AnyArray) -> Result<f64> {
    let specs = TopK::new(k).outputs(&(&keys).into())?;
    time_exact(bench, &[keys], &specs, |device, input, out| {
        TopK::new(k).run_into(device, input[0].clone(), out)
    })
}

/// Times `call`, and checks that its outputs equal the CPU back end's.
fn time_exact(
    bench: &Bench,
    inputs: &[AnyArray],
    specs: &[Spec],
    call: impl Fn(&Device, &[Source], Vec<Target>) -> oxel::Result<()>,
) -> Result<f64> {
    let placed = inputs.iter().map(|input| bench.place(input)).collect::<Result<Vec<_>>>()?;
    let sources: Vec<_> = placed.iter().map(Resident::source).collect();
    let mut out = specs.iter().map(|spec| bench.allocate(spec)).collect::<Result<Vec<_>>>()?;
    let ms = bench
        .time(|| call(&bench.device, &sources, out.iter_mut().map(Resident::target).collect()))?;

    let sources: Vec<_> = inputs.iter().map(Source::from).collect();
    let mut expected = specs
        .iter()
        .map(|spec| AnyArray::allocate(&sources[0], spec))
        .collect::<Result<Vec<_>, _>>()?;
    call(&Device::cpu(), &sources, expected.iter_mut().map(Target::from).collect())?;
    for (index, (out, expected)) in out.iter().zip(&expected).enumerate() {
        ensure!(out.to_host()? == *expected, "output {index} differs from the CPU's");
    }
    Ok(ms)
}
