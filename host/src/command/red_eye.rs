//! `oxel red-eye`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::files::{Files, Paths, Reading, Typing, Writing};
use super::found::Rows;
use super::names::{one_of, with_default};
use super::plan::{Job, may_be_many};
use super::session::Session;
use crate::array::Source;
use crate::io::{self, Channels, Picture};
use crate::red_eye::{Eye, FindRedEyes, RedEyeMethod, RemoveRedEye};

const EXAMPLES: &str = "\
Examples:
  oxel red-eye in.jpg out.jpg
  oxel red-eye party/ mended/
  oxel red-eye in.jpg --find --json
  oxel red-eye in.jpg out.jpg --method classic --template eye.png";

/// Takes the red out of the pupils in flash photographs
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct RedEye {
    #[command(flatten)]
    paths: Paths,
    /// auto changes only the pupils that it finds; classic always recolours boxes
    #[arg(long, default_value_t, value_parser = one_of::<RedEyeMethod>())]
    method: RedEyeMethod,
    /// A picture of one red eye, centred; classic needs one
    #[arg(long, value_name = "FILE", required_if_eq("method", "classic"))]
    template: Option<PathBuf>,
    #[command(flatten)]
    auto: Auto,
    #[command(flatten)]
    classic: Classic,
    #[command(flatten)]
    writing: Writing,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "The auto method")]
struct Auto {
    #[arg(long, help = with_default("The least score of a pupil, up to 1", FindRedEyes::new().threshold))]
    threshold: Option<f32>,
    /// The greatest radius of a pupil [default: a twelfth of the shorter side]
    #[arg(long, value_name = "PIXELS")]
    max_radius: Option<f32>,
    /// Do not ask for a human eye and face round a pupil: for animals and face paint
    #[arg(long)]
    no_verify: bool,
    /// Only list the eyes; every path is then an input
    #[arg(long)]
    find: bool,
    /// List them as a line of JSON for each input
    #[arg(long, requires = "find")]
    json: bool,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "The classic method")]
struct Classic {
    #[arg(long, help = with_default("How many of the best scores get a box", RemoveRedEye::new().count))]
    count: Option<usize>,
    #[arg(long = "box", value_name = "PIXELS", help = with_default("Half a box's side", RemoveRedEye::new().box_radius))]
    box_radius: Option<usize>,
}

impl RedEye {
    pub fn run(self, session: Session) -> Result<()> {
        match self.method {
            RedEyeMethod::Auto if self.classic != Classic::default() => {
                bail!("--count and --box are for --method classic")
            }
            RedEyeMethod::Classic if self.auto != Auto::default() => {
                bail!("--threshold, --max-radius, --no-verify and --find are for --method auto")
            }
            _ => {}
        }
        let template = self.template.as_ref().map(io::read).transpose()?;
        let finder = FindRedEyes {
            template: template.as_ref().map(|template| Source::from(&template.samples)),
            threshold: self.auto.threshold.unwrap_or(FindRedEyes::new().threshold),
            max_radius: self.auto.max_radius,
            verify: !self.auto.no_verify,
        };
        if self.auto.find { self.find(&finder, session) } else { self.remove(finder, session) }
    }

    fn find(&self, finder: &FindRedEyes, session: Session) -> Result<()> {
        let inputs = &self.paths.paths;
        session.run_all(&Job::all(inputs, None)?, &|job, turns| {
            let (photo, _) = Reading::of_photographs().with_channels(job.read()?)?;
            require_colour(&photo)?;
            let eyes = turns.take(|device| finder.run(device, photo.samples.source()))?;
            let row = |eye: &Eye| [eye.y, eye.x, eye.radius, eye.score].map(f64::from).to_vec();
            let columns = vec![("y", 1), ("x", 1), ("radius", 1), ("score", 4)];
            let rows = Rows { columns, rows: eyes.iter().map(row).collect() };
            Ok(rows.report(job, "eyes", self.auto.json, may_be_many(inputs, None)))
        })
    }

    fn remove(self, finder: FindRedEyes, session: Session) -> Result<()> {
        let (FindRedEyes { template, threshold, max_radius, verify }, method) =
            (finder, self.method);
        let defaults = RemoveRedEye::new();
        let count = self.classic.count.unwrap_or(defaults.count);
        let box_radius = self.classic.box_radius.unwrap_or(defaults.box_radius);
        let remover =
            RemoveRedEye { template, method, threshold, max_radius, verify, count, box_radius };

        let (reading, typing) = (Reading::of_photographs(), Typing::default());
        let files = Files { paths: self.paths, reading, writing: self.writing, typing };
        files.transform_each(session, &|device, task| {
            require_colour(&task.image)?;
            let (mended, eyes) = task.apply(&remover, device)?;
            let note = match eyes.len() {
                0 => "no red eyes".to_owned(),
                1 => "1 red eye".to_owned(),
                count => format!("{count} red eyes"),
            };
            Ok((mended, (method == RedEyeMethod::Auto).then_some(note)))
        })
    }
}

fn require_colour(photo: &Picture) -> Result<()> {
    let is_grey = matches!(photo.channels, Channels::Grey | Channels::GreyAlpha);
    ensure!(!is_grey, "it is grey, but red eyes need a colour picture");
    ensure!(photo.sides().len() == 2, "it is a stack, but red eyes are found in one picture");
    Ok(())
}
