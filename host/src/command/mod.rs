//! The `oxel` command. It is a library function so that the Python package can install it too.

mod budget;
mod completions;
mod denoise;
mod devices;
mod files;
mod found;
mod matching;
mod names;
mod noise;
mod picture;
mod plan;
mod red_eye;
mod resize;
mod scales;
mod session;
mod sfego;
mod signals;
mod sort;
mod stack;
mod task;
mod warp;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::session::Session;
use crate::io::Format;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const BAD_USAGE: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  oxel denoise scan.tif clean.tif --method fgp-tv --weight 0.08
  oxel sfego photo.png bands/
  oxel match scene.png part.png
  oxel red-eye in.jpg out.jpg
  oxel resize photos/ small/ --width 800
  oxel warp in.png out.png --rotate 30
  oxel devices";

/// Denoises, decomposes, matches, sorts and warps images and volumes, on the GPU or the CPU.
#[derive(Parser)]
#[command(name = "oxel", bin_name = "oxel", version, max_term_width = 100)]
#[command(after_help = format!(
    "{EXAMPLES}\n\nFiles are {}. `oxel COMMAND --help` says more.",
    Format::all_names()
))]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Where to run: auto, cpu or cuda:N. auto takes the GPU when that is faster
    #[arg(long, global = true, default_value = "auto", help_heading = "Device")]
    device: String,
    /// The most memory to work in, such as 512M or 4G. Larger work goes in pieces where it can
    #[arg(long, global = true, value_name = "SIZE", value_parser = size, help_heading = "Device")]
    memory_limit: Option<usize>,
}

fn size(text: &str) -> Result<usize, parse_size::Error> {
    parse_size::Config::new().with_binary().parse_size(text).map(|bytes| bytes as usize)
}

#[derive(Subcommand)]
enum Command {
    Denoise(denoise::Denoise),
    Sfego(sfego::Sfego),
    Match(matching::Match),
    RedEye(red_eye::RedEye),
    Sort(sort::Sort),
    Resize(resize::Resize),
    Downsample(resize::Downsample),
    Warp(warp::Warp),
    Align(warp::Align),
    Noise(noise::Noise),
    Devices(devices::Devices),
    Completions(completions::Completions),
}

/// Runs the command, and gives its exit status.
///
/// `args` starts with the program's name. From here on, Ctrl-C or a request to terminate removes
/// any half-written file and ends the process, unless that signal is ignored already.
pub fn main(args: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    signals::install();
    let arguments = match parse(args.into_iter().map(Into::into).collect()) {
        Ok(arguments) => arguments,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() { BAD_USAGE } else { SUCCESS };
        }
    };
    execute(arguments).inspect_err(session::report).map_or(FAILURE, |()| SUCCESS)
}

fn parse(args: Vec<OsString>) -> Result<Arguments, clap::Error> {
    Arguments::from_arg_matches(&grammar().try_get_matches_from(args)?)
}

fn grammar() -> clap::Command {
    Arguments::command().mut_subcommands(|subcommand| {
        // So that `--weight -1` reaches the check that says what a weight must be.
        let subcommand = subcommand.mut_args(|arg| {
            let takes_values = arg.get_action().takes_values();
            arg.allow_negative_numbers(takes_values)
        });
        if !subcommand.get_arguments().any(|arg| arg.get_id() == "paths") {
            return subcommand;
        }
        let usage = format!("oxel {} [OPTIONS] <INPUT>... <OUTPUT>", subcommand.get_name());
        subcommand.override_usage(usage)
    })
}

fn execute(arguments: Arguments) -> anyhow::Result<()> {
    let session = Session::new(arguments.device.parse()?, arguments.memory_limit);
    match arguments.command {
        Command::Denoise(command) => command.run(session),
        Command::Sfego(command) => command.run(session),
        Command::Match(command) => command.run(session),
        Command::RedEye(command) => command.run(session),
        Command::Sort(command) => command.run(session),
        Command::Resize(command) => command.run(session),
        Command::Downsample(command) => command.run(session),
        Command::Warp(command) => command.run(session),
        Command::Align(command) => command.run(session),
        Command::Noise(command) => command.run(session),
        Command::Devices(command) => command.run(session),
        Command::Completions(command) => command.run(session),
    }
}
