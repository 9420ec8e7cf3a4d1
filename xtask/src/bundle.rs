//! `cargo xtask bundle`: everything that runs on a GPU, for a machine without Rust.

use crate::{
    cargo::{self, root},
    python, test,
};
use anyhow::Result;
use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

pub fn bundle() -> Result<()> {
    let bundle = empty_folder("target/bundle")?;
    fs::copy(test::rust_tests()?, bundle.join("oxel-tests"))?;
    for program in ["oxel", "oxel-bench", "oxel-demos"] {
        fs::copy(cargo::program(program)?, bundle.join(program))?;
    }
    python::build_in_place()?;
    for folder in ["tests/golden", "python/examples", "python/oxel", "python/tests", "bench/rivals"]
    {
        copy_folder(&root().join(folder), &bundle.join(folder))?;
    }
    fs::copy(root().join("xtask/run-bundle.sh"), bundle.join("run"))?;
    println!("Copy {} to a GPU machine, and start its `run`.", bundle.display());
    Ok(())
}

/// Makes the folder `relative` under the root, or empties it.
pub fn empty_folder(relative: &str) -> Result<PathBuf> {
    let folder = root().join(relative);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Copies a folder, without what tools have built in it.
pub fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let is_built = |name: &OsStr| name == "__pycache__" || name == "target";
    for entry in WalkDir::new(from).into_iter().filter_entry(|entry| !is_built(entry.file_name())) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
