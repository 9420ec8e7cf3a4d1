//! The arguments about files that the subcommands share, and the way from an input to its result.

mod census;
mod conversion;
mod reading;
mod writing;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

pub use self::conversion::{Conversion, Typing};
pub use self::reading::{Reading, require_nothing_missing, require_rank};
pub use self::writing::Writing;
use super::picture;
use super::plan::{Destination, Job, may_be_many};
use super::session::Session;
use super::stack::Stack;
use super::task::{Pending, Task};
use crate::io::{Format, Output, Picture};
use crate::{DType, Device};

/// Inputs and where their results go.
#[derive(Args)]
pub struct Paths {
    /// The input files or folders, then the output: a file, or a folder for several
    #[arg(required = true, value_name = "PATH", help_heading = None)]
    pub paths: Vec<PathBuf>,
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
    #[command(flatten)]
    pub typing: Typing,
}

/// Makes the result for one input, and says anything that is worth a line of output.
pub type Transform<'a> = &'a (dyn Fn(&Device, Task) -> Result<(Pending, Option<String>)> + Sync);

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

impl Files {
    /// Reads each input, applies `transform`, and writes the result.
    pub fn transform_each(&self, session: Session, transform: Transform) -> Result<()> {
        let (jobs, destination) = self.paths.plan(self.reading.stack, self.writing.format)?;
        session.run_all(&jobs, &|job, turns| {
            let path = destination.path_for(job);
            let format = self.writing.check(&path)?;
            let (image, channel_axis) = self.reading.with_channels(job.read()?)?;
            let image = fit(image, &self.typing, format, &path)?;
            let conversion = self.typing.plan(&image, format)?;
            // A `.npy` result has its channels where the input had them.
            let output = Output { channel_axis, ..self.writing.to(&path) };
            let task =
                Task { image, batch: self.reading.batch, index: job.index, conversion, output };
            let (pending, note) = turns.take(|device| transform(device, task))?;
            pending.finish()?;
            Ok(note.map_or(String::new(), |note| format!("{job}: {note}\n")))
        })
    }
}

/// Fails unless `format` can hold a result like `image`, which may lose an alpha that hides nothing.
fn fit<'a>(
    image: Picture<'a>,
    typing: &Typing,
    format: Format,
    path: &Path,
) -> Result<Picture<'a>> {
    // The sides may yet change, so a single pixel stands in for them.
    let (dtype, mut shape) = (typing.dtype_for(&image), image.samples.shape().to_vec());
    shape[..image.sides().len()].fill(1);
    let Err(problem) = format.check_holds(dtype, &shape, image.channels) else { return Ok(image) };
    if census::is_opaque(&image)? {
        return fit(picture::without_alpha(image), typing, format, path);
    }
    if typing.is_offered && format.check_holds(DType::U8, &shape, image.channels).is_ok() {
        bail!("{}, or pass --type u8", problem.at(path));
    }
    Err(problem.at(path).into())
}
