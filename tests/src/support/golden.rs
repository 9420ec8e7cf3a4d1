//! Other libraries' answers, kept in `golden/`.

use super::compare::{require_close, to_f64};
use anyhow::{Context, Result, bail, ensure};
use ndarray::ArrayD;
use oxel::{AnyArray, Axes, ChannelAxis, Element};
use serde_json::Value;
use std::{fs, path::PathBuf};

/// One entry of a `cases.json`.
pub struct Case {
    pub op: String,
    pub inputs: Vec<AnyArray>,
    /// The keyword arguments of the Python function. A missing one reads as null.
    pub params: Value,
}

impl Case {
    pub fn number(&self, name: &str) -> Option<f64> {
        self.params[name].as_f64()
    }

    /// The case's `channel_axis` and `batch`.
    pub fn axes(&self) -> Axes {
        let channel_axis = self.params["channel_axis"]
            .as_i64()
            .map_or(ChannelAxis::None, |axis| ChannelAxis::At(axis as isize));
        Axes { channel_axis, batch: self.params["batch"] == true }
    }
}

/// Runs every case in `golden/<folder>` whose operation is among `ops`, and checks its result.
pub fn check(folder: &str, ops: &[&str], run: impl Fn(&Case) -> Result<AnyArray>) -> Result<()> {
    let folder = PathBuf::from("golden").join(folder);
    let read = |name: &Value| load(folder.join(name.as_str().context("a file name")?));
    let entries: Vec<Value> =
        serde_json::from_str(&fs::read_to_string(folder.join("cases.json"))?)?;
    for op in ops {
        ensure!(entries.iter().any(|entry| entry["op"] == *op), "there is no case for {op}");
        for entry in entries.iter().filter(|entry| entry["op"] == *op) {
            let inputs = entry["inputs"]
                .as_array()
                .context("inputs")?
                .iter()
                .map(read)
                .collect::<Result<_>>()?;
            let case = Case { op: op.to_string(), inputs, params: entry["params"].clone() };
            let (expected, tolerance) =
                (read(&entry["expected"])?, entry["tolerance"].as_f64().context("a tolerance")?);
            let compare = if entry["metric"] == "nrms" { require_nrms } else { require_close };
            run(&case)
                .and_then(|got| compare(&got, &expected, tolerance))
                .with_context(|| format!("case {}", entry["name"]))?;
        }
    }
    Ok(())
}

/// Fails unless the root mean square of the error, over that of `expected`, is within `tolerance`.
pub fn require_nrms(got: &AnyArray, expected: &AnyArray, tolerance: f64) -> Result<()> {
    ensure!(
        got.shape() == expected.shape(),
        "the shape is {:?}, not {:?}",
        got.shape(),
        expected.shape()
    );
    let expected = to_f64(expected);
    let nrms = ((to_f64(got) - &expected).pow2().sum() / expected.pow2().sum()).sqrt();
    ensure!(nrms <= tolerance, "the normalised error is {nrms}, over {tolerance}");
    Ok(())
}

/// Reads a row-major .npy file.
pub fn load(path: PathBuf) -> Result<AnyArray> {
    fn typed<T: Element + npyz::Deserialize>(bytes: &[u8]) -> Option<AnyArray> {
        let file = npyz::NpyFile::new(bytes).ok().filter(|file| file.order() == npyz::Order::C)?;
        let shape: Vec<_> = file.shape().iter().map(|&side| side as usize).collect();
        Some(ArrayD::from_shape_vec(shape, file.into_vec::<T>().ok()?).ok()?.into())
    }
    let bytes = fs::read(&path)?;
    for read in [
        typed::<u8>,
        typed::<u16>,
        typed::<u32>,
        typed::<u64>,
        typed::<i16>,
        typed::<i32>,
        typed::<i64>,
        typed::<f32>,
        typed::<f64>,
    ] {
        if let Some(array) = read(&bytes) {
            return Ok(array);
        }
    }
    bail!("could not read {}", path.display())
}
