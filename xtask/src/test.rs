//! `cargo xtask test`.

use crate::{
    cargo::{self, cargo, run},
    python,
};
use anyhow::Result;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

type Environment = Vec<(&'static str, OsString)>;

pub fn test(filters: &[OsString]) -> Result<()> {
    let tests = rust_tests()?;
    let gpu = choose_gpu(&tests)?;
    let run_rust = |filter: &[OsString]| {
        run(Command::new(&tests)
            .args(filter)
            .envs(gpu.clone())
            .current_dir(cargo::root().join("tests")))
    };
    if !filters.is_empty() {
        return filters.chunks(1).try_for_each(|filter| {
            if filter == ["python"] { run_python(&gpu) } else { run_rust(filter) }
        });
    }
    run(cargo("test").args(["--release", "--package=xtask"]))?;
    run_rust(&[])?;
    run(cargo("test").args(cargo::RELEASE).arg("--doc"))?;
    run_python(&gpu)
}

pub fn rust_tests() -> Result<PathBuf> {
    cargo::release("oxel-tests", &["--test", "oxel-tests"])
}

/// The settings that make the tests insist on the real GPU, or else on the emulator.
fn choose_gpu(tests: &Path) -> Result<Environment> {
    let mut probe = Command::new(tests);
    probe.arg("--list").env("OXEL_TEST_GPU", "real").stdout(Stdio::null()).stderr(Stdio::null());
    if probe.status()?.success() {
        println!("Testing on the CPU and on the GPU.");
        Ok(vec![("OXEL_TEST_GPU", "real".into())])
    } else {
        println!("There is no usable GPU: testing on the CPU and on the emulator.");
        Ok(vec![("OXEL_TEST_GPU", "any".into()), ("OXEL_CUDA_DRIVER", cargo::emulator()?.into())])
    }
}

fn run_python(gpu: &Environment) -> Result<()> {
    if !python::is_available() {
        println!("SKIPPED: the Python tests need Python 3.10 or later, with its venv module.");
        return Ok(());
    }
    let mut python = python::with_packages(&["--requirement", "python/requirements-test.txt"])?;
    run(python
        .args(["-m", "pytest", "--quiet"])
        .env("PYTHONPATH", python::build_in_place()?)
        // For the manual's Rust examples.
        .env("OXEL_RLIB", cargo::release("oxel_native", &["--lib"])?.with_file_name("liboxel.rlib"))
        .envs(gpu.clone()))
}
