//! `cargo xtask run demos`.

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match oxel_demos::run(&oxel_demos::Options::parse(), &mut std::io::stdout()) {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
