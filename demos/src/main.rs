//! `cargo xtask run demos`.

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    // The page is still wanted when the reader of these lines has gone, as `head` does.
    let log = |line: &str| drop(writeln!(std::io::stdout(), "{line}"));
    match oxel_demos::run(&oxel_demos::Options::parse(), &log) {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
