//! Host data that is larger than the memory that a device may use.

mod pieces;
mod slabs;

use anyhow::{Result, bail};
use oxel::{Device, Error};

fn limited(device: &Device, bytes: usize) -> Device {
    device.clone().with_memory_limit(bytes)
}

/// The limit with which `run` starts, from trying each figure that it refuses with.
fn follow_refusals(run: impl Fn(usize) -> oxel::Result<()>) -> Result<usize> {
    let mut limit = 1;
    loop {
        match run(limit) {
            Err(Error::OutOfMemory { bytes, .. }) if bytes > limit => limit = bytes,
            Ok(()) | Err(Error::Cancelled) if limit > 1 => return Ok(limit),
            other => bail!("within {limit} bytes, got {other:?}"),
        }
    }
}
