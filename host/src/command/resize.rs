//! `oxel resize` and `oxel downsample`.

use anyhow::{Result, ensure};
use clap::{ArgAction, ArgGroup, Args};

use super::files::Files;
use super::names::one_of;
use super::session::Session;
use super::task::Task;
use crate::geometry::{self, ResizeFilter};

const RESIZE_EXAMPLES: &str = "\
Examples:
  oxel resize photo.jpg small.jpg --width 800
  oxel resize photos/ small/ --scale 0.25 --filter lanczos --format webp
  oxel resize scan.tif cube.tif --depth 256 --height 256 --width 256

One side alone keeps the proportions. With two sides of a volume, the third stays as it is.";

/// Resizes images and volumes
#[derive(Args)]
#[command(after_help = RESIZE_EXAMPLES)]
#[command(group = ArgGroup::new("size").args(["width", "height", "depth", "scale"]).required(true).multiple(true))]
pub struct Resize {
    #[command(flatten)]
    sides: Sides,
    /// Multiplies every side in space
    #[arg(long, conflicts_with = "Sides")]
    scale: Option<f64>,
    /// How the input is weighted
    #[arg(long, default_value_t, value_parser = one_of::<ResizeFilter>())]
    filter: ResizeFilter,
    /// Do not widen the filter when shrinking, as OpenCV does not
    #[arg(long)]
    no_antialias: bool,
    #[command(flatten)]
    files: Files,
}

/// Shrinks by whole factors, to the mean of each block
#[derive(Args)]
#[command(
    after_help = "Examples:\n  oxel downsample photo.png half.png\n  oxel downsample scan.tif binned.tif --factor 1,4,4"
)]
pub struct Downsample {
    /// The side of a block: one number, or (Z,)Y,X
    #[arg(long, value_delimiter = ',', action = ArgAction::Set, default_values_t = geometry::Downsample::default().factor)]
    factor: Vec<usize>,
    #[command(flatten)]
    files: Files,
}

/// The size of a result.
#[derive(Args)]
pub struct Sides {
    /// The result's width in pixels
    #[arg(long)]
    width: Option<usize>,
    /// The result's height in pixels
    #[arg(long)]
    height: Option<usize>,
    /// The result's number of slices
    #[arg(long)]
    depth: Option<usize>,
}

impl Sides {
    /// The side asked for along each of `rank` axes, in array order.
    fn along(&self, rank: usize) -> Result<Vec<Option<usize>>> {
        let mut sides = vec![self.width, self.height, self.depth];
        let is_surplus = sides.iter().skip(rank).any(Option::is_some);
        let option = if rank == 2 { "--depth" } else { "--height or --depth" };
        ensure!(!is_surplus, "it has {rank} spatial axes, so {option} does not apply");
        sides.resize(rank, None);
        sides.reverse();
        Ok(sides)
    }

    /// `sides`, with those that were asked for replaced.
    pub fn replacing(&self, sides: &[usize]) -> Result<Vec<usize>> {
        let asked = self.along(sides.len())?;
        Ok(asked.iter().zip(sides).map(|(asked, &side)| asked.unwrap_or(side)).collect())
    }
}

impl Resize {
    pub fn run(self, session: Session) -> Result<()> {
        if let Some(scale) = self.scale {
            ensure!(scale.is_finite() && scale > 0.0, "--scale is {scale}, but must be above 0");
        }
        self.files.transform_each(session, &|device, mut task| {
            let (axes, before) = (task.axes(1..=3)?, task.sides());
            let after = self.sides_for(before, time_axes(&task))?;
            let ratios: Vec<_> =
                before.iter().zip(&after).map(|(&n, &m)| n as f64 / m as f64).collect();
            let resize =
                geometry::Resize::new(after).filter(self.filter).antialias(!self.no_antialias);
            let resize = resize.alpha(task.image.channels.has_alpha()).axes(axes);
            coarsen(&mut task, &ratios);
            Ok((task.apply(&resize, device)?.0, None))
        })
    }

    /// The first `fixed` of the `sides` change only if they are asked for.
    fn sides_for(&self, sides: &[usize], fixed: usize) -> Result<Vec<usize>> {
        let asked = self.sides.along(sides.len())?;
        let mut scales =
            asked.iter().zip(sides).skip(fixed).filter_map(|(&m, &n)| Some(m? as f64 / n as f64));
        let sole = scales.next().filter(|_| scales.next().is_none());
        let scale = self.scale.or(sole).unwrap_or(1.0);
        let mut scaled = sides.to_vec();
        for side in &mut scaled[fixed..] {
            *side = ((*side as f64 * scale).round() as usize).max(1);
        }
        self.sides.replacing(&scaled)
    }
}

impl Downsample {
    pub fn run(self, session: Session) -> Result<()> {
        self.files.transform_each(session, &|device, mut task| {
            let (axes, mut factor) = (task.axes(1..=3)?, self.factor.clone());
            if let [all] = factor[..] {
                factor = vec![all; task.sides().len()];
                factor[..time_axes(&task)].fill(1);
            }
            let ratios: Vec<_> = factor.iter().map(|&side| side as f64).collect();
            let downsample = geometry::Downsample::default().factor(factor);
            let downsample = downsample.alpha(task.image.channels.has_alpha()).axes(axes);
            coarsen(&mut task, &ratios);
            Ok((task.apply(&downsample, device)?.0, None))
        })
    }
}

/// 1 if the first of the sides counts frames, whose number is in no proportion to the others.
fn time_axes(task: &Task) -> usize {
    usize::from(task.image.is_time_series && task.sides().len() == 3)
}

/// Makes the steps along the last axes `ratios` times as long.
fn coarsen(task: &mut Task, ratios: &[f64]) {
    let is_time = time_axes(task) == 1;
    if let (Some(place), &[.., y, x]) = (&mut task.image.notes.georeference, ratios) {
        place.coarsen(y, x);
    }
    let (size, interval) =
        (task.image.pixel_size.as_mut(), task.image.notes.frame_interval.as_mut());
    let [x, y, z] = size
        .map_or([None, None, None], |size| [Some(&mut size.x), Some(&mut size.y), size.z.as_mut()]);
    for (step, ratio) in
        [x, y, if is_time { interval } else { z }].into_iter().zip(ratios.iter().rev())
    {
        step.into_iter().for_each(|step| *step *= ratio);
    }
}
