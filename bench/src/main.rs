//! Times each workload beside its floor and its best rival, and checks every output that it times.

mod harness;
mod scenes;

mod geometry;
mod matching;
mod nlm;
mod noise;
mod red_eye;
mod regularise;
mod sfego;
mod slabs;
mod sort;
mod sweep;

use clap::Parser;
use harness::Bench;
use std::{fs::File, path::PathBuf};

#[derive(Parser)]
#[command(
    name = "cargo xtask bench",
    about = "Times each workload beside its floor and its best rival"
)]
struct Options {
    /// Runs only the workloads whose names contain one of these
    filters: Vec<String>,
    /// Where to run: auto (the GPU if there is one), cpu or cuda:N
    #[arg(long, default_value = "auto")]
    device: oxel::Device,
    /// Appends the figures to this file, as JSON
    #[arg(long)]
    record: Option<PathBuf>,
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let record = options.record.map(|path| File::options().create(true).append(true).open(path));
    let mut bench = Bench::new(&options.device, options.filters, record.transpose()?);
    for family in [
        regularise::run,
        nlm::run,
        sfego::run,
        matching::run,
        sort::run,
        red_eye::run,
        geometry::run,
        noise::run,
        slabs::run,
        sweep::run,
    ] {
        family(&mut bench)?;
    }
    bench.finish()
}
