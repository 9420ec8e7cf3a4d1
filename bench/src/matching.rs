//! Template matching by normalised cross-correlation.

use crate::harness::Bench;

pub fn run(_bench: &mut Bench) -> anyhow::Result<()> {
    Ok(())
}
