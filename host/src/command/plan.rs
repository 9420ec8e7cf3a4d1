//! From the paths on the command line to jobs, each with an output of its own.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf, is_separator};

use anyhow::{Result, bail};

use super::session::one_line;
use super::stack::{Stack, require_series};
use crate::io::{self, FileError, Format, Picture};

/// One image or volume to work on.
pub struct Job {
    /// What to call it: its file, or the first path given for a stack.
    pub name: PathBuf,
    /// Its place among the jobs.
    pub index: usize,
    /// The files of a stack.
    slices: Option<Vec<PathBuf>>,
    /// Why the folder of this name gave no files. It fails in its turn, as a bad file does.
    refusal: Option<String>,
}

impl Job {
    /// A job for each file among `inputs` and in their folders, or one for a `stack` of them all.
    pub fn all(inputs: &[PathBuf], stack: Option<Stack>) -> Result<Vec<Self>> {
        let Some(stack) = stack else {
            let jobs = inputs.iter().flat_map(|input| Self::each_in(input));
            return Ok(jobs.enumerate().map(|(index, job)| Self { index, ..job }).collect());
        };
        let mut files = Vec::new();
        for input in inputs {
            files.extend(files_of(input)?);
        }
        // A shell expands `*.tif` with slice10 before slice2.
        if stack != Stack::Listed {
            io::sort_naturally(&mut files);
        }
        if stack == Stack::Series {
            require_series(&files)?;
        }
        Ok(vec![Self { slices: Some(files), ..Self::named(inputs[0].clone()) }])
    }

    fn named(name: PathBuf) -> Self {
        Self { name, index: 0, slices: None, refusal: None }
    }

    fn each_in(input: &Path) -> Vec<Self> {
        match files_of(input) {
            Ok(files) => files.into_iter().map(Self::named).collect(),
            Err(error) => {
                vec![Self { refusal: Some(error.problem.to_string()), ..Self::named(error.path) }]
            }
        }
    }

    /// Fails if this stands for a folder that gave no files.
    pub fn require_files(&self) -> Result<()> {
        self.refusal.as_ref().map_or(Ok(()), |why| bail!("{why}"))
    }

    pub fn read(&self) -> Result<Picture<'static>, FileError> {
        self.slices.as_deref().map_or_else(|| io::open(&self.name), io::open_stack)
    }

    /// About the size of the samples in the job's file. A bad file fails when it is read.
    pub fn bytes(&self) -> u64 {
        io::unpacked_bytes(&self.name).unwrap_or(0)
    }

    /// The name without its folder or extension.
    pub fn stem(&self) -> &OsStr {
        self.name.file_stem().unwrap_or("stack".as_ref())
    }

    /// The name of this job's result within a folder: the input's own, unless `format` is given.
    fn file_name(&self, format: Option<Format>) -> PathBuf {
        match format.or(self.slices.as_ref().map(|_| Format::Tiff)) {
            Some(format) => Path::new(self.stem()).with_added_extension(format.extension()),
            None => self.name.file_name().unwrap_or_default().into(),
        }
    }
}

fn files_of(input: &Path) -> Result<Vec<PathBuf>, FileError> {
    if input.is_dir() { io::list(input) } else { Ok(vec![input.to_owned()]) }
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&one_line(&self.name.to_string_lossy()))
    }
}

/// Whether `inputs` are of a kind that may hold many images, however many they hold today.
pub fn may_be_many(inputs: &[PathBuf], stack: Option<Stack>) -> bool {
    stack.is_none() && (inputs.len() > 1 || inputs[0].is_dir())
}

/// Where results go.
pub enum Destination {
    File(PathBuf),
    /// Under their inputs' names, with the extension of this format if there is one.
    Folder(PathBuf, Option<Format>),
}

impl Destination {
    /// What `output` names. Fails unless each of the `jobs` gets a file of its own.
    pub fn new(output: &Path, jobs: &[Job], many: bool, format: Option<Format>) -> Result<Self> {
        let last = output.as_os_str().as_encoded_bytes().last();
        let is_folder = output.is_dir() || last.is_some_and(|&last| is_separator(last.into()));
        if !is_folder && !many {
            return Ok(Self::File(output.to_owned()));
        }
        if !is_folder && (output.exists() || Format::of_path(output).is_some()) {
            bail!(
                "{} names one file, but there are several results; name a folder, or pass --stack \
                 to read the inputs as one volume",
                output.display()
            );
        }
        let folder = Self::Folder(output.to_owned(), format);
        require_distinct(jobs, |job| folder.path_for(job)).map(|()| folder)
    }

    pub fn path_for(&self, job: &Job) -> PathBuf {
        match self {
            Self::File(file) => file.clone(),
            Self::Folder(folder, format) => folder.join(job.file_name(*format)),
        }
    }
}

/// Fails if two jobs have the same `output`.
pub fn require_distinct(jobs: &[Job], output: impl Fn(&Job) -> PathBuf) -> Result<()> {
    let mut owners = HashMap::new();
    for job in jobs.iter().filter(|job| job.refusal.is_none()) {
        if let Some(other) = owners.insert(output(job), job) {
            bail!("{other} and {job} would both be written to {}", output(job).display());
        }
    }
    Ok(())
}
