//! `oxel match`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, Args};
use ndarray::ArrayD;

use super::files::{Reading, Writing};
use super::names::one_of;
use super::plan::{Destination, Job, may_be_many};
use super::session::{Session, Turns};
use super::{found, picture};
use crate::array::Room;
use crate::device::Cost;
use crate::io::{self, Channels, Format, Image, Picture};
use crate::matching::{Combine, FindMatches, MatchTemplate, Mode};
use crate::{Device, Operation, array::Source};

const EXAMPLES: &str = "\
Examples:
  oxel match scene.png part.png
  oxel match scene.png part.png --threshold 0.6 --count 5 --draw found.png
  oxel match scene.png part.png --scores map.tif
  oxel match frames/ part.png --subpixel --json

A position is the template's top-left corner, or its centre with --mode same. The template's
alpha is its mask. If only one of the two is in colour, it is made grey.";

/// Finds a template in images or volumes, by normalised cross-correlation
#[derive(Args)]
#[command(after_help = EXAMPLES, override_usage = "oxel match [OPTIONS] <INPUT>... <TEMPLATE>")]
pub struct Match {
    /// The files or folders to search, then the template
    #[arg(required = true, value_name = "PATH")]
    files: Vec<PathBuf>,
    /// The least score of a match, from -1 to 1
    #[arg(long, default_value_t = FindMatches::new(MatchTemplate::new(ndarray::aview0(&0_u8))).threshold)]
    threshold: f32,
    /// The most matches in each image
    #[arg(long)]
    count: Option<usize>,
    /// How far a match must be the best: one number, or (Z,)Y,X [default: half the template]
    #[arg(long, value_name = "PIXELS", value_delimiter = ',', action = ArgAction::Set)]
    min_distance: Option<Vec<usize>>,
    /// Refine positions to a fraction of a pixel
    #[arg(long)]
    subpixel: bool,
    /// Score the windows inside the image, or one centred on each pixel
    #[arg(long, default_value_t, value_parser = one_of::<Mode>())]
    mode: Mode,
    /// How the channels make one score
    #[arg(long, default_value_t, value_parser = one_of::<Combine>())]
    combine: Combine,
    /// An image or array that weights the template's pixels; 0 leaves one out
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// Print a line of JSON for each input instead of a table
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Write the picture with a box round each match: a file, or a folder for several
    #[arg(long, value_name = "OUTPUT", help_heading = "Output")]
    draw: Option<PathBuf>,
    /// Write every window's score as f32: a .tif or .npy file, or a folder for several
    #[arg(long, value_name = "OUTPUT", help_heading = "Output")]
    scores: Option<PathBuf>,
    /// Replace outputs that exist
    #[arg(long, help_heading = "Output")]
    overwrite: bool,
}

/// What all jobs share.
struct Search {
    template: Picture<'static>,
    mask: Option<ArrayD<f64>>,
    drawings: Option<Destination>,
    maps: Option<Destination>,
    is_one_of_many: bool,
}

impl Match {
    pub fn run(self, session: Session) -> Result<()> {
        let (inputs, template) = self.files.split_at(self.files.len() - 1);
        ensure!(!inputs.is_empty(), "give the template after the image to search");
        let jobs = Job::all(inputs, self.reading.stack)?;
        let many = may_be_many(inputs, self.reading.stack);
        let destination = |path: &Option<PathBuf>, format| {
            path.as_ref().map(|path| Destination::new(path, &jobs, many, Some(format))).transpose()
        };
        let (drawings, maps) =
            (destination(&self.draw, Format::Png)?, destination(&self.scores, Format::Tiff)?);
        if let (Some(drawings), Some(maps)) = (&drawings, &maps) {
            let [drawing, map] = [drawings, maps].map(|to| io::resolved(&to.path_for(&jobs[0])));
            ensure!(drawing? != map?, "--draw and --scores name one file");
        }

        let read = self.reading.of_one_frame().interpret(io::open(&template[0])?);
        let template = read.with_context(|| template[0].display().to_string())?;
        let mask = match &self.mask {
            // A missing weight of 0 leaves its pixel out, as it should.
            Some(path) => {
                Some(weights_of(self.reading.companion(path, Some(0.0))?, template.sides())?)
            }
            None => alpha_of(&template)?,
        };
        let template = picture::without_alpha(template);
        let search = Search { template, mask, drawings, maps, is_one_of_many: many };
        session.run_all(&jobs, &|job, turns| self.search(job, &search, turns))
    }

    fn search(&self, job: &Job, search: &Search, turns: &Turns) -> Result<String> {
        let writing = Writing::any_format(self.overwrite);
        let [drawing, map] =
            [&search.drawings, &search.maps].map(|to| Some(to.as_ref()?.path_for(job)));
        drawing.iter().chain(&map).try_for_each(|output| writing.check(output).map(drop))?;
        let scene = picture::without_alpha(self.reading.interpret(job.read()?)?);
        ensure!(
            drawing.is_none() || scene.sides().len() == 2,
            "--draw needs one picture, not a stack"
        );

        let (grey_scene, grey_template);
        let (image, template) = match (scene.channels, search.template.channels) {
            (Channels::Rgb, Channels::Grey) => {
                grey_scene = picture::grey(scene.with_samples(scene.samples.view()))?;
                (&grey_scene, &search.template)
            }
            (Channels::Grey, Channels::Rgb) => {
                let template = &search.template;
                grey_template = picture::grey(template.with_samples(template.samples.view()))?;
                (&scene, &grey_template)
            }
            _ => (&scene, &search.template),
        };
        let finder = self.finder((&template.samples).into(), search.mask.clone(), image);
        let matches = turns.take(|device| finder.run(device, &image.samples))?;

        if let Some(output) = map {
            let scores =
                turns.take(|device| scores(device, &finder.matching, image.samples.source()))?;
            let scores = image.with_samples(scores.into()).without_colour_space();
            writing.write(&output, &Image { channels: Channels::Grey, ..scores })?;
        }
        if let Some(output) = drawing {
            writing
                .write(&output, &found::boxed(&scene, &matches, template.sides(), self.mode)?)?;
        }
        let rows = found::Rows::of_matches(&matches, self.reading.batch, self.subpixel);
        Ok(rows.report(job, "matches", self.json, search.is_one_of_many))
    }

    fn finder<'a>(
        &self,
        template: Source<'a>,
        mask: Option<ArrayD<f64>>,
        image: &Picture,
    ) -> FindMatches<'a> {
        let axes = self.reading.axes(image);
        let matching = MatchTemplate { mask, ..MatchTemplate::new(template) };
        FindMatches {
            matching: matching.mode(self.mode).combine(self.combine).axes(axes),
            threshold: self.threshold,
            count: self.count,
            min_distance: self.min_distance.clone(),
        }
    }
}

/// All scores, in a scratch file if they would take much of the memory that `device` may use.
fn scores(device: &Device, matching: &MatchTemplate, image: Source) -> Result<Room> {
    let free = Cost { cpu_seconds: 0.0, gpu_seconds: 0.0 };
    let host = device.backend_in_any_order(&image, None, free)?.host();
    let mut scores = Room::scratch(&host.with_share(8), &matching.output(&image)?)?;
    matching.run_into(device, image, scores.target())?;
    Ok(scores)
}

fn weights_of(mask: Picture, template: &[usize]) -> Result<ArrayD<f64>> {
    // While it is still in its file: only a template's worth of weights is ever held.
    let sides = mask.sides();
    ensure!(sides == template, "--mask has shape {sides:?}, but the template has {template:?}");
    // An alpha that is the same everywhere says nothing.
    match alpha_of(&mask)?.filter(|alpha| alpha.iter().any(|weight| Some(weight) != alpha.first()))
    {
        Some(alpha) => Ok(alpha),
        None => Ok(picture::grey(picture::without_alpha(mask))?.samples.source().to_array()?),
    }
}

fn alpha_of(image: &Picture) -> Result<Option<ArrayD<f64>>> {
    Ok(picture::alpha(image).map(|alpha| alpha.source().to_array()).transpose()?)
}
