//! `oxel sfego`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::files::{Paths, Reading, Writing};
use super::picture;
use super::plan::{Job, require_distinct};
use super::scales::read_scales;
use super::session::{Session, Turns};
use crate::DType;
use crate::array::Room;
use crate::device::Cpu;
use crate::io::{Channels, Format, Picture, Samples, in_parallel};
use crate::sfego::{self, Scale, SfegoBands};

const EXAMPLES: &str = "\
Examples:
  oxel sfego photo.png bands/
  oxel sfego photo.png bands/ --colour --radius 12 --ratio 2
  oxel sfego scan.tif bands/ --raw --scales table.txt

The output is a folder. A band is named NAME_INDEX_RATIOxRADIUS, such as photo_0_0.25x4.png, and
shows structure of about ratio x radius pixels. Volumes become TIFF stacks.";

/// Splits an image or a volume into spatial-frequency bands
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Sfego {
    #[command(flatten)]
    paths: Paths,
    /// Keep red, green and blue apart instead of making the picture grey
    #[arg(long, alias = "color")]
    colour: bool,
    /// Write each band's own f32 values, not stretched to 0..255
    #[arg(long)]
    raw: bool,
    /// A text file with one `ratio radius` pair a line [default: a table from fine to coarse]
    #[arg(long, value_name = "FILE")]
    scales: Option<PathBuf>,
    /// Make only the band of this radius
    #[arg(long, conflicts_with = "scales")]
    radius: Option<usize>,
    /// How many times to shrink the input for that band
    #[arg(long, requires = "radius", conflicts_with = "scales", default_value_t = sfego::Sfego::new(1).ratio)]
    ratio: f64,
    /// Whether shrinking antialiases [default: only in volumes]
    #[arg(long, value_name = "BOOL")]
    antialias: Option<bool>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    writing: Writing,
}

impl Sfego {
    pub fn run(self, session: Session) -> Result<()> {
        let (inputs, folder) = self.paths.split()?;
        let is_folder = folder.is_dir() || !(folder.exists() || Format::of_path(folder).is_some());
        ensure!(is_folder, "{} names a file, but the bands need a folder", folder.display());
        let jobs = Job::all(inputs, self.reading.stack)?;
        require_distinct(&jobs, |job| named(folder, job, "_*"))?;

        let table = self.scales.as_deref().map(read_scales).transpose()?;
        let scales = table.or(self.radius.map(|radius| vec![Scale::new(self.ratio, radius)]));
        let bands = SfegoBands { scales, antialias: self.antialias, ..SfegoBands::new() };
        session.run_all(&jobs, &|job, turns| {
            self.split(job, &bands, folder, turns).map(|()| String::new())
        })
    }

    fn split(&self, job: &Job, bands: &SfegoBands, folder: &Path, turns: &Turns) -> Result<()> {
        let image = picture::without_alpha(self.reading.interpret(job.read()?)?);
        let image = if self.colour { image } else { picture::grey(image)? };
        let bands = bands.clone().axes(self.reading.axes(&image));

        let dtype = if self.raw { DType::F32 } else { DType::U8 };
        let holds =
            |format: Format| format.check_holds(dtype, image.samples.shape(), image.channels);
        let usual = if holds(Format::Png).is_ok() { Format::Png } else { Format::Tiff };
        let format = self.writing.format.unwrap_or(usual);
        let (scales, mut outputs) = (bands.scales_for(&image.samples.source())?, Vec::new());
        for (index, Scale { ratio, radius }) in scales.iter().enumerate() {
            let output =
                named(folder, job, &format!("_{index}_{ratio}x{radius}.{}", format.extension()));
            holds(self.writing.check(&output)?).map_err(|problem| problem.at(&output))?;
            outputs.push(output);
        }

        // All the bands share one transfer of the input, if the host has room for them.
        let band_bytes = size_of::<f32>() * image.samples.source().len();
        let at_once =
            if Cpu::default().has_room(band_bytes * scales.len()) { scales.len() } else { 1 };
        for (scales, outputs) in scales.chunks(at_once).zip(outputs.chunks(at_once)) {
            let bands = bands.clone().scales(scales);
            let specs = bands.outputs(&image.samples.source())?;
            let mut rooms = specs.iter().map(Room::zeroed).collect::<Result<Vec<_>, _>>()?;
            let targets = rooms.iter_mut().map(Room::target).collect();
            turns.take(|device| bands.run_into(device, &image.samples, targets))?;
            let write = |(): &mut (), (band, output): (Room, &PathBuf)| {
                self.write(band.into(), &image, output)
            };
            in_parallel(rooms.into_iter().zip(outputs), || (), write)?;
        }
        Ok(())
    }

    fn write(&self, band: Samples, input: &Picture, output: &Path) -> Result<()> {
        let by_channel = input.channels != Channels::Grey;
        let band = if self.raw { band } else { picture::stretched(&band, by_channel)? };
        self.writing.write(output, &input.with_samples(band).without_colour_space())
    }
}

fn named(folder: &Path, job: &Job, ending: &str) -> PathBuf {
    let mut name = job.stem().to_owned();
    name.push(ending);
    folder.join(name)
}
