//! `oxel warp` and `oxel align`.

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgAction, ArgGroup, Args};
use ndarray::{Array2, ArrayView2};

use super::files::Files;
use super::names::one_of;
use super::resize::Sides;
use super::session::Session;
use super::task::Task;
use crate::geometry::{
    self, Affine, Border, Model, Order, WarpAffine, WarpFilter, estimate_affine,
};
use crate::io::PixelSize;

const WARP_EXAMPLES: &str = "\
Examples:
  oxel warp in.png out.png --rotate 30 --expand
  oxel warp in.png out.png --scale 1.5 --shift -10,25 --filter cubic
  oxel warp in.png out.png --matrix 1,0.2,0,0,1,0 --order xy

--scale and --rotate act about the input's centre, and --shift comes last. In a volume they act
within each slice. A matrix moves the picture: what is at the point p appears at A p + b.";

const ALIGN_EXAMPLE: &str = "\
Example, which puts two eyes level and 40 pixels apart:
  oxel align in.jpg a.png --order xy --landmarks 31,22,40,24 --targets 9,9,49,9

The result has the input's size, unless --width and --height say otherwise.";

/// Turns, scales, shifts and shears
#[derive(Args)]
#[command(after_help = WARP_EXAMPLES)]
#[command(group = ArgGroup::new("map").args(["rotate", "scale", "shift", "matrix"]).required(true).multiple(true))]
pub struct Warp {
    /// Turns anticlockwise
    #[arg(long, value_name = "DEGREES")]
    rotate: Option<f64>,
    /// Enlarges; a warp does not antialias, so use `oxel resize` to shrink a lot
    #[arg(long, value_name = "FACTOR")]
    scale: Option<f64>,
    /// Moves down and right
    #[arg(long, value_name = "Y,X", value_delimiter = ',', allow_hyphen_values = true, action = ArgAction::Set)]
    shift: Vec<f64>,
    /// [A | b] row by row: 6 or 9 numbers for an image, 12 or 16 for a volume
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',', allow_hyphen_values = true, action = ArgAction::Set)]
    #[arg(conflicts_with_all = ["rotate", "scale", "shift"])]
    matrix: Vec<f64>,
    /// The matrix says where to look instead: out(q) = in(A q + b)
    #[arg(long, requires = "matrix", conflicts_with_all = ["rotate", "scale", "shift"])]
    inverse: bool,
    /// The order of the coordinates in --shift and --matrix; OpenCV's is xy
    #[arg(long, default_value_t, value_parser = one_of::<Order>())]
    order: Order,
    /// Make the result just large enough to hold the whole picture
    #[arg(long, conflicts_with_all = ["shift", "inverse", "Sides"])]
    expand: bool,
    #[command(flatten)]
    sides: Sides,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    files: Files,
}

/// Warps an image so that its landmarks land on given targets
#[derive(Args)]
#[command(after_help = ALIGN_EXAMPLE)]
pub struct Align {
    /// Two or more points in the input
    #[arg(
        long,
        required = true,
        value_name = "POINTS",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    landmarks: Vec<f64>,
    /// Where they should land in the result
    #[arg(
        long,
        required = true,
        value_name = "POINTS",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    targets: Vec<f64>,
    /// The order of each point's coordinates; most detectors give xy
    #[arg(long, value_parser = one_of::<Order>())]
    order: Order,
    /// The maps to choose from; affine needs three points, and may squeeze
    #[arg(long, default_value_t, value_parser = one_of::<Model>())]
    model: Model,
    /// Do not downsample first where the map shrinks to a half or less
    #[arg(long)]
    no_antialias: bool,
    #[command(flatten)]
    sides: Sides,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    files: Files,
}

#[derive(Args)]
struct Sampling {
    /// How the pixels round a point are weighted
    #[arg(long, default_value_t, value_parser = one_of::<WarpFilter>())]
    filter: WarpFilter,
    /// What lies outside the input
    #[arg(long, default_value_t, value_parser = one_of::<Border>())]
    border: Border,
    /// The value of a constant border: one, or one for each channel [default: 0, or a GeoTIFF's
    /// value for missing samples]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, action = ArgAction::Set)]
    fill: Option<Vec<f64>>,
}

impl Sampling {
    /// An option that did nothing would mislead.
    fn check(&self) -> Result<()> {
        let is_used = self.fill.is_none() || self.border == Border::Constant;
        ensure!(is_used, "--fill is for --border constant, not {}", self.border);
        Ok(())
    }

    fn fill_for(&self, task: &Task) -> Result<Vec<f32>> {
        let no_data = task.image.notes.no_data;
        let Some(mut fill) = self.fill.clone().or(no_data.map(|value| vec![value])) else {
            return Ok(WarpAffine::new(Affine::identity()).fill);
        };
        // NaN stands for missing samples during the work.
        let is_missing = |value: f64| no_data.is_some_and(|marker| marker as f32 == value as f32);
        fill.iter_mut().filter(|value| is_missing(**value)).for_each(|value| *value = f64::NAN);
        task.conversion.require_kept("--fill", &fill)?;
        Ok(fill.into_iter().map(|value| value as f32).collect())
    }
}

impl Warp {
    pub fn run(self, session: Session) -> Result<()> {
        self.sampling.check()?;
        let (matrix, shift) = (self.matrix()?, self.shift()?);
        self.files.transform_each(session, &|device, mut task| {
            let (axes, sides) = (task.axes(2..=3)?, task.sides());
            let map = matrix.unwrap_or_else(|| self.about_centre(sides).then(shift));
            let (map, shape) = match self.expand {
                true => map.expanded(sides)?,
                false => (map, self.sides.replacing(sides)?),
            };
            let Sampling { filter, border, .. } = self.sampling;
            let warp = WarpAffine::new(map).shape(shape).inverse(self.inverse);
            let warp = warp.filter(filter).border(border).fill(self.sampling.fill_for(&task)?);
            let warp = warp.alpha(task.image.channels.has_alpha()).axes(axes);
            let to_input = if self.inverse { Some(map) } else { map.inverse() };
            move_grid(&mut task, to_input);
            Ok((task.apply(&warp, device)?.0, None))
        })
    }

    fn matrix(&self) -> Result<Option<Affine>> {
        let shape = match self.matrix.len() {
            0 => return Ok(None),
            count @ (6 | 9) => (count / 3, 3),
            count @ (12 | 16) => (count / 4, 4),
            count => bail!("--matrix has {count} numbers, but must have 6, 9, 12 or 16"),
        };
        let matrix = Affine::try_from(ArrayView2::from_shape(shape, &self.matrix)?)?;
        Ok(Some(matrix.in_array_order(self.order)))
    }

    fn shift(&self) -> Result<Affine> {
        match self.shift[..] {
            [] => Ok(Affine::identity()),
            [first, second] => Ok(Affine::shift([first, second]).in_array_order(self.order)),
            _ => bail!("--shift is {:?}, but must be two numbers", self.shift),
        }
    }

    fn about_centre(&self, sides: &[usize]) -> Affine {
        let start = match sides.len() {
            3 => [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]].into(),
            _ => Affine::identity(),
        };
        let scaled = start.then(Affine::scaling([self.scale.unwrap_or(1.0); 2]));
        scaled.then(Affine::rotation(self.rotate.unwrap_or(0.0))).about_centre(sides)
    }
}

impl Align {
    pub fn run(self, session: Session) -> Result<()> {
        self.sampling.check()?;
        let landmarks = points("--landmarks", &self.landmarks)?;
        let targets = points("--targets", &self.targets)?;
        let fit =
            estimate_affine(landmarks.view().into_dyn(), targets.view().into_dyn(), self.model)?;
        let to_input = fit.as_slice()[0].in_array_order(self.order).inverse();
        let Sampling { filter, border, .. } = self.sampling;
        let align = geometry::Align::new(landmarks, targets, self.order).model(self.model);
        let align = align.antialias(!self.no_antialias).filter(filter).border(border);

        self.files.transform_each(session, &|device, mut task| {
            let axes = task.axes(2..=2)?;
            let align = align.clone().shape(self.sides.replacing(task.sides())?);
            let align = align.fill(self.sampling.fill_for(&task)?);
            let align = align.alpha(task.image.channels.has_alpha()).axes(axes);
            move_grid(&mut task, to_input);
            Ok((task.apply(&align, device)?.0, None))
        })
    }
}

fn points(option: &str, numbers: &[f64]) -> Result<Array2<f64>> {
    Array2::from_shape_vec((numbers.len() / 2, 2), numbers.to_vec()).ok().with_context(|| {
        format!("{option} has {} numbers, but must have two for each point", numbers.len())
    })
}

/// A warp may correct a picture's place on a map or just turn the picture, so the place is unknown.
fn move_grid(task: &mut Task, to_input: Option<Affine>) {
    task.image.pixel_size = seen_through(to_input, task.image.pixel_size.take());
    task.image.notes.is_displaced |= task.image.notes.georeference.take().is_some();
    if task.image.is_time_series && task.sides().len() == 3 {
        let step = to_input.map(|map| map.to_array()[[0, 0]].abs()).filter(|&step| step > 0.0);
        let interval = &mut task.image.notes.frame_interval;
        *interval = interval.zip(step).map(|(interval, step)| interval * step);
    }
}

/// The pixel size of a result: the length in the input of one step along each of its axes.
fn seen_through(to_input: Option<Affine>, size: Option<PixelSize>) -> Option<PixelSize> {
    let (matrix, size) = (to_input?.to_array(), size?);
    let rank = matrix.nrows();
    let before = &[size.z, Some(size.y), Some(size.x)][3 - rank..];
    let after = |axis: usize| {
        let moves = matrix.column(axis).into_iter().zip(before).filter(|&(&step, _)| step != 0.0);
        let squares: Option<f64> =
            moves.map(|(step, length)| Some((step * (*length)?).powi(2))).sum();
        squares.filter(|&squares| squares > 0.0).map(f64::sqrt)
    };
    let z = if rank == 3 { after(0) } else { size.z };
    Some(PixelSize { z, y: after(rank - 2)?, x: after(rank - 1)?, unit: size.unit })
}
