//! Sorting and top-k.

use crate::harness::Bench;

pub fn run(_bench: &mut Bench) -> anyhow::Result<()> {
    Ok(())
}
