//! oxel's public API against naive references and golden files, on every device.

#[macro_use]
mod support;

mod command;
mod demos;
mod device;
mod faults;
mod io;
mod large;

mod geometry;
mod matching;
mod nlm;
mod noise;
mod red_eye;
mod regularise;
mod sfego;
mod sort;

fn main() -> std::process::ExitCode {
    command::stand_in().or_else(faults::stand_in).unwrap_or_else(support::runner::run)
}
