//! The arguments about files that the subcommands share.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};

use super::plan::{Destination, Job, may_be_many};
use super::session::Session;
use super::stack::Stack;
use super::task::Task;
use crate::io::{Channels, DEFAULT_JPEG_QUALITY, Draft, Existing, Format, Output, Picture};
use crate::io::{Problem, Samples};
use crate::{Axes, ChannelAxis, DType, Device};

/// Inputs and where their results go.
#[derive(Args)]
pub struct Paths {
    /// The input files or folders, then the output: a file, or a folder for several
    #[arg(required = true, value_name = "PATH", help_heading = None)]
    pub paths: Vec<PathBuf>,
}

/// How to understand the inputs.
#[derive(Args, Default)]
#[command(next_help_heading = "Input")]
pub struct Reading {
    /// Read the inputs as the slices of one volume, in natural order (2 before 10)
    #[arg(long, value_name = "NAMES", num_args = 0..=1, require_equals = true, default_missing_value = "series")]
    pub stack: Option<Stack>,
    /// The first axis counts separate images, so a stack is treated slice by slice
    #[arg(long)]
    pub batch: bool,
    /// The axis of a .npy array that holds channels (-1 is the last), or none for a volume
    #[arg(long, value_name = "AXIS", value_parser = parse_channel_axis)]
    pub channel_axis: Option<ChannelAxis>,
    /// The last channel of a .npy array is alpha
    #[arg(long, requires = "channel_axis")]
    pub alpha: bool,
}

/// How to write the results.
#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Writing {
    /// Replace outputs that exist
    #[arg(long)]
    overwrite: bool,
    /// The format of files written into a folder: png, jpg, tif, webp, bmp or npy
    #[arg(long, value_parser = parse_format)]
    pub format: Option<Format>,
    /// The quality of JPEG output, 1 to 100
    #[arg(long, default_value_t = DEFAULT_JPEG_QUALITY, value_parser = clap::value_parser!(u8).range(1..=100))]
    quality: u8,
}

/// The arguments of a subcommand that makes one image from each input.
#[derive(Args)]
pub struct Files {
    #[command(flatten)]
    pub paths: Paths,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub writing: Writing,
    /// The type of the samples written; values keep their scale [default: the input's]
    #[arg(long = "type", value_name = "TYPE", help_heading = "Output")]
    pub sample_type: Option<SampleType>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SampleType {
    U8,
    U16,
    I16,
    F32,
}

/// Makes the result for one input, and says anything that is worth a line of output.
pub type Transform<'a> =
    &'a (dyn Fn(&Device, Task, Axes) -> Result<(Draft, Option<String>)> + Sync);

impl Paths {
    /// The inputs and the output.
    pub fn split(&self) -> Result<(&[PathBuf], &Path)> {
        match &self.paths[..] {
            [inputs @ .., output] if !inputs.is_empty() => Ok((inputs, output)),
            _ => bail!("give an output after the input: a file, or a folder for several"),
        }
    }

    /// The jobs, and where their results go. `format` is that of files written into a folder.
    pub fn plan(
        &self,
        stack: Option<Stack>,
        format: Option<Format>,
    ) -> Result<(Vec<Job>, Destination)> {
        let (inputs, output) = self.split()?;
        let jobs = Job::all(inputs, stack)?;
        let destination = Destination::new(output, &jobs, may_be_many(inputs, stack), format)?;
        Ok((jobs, destination))
    }
}

impl Reading {
    /// The arguments for an array that is like one frame of the inputs, as a template is.
    pub fn of_one_frame(&self) -> Self {
        let channel_axis = match self.channel_axis {
            Some(ChannelAxis::At(axis @ 1..)) if self.batch => Some(ChannelAxis::At(axis - 1)),
            other => other,
        };
        Self { channel_axis, alpha: self.alpha, ..Self::default() }
    }

    /// Gives a `.npy` array the channels that the arguments name, last like any picture's.
    pub fn interpret<'a>(&self, mut image: Picture<'a>) -> Result<Picture<'a>> {
        if image.channels != Channels::Unstated {
            return Ok(image);
        }
        let shape = image.samples.shape();
        let axes = Axes { channel_axis: self.channel_axis.unwrap_or_default(), batch: self.batch };
        let layout = match axes.resolve("the input", shape, 1..=usize::MAX) {
            Err(crate::Error::Argument { name: "channel_axis", .. })
                if self.channel_axis.is_none() =>
            {
                bail!(
                    "the shape {shape:?} may be a colour picture's; pass --channel-axis -1 for \
                     colour, or --channel-axis none for a volume"
                )
            }
            layout => layout?,
        };
        image.channels = match (layout.channel_axis, layout.channels, self.alpha) {
            (None, _, false) => Channels::Grey,
            (_, 3, false) | (_, 2 | 4, true) => Channels::of_count(layout.channels),
            (_, _, false) => Channels::Bands,
            (_, count, true) => bail!("--alpha needs 2 or 4 channels, but there are {count}"),
        };
        if let Some(axis) = layout.channel_axis {
            let last = image.samples.shape().len() - 1;
            image.samples = image.samples.with_axis_moved(axis, last);
        }
        Ok(image)
    }

    /// The roles of the axes of an image that [`interpret`](Self::interpret) has returned.
    pub fn axes(&self, image: &Picture) -> Axes {
        Axes { batch: self.batch, ..image.axes() }
    }

    /// Where a `.npy` array, as it was read, has its channels.
    fn channel_axis_of(&self, image: &Picture) -> Option<usize> {
        match self.channel_axis {
            Some(ChannelAxis::At(axis)) if image.channels == Channels::Unstated => {
                Some(axis.checked_rem_euclid(image.samples.shape().len() as isize)? as usize)
            }
            _ => None,
        }
    }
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
        Ok(format)
    }

    pub fn write(&self, output: &Path, image: &Picture) -> Result<()> {
        make_folder_for(output)?;
        Ok(self.to(output).write(image)?)
    }

    fn to(&self, path: &Path) -> Output {
        let existing = if self.overwrite { Existing::Replace } else { Existing::Keep };
        Output { path: path.to_owned(), existing, jpeg_quality: self.quality, channel_axis: None }
    }
}

pub fn make_folder_for(output: &Path) -> Result<()> {
    let folder = output.parent().unwrap_or(Path::new(""));
    Ok(std::fs::create_dir_all(folder).map_err(|error| Problem::from(error).at(folder))?)
}

impl Files {
    /// Reads each input, applies `transform`, and writes the result.
    pub fn transform_each(&self, session: Session, transform: Transform) -> Result<()> {
        let (jobs, destination) = self.paths.plan(self.reading.stack, self.writing.format)?;
        session.run_all(&jobs, &|job, turns| {
            let output = destination.path_for(job);
            let format = self.writing.check(&output)?;
            let image = job.read()?;
            // A `.npy` result has its channels where the input had them.
            let channel_axis = self.reading.channel_axis_of(&image);
            let image = self.reading.interpret(image)?;
            let dtype = self.sample_type.map_or(image.samples.dtype(), DType::from);
            // The sides may yet change, so a single pixel stands in for them.
            let mut shape = image.samples.shape().to_vec();
            shape[..image.sides().len()].fill(1);
            format.check_holds(dtype, &shape, image.channels).map_err(|why| why.at(&output))?;
            if self.sample_type.is_none() {
                require_exact_in_f32(&image.samples)?;
            }

            let axes = self.reading.axes(&image);
            let task =
                Task { image, dtype, output: &Output { channel_axis, ..self.writing.to(&output) } };
            let (draft, note) = turns.take(|device| transform(device, task, axes))?;
            draft.finish()?;
            Ok(note.map_or(String::new(), |note| format!("{job}: {note}\n")))
        })
    }
}

impl From<SampleType> for DType {
    fn from(sample_type: SampleType) -> Self {
        match sample_type {
            SampleType::U8 => Self::U8,
            SampleType::U16 => Self::U16,
            SampleType::I16 => Self::I16,
            SampleType::F32 => Self::F32,
        }
    }
}

fn parse_channel_axis(text: &str) -> Result<ChannelAxis, &'static str> {
    match text.parse() {
        Ok(axis) => Ok(ChannelAxis::At(axis)),
        Err(_) if text.eq_ignore_ascii_case("none") => Ok(ChannelAxis::None),
        Err(_) => Err("expected a whole number or none"),
    }
}

fn parse_format(text: &str) -> Result<Format, &'static str> {
    Format::of_extension(text.trim_start_matches('.'))
        .ok_or("expected png, jpg, tif, webp, bmp or npy")
}

/// Wide integers are worked on as f32, which would quietly change large labels or counts.
fn require_exact_in_f32(samples: &Samples) -> Result<()> {
    const LIMIT: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
    let dtype = samples.dtype();
    let is_inexact = match dtype {
        DType::U32 | DType::U64 | DType::I32 | DType::I64 => with_type!(
            dtype, T => samples.with_slice(|all: &[T]| all.iter().any(|&value| (value as f64).abs() > LIMIT))?;
            DType::U32 => u32, DType::U64 => u64, DType::I32 => i32, _ => i64
        ),
        _ => false,
    };
    ensure!(
        !is_inexact,
        "it has {dtype} values beyond {LIMIT}, which would be rounded; pass --type f32 to accept that"
    );
    Ok(())
}
