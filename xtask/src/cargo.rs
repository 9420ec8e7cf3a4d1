//! Running cargo and other programs.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// The checkout's root.
pub fn root() -> PathBuf {
    let xtask = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&xtask).ancestors().nth(1).expect("xtask lies in the workspace").to_owned()
}

/// A cargo subcommand on this workspace, run from the user's own folder.
pub fn cargo(subcommand: &str) -> Command {
    cargo_in(&root(), subcommand)
}

/// The same on the workspace in `folder`.
pub fn cargo_in(folder: &Path, subcommand: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.arg(subcommand).arg("--manifest-path").arg(folder.join("Cargo.toml"));
    // Cargo sets these for xtask itself. Build scripts that watch them would rerun.
    for (name, _) in env::vars_os().filter(|(name, _)| {
        ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
    }) {
        command.env_remove(name);
    }
    command
}

/// Runs `command`, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("could not start {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// Runs `command`, and gives what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("could not start {program}"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Selecting the same packages every time gives their dependencies the same features, so the
/// library is compiled once for all of them.
pub const RELEASE: [&str; 6] = [
    "--release",
    "--package=oxel",
    "--package=oxel-bench",
    "--package=oxel-demos",
    "--package=oxel-python",
    "--package=oxel-tests",
];

/// Builds the target `name` for release, of those that `selector` picks, and gives its file.
pub fn release(name: &str, selector: &[&str]) -> Result<PathBuf> {
    build(name, &[&RELEASE, selector].concat())
}

/// Builds the program `name` for release, and gives its path.
pub fn program(name: &str) -> Result<PathBuf> {
    release(name, &["--bin", name])
}

/// Builds with these arguments, and gives the program or shared library of the target `name`.
fn build(name: &str, arguments: &[&str]) -> Result<PathBuf> {
    let messages =
        output(cargo("build").arg("--message-format=json-render-diagnostics").args(arguments))?;
    let messages = messages.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    let file = messages.iter().rev().filter(|message| message["target"]["name"] == name).find_map(
        |message| {
            let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
            message["executable"]
                .as_str()
                .or_else(|| files.find(|file| file.ends_with(env::consts::DLL_SUFFIX)))
        },
    );
    file.map(PathBuf::from).with_context(|| format!("cargo built nothing called {name}"))
}

/// Builds the emulator, and gives the path of its shared library.
pub fn emulator() -> Result<PathBuf> {
    build("cuda_emulator", &["--profile=emulator", "--package=cuda_emulator"])
}
