//! `cargo xtask dist`: what a release is made of.

use crate::{
    bundle::empty_folder,
    cargo::{self, root, run},
    python,
};
use anyhow::Result;
use std::{env::consts, process::Command};

pub fn dist() -> Result<()> {
    let dist = empty_folder("target/dist")?;
    for task in [&["build", "--release"][..], &["sdist"]] {
        run(python::with_packages(&["maturin"])?
            .args(["-m", "maturin"])
            .args(task)
            .arg("--out")
            .arg(&dist))?;
    }
    let command = cargo::program("oxel")?;
    let archive =
        format!("oxel-{}-{}-{}.tar.gz", env!("CARGO_PKG_VERSION"), consts::ARCH, consts::OS);
    let mut tar = Command::new("tar");
    tar.arg("-czf").arg(dist.join(archive));
    tar.arg("-C").arg(command.with_file_name("")).arg(format!("oxel{}", consts::EXE_SUFFIX));
    run(tar.arg("-C").arg(root()).args(["README.md", "LICENSE-APACHE", "LICENSE-MIT"]))?;
    println!("The release is in {}.", dist.display());
    Ok(())
}
