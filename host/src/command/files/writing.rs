//! The arguments that say how results are written.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use clap::Args;

use crate::io::{DEFAULT_JPEG_QUALITY, Existing, Format, Image, Notes, Output, Picture, Problem};

/// How to write the results.
#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Writing {
    /// Replace outputs that exist
    #[arg(long)]
    overwrite: bool,
    #[arg(long, value_parser = parse_format)]
    #[arg(help = format!("The format of files written into a folder: {}", Format::all_extensions("")))]
    pub format: Option<Format>,
    /// The quality of JPEG output, 1 to 100
    #[arg(long, default_value_t = DEFAULT_JPEG_QUALITY, value_parser = clap::value_parser!(u8).range(1..=100))]
    quality: u8,
}

impl Writing {
    /// For a subcommand whose outputs' names alone say their format.
    pub fn any_format(overwrite: bool) -> Self {
        Self { overwrite, format: None, quality: DEFAULT_JPEG_QUALITY }
    }

    /// The format that `output` will have. Fails, before any work is done, if it cannot be written.
    pub fn check(&self, output: &Path) -> Result<Format> {
        let format = Format::of_path(output).ok_or_else(|| Problem::UnknownExtension.at(output))?;
        let name = output.display();
        ensure!(
            self.overwrite || !output.exists(),
            "{name} exists; pass --overwrite to replace it"
        );
        if let Some(asked) = self.format.filter(|&asked| asked != format) {
            bail!("--format says {asked}, but {name} names {format}");
        }
        self.to(output).probe()?;
        Ok(format)
    }

    /// Writes a result that is not in its input's units, and so is not calibrated as that is.
    pub fn write(&self, output: &Path, image: &Picture) -> Result<()> {
        let Notes { frame_interval, colour_space, .. } = image.notes;
        let notes = Notes { frame_interval, colour_space, ..Notes::default() };
        Ok(self.to(output).write(&Image { notes, ..image.with_samples(image.samples.view()) })?)
    }

    pub(super) fn to(&self, path: &Path) -> Output {
        let existing = if self.overwrite { Existing::Replace } else { Existing::Keep };
        Output { jpeg_quality: self.quality, makes_folders: true, ..Output::new(path, existing) }
    }
}

fn parse_format(text: &str) -> Result<Format, String> {
    Format::of_extension(text.trim_start_matches('.'))
        .ok_or_else(|| format!("expected {}", Format::all_extensions("")))
}
