//! Comparisons that say where they fail, and that NaN cannot slip through.

use anyhow::{Result, bail, ensure};
use ndarray::{ArrayD, Dimension};
use oxel::{AnyArray, with_array};
use std::fmt::Debug;

/// Any array as `f64`.
#[allow(clippy::unnecessary_cast)]
pub fn to_f64(array: &(impl Clone + Into<AnyArray>)) -> ArrayD<f64> {
    with_array!(array.clone().into(), array => array.mapv(|value| value as f64))
}

/// Fails unless the shapes agree and every value is within `tolerance`. NaN must meet NaN.
pub fn require_close(
    got: &(impl Clone + Into<AnyArray>),
    expected: &(impl Clone + Into<AnyArray>),
    tolerance: f64,
) -> Result<()> {
    require_close_f64(&to_f64(got), &to_f64(expected), tolerance)
}

fn require_close_f64(got: &ArrayD<f64>, expected: &ArrayD<f64>, tolerance: f64) -> Result<()> {
    ensure!(
        got.shape() == expected.shape(),
        "the shape is {:?}, not {:?}",
        got.shape(),
        expected.shape()
    );
    let agree = |a: f64, b: f64| a == b || (a - b).abs() <= tolerance || (a.is_nan() && b.is_nan());
    let wrong = got.iter().zip(expected).filter(|&(&a, &b)| !agree(a, b)).count();
    if wrong > 0
        && let Some(((at, a), b)) =
            got.indexed_iter().zip(expected).find(|((_, a), b)| !agree(**a, **b))
    {
        bail!(
            "{wrong} of {} values are off by over {tolerance}; at {:?} {a} is not {b}",
            got.len(),
            at.slice()
        );
    }
    Ok(())
}

/// Fails unless `result` is an error whose message has all of `words`.
pub fn require_error<T: Debug>(result: oxel::Result<T>, words: &[&str]) -> Result<()> {
    let Err(error) = result else { bail!("expected an error about {words:?}, but got {result:?}") };
    ensure!(
        words.iter().all(|word| error.to_string().contains(word)),
        "{words:?} are not all in: {error}"
    );
    Ok(())
}
