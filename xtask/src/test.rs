//! `cargo xtask test`.

use crate::cargo::{self, cargo, run};
use anyhow::Result;
use std::{
    ffi::OsString,
    process::{Command, Stdio},
};

pub fn test(filters: &[OsString]) -> Result<()> {
    let tests = cargo::build("oxel-tests", &["--release", "--package=oxel-tests", "--tests"])?;
    let mut probe = Command::new(&tests);
    probe.arg("--list").env("OXEL_TEST_GPU", "real").stdout(Stdio::null()).stderr(Stdio::null());
    let gpu = if probe.status()?.success() {
        println!("Testing on the CPU and on the GPU.");
        vec![("OXEL_TEST_GPU", "real".into())]
    } else {
        println!("There is no GPU: testing on the CPU and on the emulator.");
        vec![
            ("OXEL_TEST_GPU", "any".into()),
            ("OXEL_CUDA_DRIVER", cargo::emulator()?.into_os_string()),
        ]
    };
    let run_tests = |filter: &[OsString]| {
        run(Command::new(&tests)
            .args(filter)
            .envs(gpu.clone())
            .current_dir(cargo::root().join("tests")))
    };
    if !filters.is_empty() {
        return filters.chunks(1).try_for_each(run_tests);
    }
    run_tests(&[])?;
    run(cargo("test").args(["--release", "--package=oxel", "--doc"]))?;
    run(cargo("test").args(["--release", "--package=xtask"]))
}
