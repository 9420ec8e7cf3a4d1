//! The Python package in the checkout, and the virtual environment that its tools run in.

use crate::cargo::{self, root, run};
use anyhow::Result;
use std::{
    env,
    ffi::OsString,
    fs, iter,
    path::PathBuf,
    process::{Command, Stdio},
};

const INTERPRETER: &str = if cfg!(windows) { "python" } else { "python3" };

/// Whether there is a Python that oxel supports, and that can make a virtual environment.
pub fn is_available() -> bool {
    let check = "import ensurepip, sys; sys.exit(sys.version_info < (3, 10))";
    Command::new(INTERPRETER)
        .args(["-c", check])
        .stderr(Stdio::null())
        .status()
        .is_ok_and(|status| status.success())
}

/// Installs `requirements`, as pip takes them, in target/venv. Gives its interpreter, set to run
/// from the root.
pub fn with_packages(requirements: &[&str]) -> Result<Command> {
    let venv = root().join("target/venv");
    let interpreter = venv.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    if !interpreter.exists() {
        run(Command::new(INTERPRETER).args(["-m", "venv", "--clear"]).arg(&venv))?;
    }
    let python = || {
        let mut command = Command::new(&interpreter);
        command.current_dir(root());
        command
    };
    run(python()
        .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"])
        .args(requirements))?;
    Ok(python())
}

/// Builds the native module into the package, and gives the folder to put on `PYTHONPATH`.
pub fn build_in_place() -> Result<PathBuf> {
    let library = cargo::release("oxel_native", &["--lib"])?;
    let folder = root().join("python");
    fs::copy(
        library,
        folder.join("oxel").join(if cfg!(windows) { "_native.pyd" } else { "_native.abi3.so" }),
    )?;
    Ok(folder)
}

/// Runs the Python side of the benchmark in the user's own environment, where CuPy and PyTorch are.
pub fn rivals(arguments: &[OsString]) -> Result<()> {
    let programs = cargo::program("oxel")?.with_file_name("");
    let others = env::var_os("PATH").unwrap_or_default();
    run(Command::new(INTERPRETER)
        .arg(root().join("bench/rivals"))
        .args(arguments)
        .env("PATH", env::join_paths(iter::once(programs).chain(env::split_paths(&others)))?)
        .env("PYTHONPATH", build_in_place()?))
}

/// Writes the page of measured figures.
pub fn report(records: &[PathBuf]) -> Result<()> {
    let records = records.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
    run(with_packages(&["jinja2", "matplotlib"])?.arg("bench/report").args(records))
}
