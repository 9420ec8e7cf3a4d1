//! Spatial-frequency bands.

use crate::harness::Bench;

pub fn run(_bench: &mut Bench) -> anyhow::Result<()> {
    Ok(())
}
