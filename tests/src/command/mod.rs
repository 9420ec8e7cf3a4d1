//! The `oxel` command, run as a process of its own.

mod axes;
mod denoise;
mod files;
mod geometry;
mod search;
mod sfego;
mod usage;
mod values;

use anyhow::{Result, ensure};
use oxel::io::{self, Channels, Existing, Image};
use oxel::{AnyArray, Device};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};
use tempfile::TempDir;

/// Set in a copy of this program that is to act as the command, so the tests need no other file.
const AS_COMMAND: &str = "OXEL_TESTS_AS_COMMAND";

pub fn stand_in() -> Option<ExitCode> {
    env::var_os(AS_COMMAND).map(|_| oxel::command::main(env::args_os()).into())
}

/// An empty folder to run the command in.
struct Desk {
    folder: TempDir,
    device: String,
}

impl Desk {
    fn new(device: &Device) -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir()?, device: device.to_string() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn put(&self, name: &str, samples: impl Into<AnyArray>, channels: Channels) -> Result<()> {
        self.put_image(name, &Image::new(samples, channels))
    }

    fn put_image(&self, name: &str, image: &Image) -> Result<()> {
        fs::create_dir_all(self.path(name).parent().unwrap())?;
        Ok(io::write(self.path(name), image, Existing::Replace)?)
    }

    fn read(&self, name: &str) -> Result<Image> {
        Ok(io::read(self.path(name))?)
    }

    fn names_in(&self, folder: &str) -> Result<Vec<String>> {
        crate::io::names_in(&self.path(folder))
    }

    /// `oxel` with the arguments in `line`, which are split at spaces.
    fn command(&self, line: &str) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["--device", &self.device]).args(line.split(' '));
        command.env(AS_COMMAND, "").current_dir(&self.folder);
        Ok(command)
    }

    /// What a run that must succeed prints.
    fn run(&self, line: &str) -> Result<String> {
        let output = self.command(line)?.output()?;
        let complaint = String::from_utf8(output.stderr)?;
        ensure!(output.status.success() && complaint.is_empty(), "`{line}` says: {complaint}");
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Fails unless the run ends with `status` and a message that has all of `words`.
    fn require_failure(&self, line: &str, status: i32, words: &[&str]) -> Result<()> {
        let output = self.command(line)?.output()?;
        let message = String::from_utf8(output.stderr)?;
        ensure!(output.status.code() == Some(status), "`{line}`: {}, {message}", output.status);
        ensure!(words.iter().all(|word| message.contains(word)), "{words:?} not all in: {message}");
        Ok(())
    }
}
