//! `cargo xtask bundle`.

use anyhow::Result;

pub fn bundle() -> Result<()> {
    Ok(())
}
