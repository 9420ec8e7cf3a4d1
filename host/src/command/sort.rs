//! `oxel sort`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::files::{Paths, Writing};
use super::session::Session;
use crate::io::{self, Channels, Format, Image, Picture, Samples};
use crate::sort::{self, Argsort, SortPairs, TopK};
use crate::{AnyArray, Device, Operation};

const EXAMPLES: &str = "\
Examples:
  oxel sort keys.npy sorted.npy
  oxel sort scores.npy best.npy --top 40 --indices --ravel
  oxel sort keys.npy ranked.npy --values ids.npy --descending

The sort is stable, and NaN comes last in both directions.";

/// Sorts a .npy array, or finds its greatest or least keys
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Sort {
    #[command(flatten)]
    paths: Paths,
    /// Put the greatest key first
    #[arg(long)]
    descending: bool,
    /// Keep only the K greatest keys, greatest first
    #[arg(long, value_name = "K", conflicts_with = "values")]
    top: Option<usize>,
    /// Keep only the K least keys, least first
    #[arg(long, value_name = "K", conflicts_with_all = ["top", "descending", "values"])]
    bottom: Option<usize>,
    /// Write the keys' indices instead of the keys
    #[arg(long)]
    indices: bool,
    /// Write this array's values in the keys' order instead of the keys
    #[arg(long, value_name = "FILE", conflicts_with = "indices")]
    values: Option<PathBuf>,
    /// Take an array or image of any shape as one row-major list
    #[arg(long)]
    ravel: bool,
    /// Replace outputs that exist
    #[arg(long)]
    overwrite: bool,
}

impl Sort {
    pub fn run(self, session: Session) -> Result<()> {
        let writing = Writing::any_format(self.overwrite);
        let (jobs, destination) = self.paths.plan(None, Some(Format::Npy))?;
        let values = self.values.as_deref().map(|path| self.list(io::open(path)?)).transpose()?;
        session.run_all(&jobs, &|job, turns| {
            let output = destination.path_for(job);
            writing.check(&output)?;
            let keys = self.list(job.read()?)?;
            let result = turns.take(|device| self.sort(device, &keys, values.as_ref()))?;
            writing.write(&output, &Image::bare(Samples::from(result), Channels::Unstated))?;
            Ok(String::new())
        })
    }

    fn list(&self, Picture { samples, .. }: Picture<'static>) -> Result<Samples<'static>> {
        let length = samples.shape().iter().product();
        Ok(if self.ravel { samples.reshaped(&[length])? } else { samples })
    }

    fn sort(
        &self,
        device: &Device,
        keys: &Samples,
        values: Option<&Samples>,
    ) -> crate::Result<AnyArray> {
        let descending = self.descending || self.top.is_some();
        match (self.top.or(self.bottom), values) {
            (Some(k), _) => {
                let (keys, indices) = TopK::new(k).descending(descending).run(device, keys)?;
                Ok(if self.indices { indices } else { keys })
            }
            (_, Some(values)) => {
                Ok(SortPairs::new().descending(descending).run(device, keys, values)?.1)
            }
            _ if self.indices => Argsort::new().descending(descending).run(device, keys),
            _ => sort::Sort::new().descending(descending).run(device, keys),
        }
    }
}
