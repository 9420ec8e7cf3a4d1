//! The `oxel` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    oxel::command::main(std::env::args_os()).into()
}
