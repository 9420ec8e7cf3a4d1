//! Resizing, downsampling, affine warps and alignment.

use crate::harness::Bench;

pub fn run(_bench: &mut Bench) -> anyhow::Result<()> {
    Ok(())
}
