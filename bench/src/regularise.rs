//! Iterative denoisers: total variation and diffusion.

use crate::harness::Bench;

pub fn run(_bench: &mut Bench) -> anyhow::Result<()> {
    Ok(())
}
