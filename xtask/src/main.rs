//! The project's chores: `cargo xtask --help`.

mod bundle;
mod cargo;
mod dist;
mod example;
mod ptx;
mod ptxas;
mod python;
mod test;

use anyhow::Result;
use cargo::run;
use clap::Parser;
use std::{ffi::OsString, path::PathBuf, process::Command};

#[derive(Parser)]
#[command(name = "cargo xtask", about = "The project's chores")]
enum Task {
    /// Runs the demos: `demos` for all of them, or one by name
    #[command(disable_help_flag = true)]
    Run {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Runs every test, on the CPU and on a GPU: the real one if there is one, else the emulator
    Test {
        /// Runs only the Rust tests whose names contain one of these; `python` runs the Python tests
        filters: Vec<OsString>,
    },
    /// Compiles the kernels to the checked-in PTX
    Ptx(ptx::Options),
    /// Runs a command with an emulated GPU as cuda:0
    Emulate {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    /// Tests the crate of docs/writing-kernels.md on its emulator, and the messages for mistakes
    Example,
    /// Times each workload beside its floor and its best rival
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Times the Python package beside the rivals that your `python3` has, in one process
    #[command(disable_help_flag = true)]
    Rivals {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Rewrites docs/performance.md, as far as they cover it, from the files that `bench` and `rivals` made with --record
    Report {
        #[arg(required = true)]
        records: Vec<PathBuf>,
    },
    /// Makes target/bundle, which runs the tests, demos and benchmarks on a machine without Rust
    Bundle,
    /// Builds the wheel, the source distribution and an archive of the command in target/dist
    Dist,
}

fn main() -> Result<()> {
    let run_program = |name, arguments| run(Command::new(cargo::program(name)?).args(arguments));
    let task = Task::parse();
    if let (false, Err(stale)) = (matches!(task, Task::Ptx(_)), ptx::require_fresh(&cargo::root()))
    {
        eprintln!("warning: {stale}");
    }
    match task {
        Task::Run { arguments } => run_program("oxel-demos", arguments),
        Task::Test { filters } => test::test(&filters),
        Task::Ptx(options) => ptx::ptx(&options),
        Task::Emulate { command } => run(Command::new(&command[0])
            .args(&command[1..])
            .env("OXEL_CUDA_DRIVER", cargo::emulator()?)),
        Task::Example => example::example(),
        Task::Bench { arguments } => run_program("oxel-bench", arguments),
        Task::Rivals { arguments } => python::rivals(&arguments),
        Task::Report { records } => python::report(&records),
        Task::Bundle => bundle::bundle(),
        Task::Dist => dist::dist(),
    }
}
