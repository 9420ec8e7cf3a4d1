//! What can go wrong, and the checks that many operations share.

use crate::device::CudaError;
use std::{fmt::Debug, str::FromStr};

/// The result of any call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument has a value, shape or type that the operation does not take.
    #[error("`{name}` is {value}, but must be {expected}")]
    Argument {
        /// The argument.
        name: &'static str,
        /// What was given.
        value: String,
        /// What would do.
        expected: String,
    },
    /// An array holds NaN or infinite values where they have no meaning. The work is done in `f32`,
    /// so an `f64` beyond its range counts.
    #[error("`{name}` has {count} NaN or infinite value(s) as f32, the first at {first:?}")]
    NotFinite {
        /// The argument.
        name: &'static str,
        /// How many there are.
        count: usize,
        /// The index of the first.
        first: Vec<usize>,
    },
    /// An allocation failed.
    #[error(
        "out of memory on {place}: the call needs at least {bytes} bytes (a lower bound){}",
        beside(*limit)
    )]
    OutOfMemory {
        /// What the call had found that it needs when it stopped. Its later steps may need more.
        bytes: usize,
        /// `"the host"`, or a GPU's name such as `"cuda:0"`.
        place: String,
        /// The device's memory limit, if that is what refused.
        limit: Option<usize>,
    },
    /// Work too large for the host's memory could not make its scratch file.
    #[error(
        "could not make a scratch file of {bytes} bytes in {}: {cause}; \
         set OXEL_SCRATCH to a folder on a disk with room",
        folder.display()
    )]
    Scratch {
        /// Where it was to lie.
        folder: std::path::PathBuf,
        /// Its size.
        bytes: usize,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The GPU or its driver failed, or is missing.
    #[error(transparent)]
    Cuda(#[from] CudaError),
    /// The callback of [`Device::with_progress`](crate::Device::with_progress) asked to stop.
    #[error("cancelled")]
    Cancelled,
}

fn beside(limit: Option<usize>) -> String {
    limit.map_or_else(String::new, |limit| format!(", but the memory limit is {limit}"))
}

impl Error {
    /// Says that the argument `name` is `value`, but must be `expected`.
    pub fn argument(name: &'static str, value: impl ToString, expected: impl ToString) -> Self {
        Self::Argument { name, value: value.to_string(), expected: expected.to_string() }
    }

    /// Says that the array `name` has `shape`, but must be `expected`.
    pub fn shape(name: &'static str, shape: &[usize], expected: impl ToString) -> Self {
        Self::argument(name, format!("of shape {shape:?}"), expected)
    }
}

/// Fails unless `holds`, saying that `name` is `value` but must be `expected`.
pub(crate) fn require(
    holds: bool,
    name: &'static str,
    value: impl Debug,
    expected: &str,
) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::argument(name, format!("{value:?}"), expected)) }
}

/// Fails unless `value` is finite and at least 0.
pub(crate) fn require_nonnegative(name: &'static str, value: f32) -> Result<()> {
    require(value.is_finite() && value >= 0.0, name, value, "finite and at least 0")
}

/// Fails unless `value`, if there is one, is finite and above 0.
pub(crate) fn require_positive(name: &'static str, value: impl Into<Option<f32>>) -> Result<()> {
    let check =
        |value: f32| require(value.is_finite() && value > 0.0, name, value, "finite and above 0");
    value.into().map_or(Ok(()), check)
}

/// Reads one of the names of an enum such as a filter. The error lists them all.
pub fn parse_name<E: FromStr + strum::VariantNames>(name: &'static str, text: &str) -> Result<E> {
    let unknown =
        |_| Error::argument(name, format!("{text:?}"), format!("one of {:?}", E::VARIANTS));
    text.parse().map_err(unknown)
}
