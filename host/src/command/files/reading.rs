//! The arguments that say what the axes and the values of an input are.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::census::Census;
use crate::command::{picture, stack::Stack};
use crate::io::{self, Channels, Picture, can_hold};
use crate::{Axes, ChannelAxis};

/// How to understand the inputs.
#[derive(Args, Default)]
#[command(next_help_heading = "Input")]
pub struct Reading {
    /// Read the inputs as the slices of one volume, in natural order (2 before 10)
    #[arg(long, value_name = "NAMES", num_args = 0..=1, require_equals = true, default_missing_value = "series")]
    pub stack: Option<Stack>,
    /// The first axis of a stack counts separate images, so it is treated slice by slice
    #[arg(long)]
    pub batch: bool,
    /// The axis of an array or a stack that holds channels (-1 is the last), or none for a volume
    #[arg(long, value_name = "AXIS", value_parser = parse_channel_axis)]
    channel_axis: Option<ChannelAxis>,
    /// The last of those channels is alpha
    #[arg(long, requires = "channel_axis")]
    alpha: bool,
    /// Take a GeoTIFF's value for missing samples as any other value
    #[arg(long)]
    ignore_no_data: bool,
    #[arg(skip)]
    subject: Subject,
}

/// What is read, which decides whether the arguments overrule a file.
#[derive(Clone, Copy, Default)]
enum Subject {
    #[default]
    Input,
    /// The arguments are about the inputs, and serve only where this file leaves its axes open.
    Template,
    /// There are no arguments, and an array is in colour.
    Photograph,
}

impl Reading {
    pub fn of_photographs() -> Self {
        Self { subject: Subject::Photograph, ignore_no_data: true, ..Self::default() }
    }

    /// The arguments for an array that is like one frame of the inputs, as a template is.
    pub fn of_one_frame(&self) -> Self {
        let channel_axis = match self.channel_axis {
            Some(ChannelAxis::At(axis @ 1..)) if self.batch => Some(ChannelAxis::At(axis - 1)),
            other => other,
        };
        Self { channel_axis, subject: Subject::Template, stack: None, batch: false, ..*self }
    }

    /// An image or a volume with its channels last, for work that needs every sample.
    pub fn interpret<'a>(&self, image: Picture<'a>) -> Result<Picture<'a>> {
        let (image, _) = self.with_channels(image)?;
        require_rank(&image, self.batch, 2..=3)?;
        require_nothing_missing(&image)?;
        if let Some(why) = Census::loss_in_f32(&image, false)? {
            bail!("{why}; take off their offset, or scale them");
        }
        Ok(image)
    }

    /// A file that goes with every input. No sample may be missing, unless it is `harmless`.
    pub fn companion(&self, path: &Path, harmless: Option<f64>) -> Result<Picture<'static>> {
        let mut image = io::open(path)?;
        self.settle_no_data(&mut image)?;
        if image.notes.no_data != harmless {
            require_nothing_missing(&image).with_context(|| path.display().to_string())?;
        }
        Ok(image)
    }

    /// Drops a value for missing samples that is to mark none.
    fn settle_no_data(&self, image: &mut Picture) -> Result<()> {
        let is_kept = |&value: &f64| !self.ignore_no_data && can_hold(image.samples.dtype(), value);
        image.notes.no_data = image.notes.no_data.filter(is_kept);
        let (Some(no_data), true) = (image.notes.no_data, image.channels.has_alpha()) else {
            return Ok(());
        };
        let alpha =
            picture::alpha(image).map(|alpha| Census::of(&alpha, None, None)).transpose()?;
        // If nothing is transparent, the last channel is a band that GDAL took for alpha.
        match self.alpha || no_data == 0.0 || alpha.is_some_and(|alpha| alpha.least == 0.0) {
            true => image.notes.no_data = None,
            false => image.channels = Channels::Bands,
        }
        Ok(())
    }

    /// The roles of the axes of an image that [`interpret`](Self::interpret) has returned.
    pub fn axes(&self, image: &Picture) -> Axes {
        Axes { batch: self.batch, ..image.axes() }
    }

    /// The image with its channels stated and last, and the axis that the arguments put them at.
    pub fn with_channels<'a>(
        &self,
        mut image: Picture<'a>,
    ) -> Result<(Picture<'a>, Option<usize>)> {
        let mut moved_from = None;
        match (self.asked_of(&image), image.channels) {
            (Some((axis, alpha)), _) => (image, moved_from) = self.overruled(image, axis, alpha)?,
            (None, Channels::Unstated) => match doubtful_axis(&image) {
                None => image.channels = Channels::Grey,
                Some(axis) => bail!(
                    "the shape {:?} may be a colour picture's; pass --channel-axis {axis} for \
                     channels (with --alpha if the last is alpha), or --channel-axis none for a volume",
                    saved_shape(&image)
                ),
            },
            (None, _) => {}
        }
        self.settle_no_data(&mut image)?;
        Ok((image, moved_from))
    }

    /// The channel axis to give `image`, and whether the last channel is alpha.
    fn asked_of(&self, image: &Picture) -> Option<(ChannelAxis, bool)> {
        let is_open = !image.channels.has_axis() && image.sides().len() > 2;
        let is_grey_picture = image.channels == Channels::Grey && !is_open;
        match self.subject {
            Subject::Template if !is_open => None,
            // It may be among arrays that need the option, and has no axis to doubt.
            Subject::Input if is_grey_picture && self.channel_axis == Some(ChannelAxis::At(-1)) => {
                None
            }
            Subject::Template | Subject::Input => Some((self.channel_axis?, self.alpha)),
            Subject::Photograph if image.channels != Channels::Unstated => None,
            Subject::Photograph => {
                let (axis, shape) = (doubtful_axis(image)?, saved_shape(image));
                Some((ChannelAxis::At(axis), shape[shape.len() - axis.unsigned_abs()] == 4))
            }
        }
    }

    fn overruled<'a>(
        &self,
        mut image: Picture<'a>,
        channel_axis: ChannelAxis,
        alpha: bool,
    ) -> Result<(Picture<'a>, Option<usize>)> {
        let has_one_band = image.channels == Channels::Grey;
        // The axis is counted in the array that was saved.
        if let Some(shape) = image.notes.saved_shape.take() {
            if channel_axis != ChannelAxis::None {
                image.samples = image.samples.reshaped(&shape)?;
            }
            image.channels = Channels::Unstated;
        }
        let shape = image.samples.shape();
        let layout =
            Axes { channel_axis, batch: self.batch }.resolve("the input", shape, 0..=usize::MAX)?;
        let last = shape.len().saturating_sub(1);
        if has_one_band {
            image.notes.repeat_band(layout.channels);
        }
        match (image.channels, layout.channel_axis) {
            (Channels::Unstated, _) | (Channels::Grey, None) => {}
            (Channels::Grey, Some(axis)) => ensure!(
                axis + 2 <= last,
                "it is grey and of shape {shape:?}, whose last two axes are y and x; leave out \
                 --channel-axis, or name an axis before those"
            ),
            (_, axis) => ensure!(
                axis == Some(last),
                "it says that it has {} channels, which come last; leave out --channel-axis",
                shape[last]
            ),
        }
        image.channels = match (layout.channel_axis, layout.channels, alpha) {
            (None, _, false) => Channels::Grey,
            (_, 3, false) if image.channels != Channels::Bands => Channels::Rgb,
            (_, _, false) => Channels::Bands,
            (_, count @ (2 | 4), true) => Channels::of_count(count),
            (_, count, true) => bail!("--alpha needs 2 or 4 channels, but there are {count}"),
        };
        if let Some(axis) = layout.channel_axis {
            image.samples = image.samples.with_axis_moved(axis, last);
        }
        if let ([_, _], Some(size)) = (&layout.spatial[..], &mut image.pixel_size)
            && !self.batch
        {
            size.z = None;
        }
        Ok((image, layout.channel_axis))
    }
}

fn saved_shape<'a>(image: &'a Picture) -> &'a [usize] {
    image.notes.saved_shape.as_deref().unwrap_or(image.samples.shape())
}

/// Which axis of an array with unstated channels may well hold colours, counted from the end.
fn doubtful_axis(image: &Picture) -> Option<isize> {
    match (image.samples.shape(), &image.notes.saved_shape) {
        (shape, _) if ChannelAxis::is_needed_for(shape) => Some(-1),
        // Otherwise a TIFF is in doubt only for its planes of colour.
        (_, Some(_)) => Some(-3),
        // As a volume its width would be 1, and `--width` would enlarge it many times.
        ([_, _, .., 1], None) => Some(-1),
        _ => None,
    }
}

/// Fails unless the number of axes to work along, which leaves out a `batch`'s, is among `ranks`.
pub fn require_rank(image: &Picture, batch: bool, ranks: RangeInclusive<usize>) -> Result<()> {
    let sides = image.sides();
    // Its rows would pass for separate images.
    ensure!(
        !batch || sides.len() > 2,
        "it is one picture, but --batch needs a stack; several files are treated one by one already"
    );
    let rank = sides.len() - usize::from(batch);
    let (least, most) = (*ranks.start(), *ranks.end());
    if !batch && rank == most + 1 {
        let each = if most == 3 { "volume" } else { "picture" };
        let or_else = if image.channels.has_axis() {
            ""
        } else {
            ", or --channel-axis if one holds channels"
        };
        bail!(
            "its axes {sides:?} form a series of {each}s; pass --batch to take them one by one{or_else}"
        );
    }
    ensure!(rank >= least, "it has the axes {sides:?}, but this command needs at least {least}");
    ensure!(
        rank <= most,
        "it has the axes {sides:?}, but this command takes {most}, and one more with --batch"
    );
    Ok(())
}

/// Fails if any sample has the value that the file gives to missing ones.
pub fn require_nothing_missing(image: &Picture) -> Result<()> {
    let Some(no_data) = image.notes.no_data.filter(|value| !value.is_nan()) else { return Ok(()) };
    let missing = Census::of(&image.samples, Some(no_data), None)?.missing;
    ensure!(
        missing == 0,
        "it marks {missing} sample(s) as missing, with the value {no_data}; fill them first, or \
         pass --ignore-no-data to take that as a value"
    );
    Ok(())
}

fn parse_channel_axis(text: &str) -> Result<ChannelAxis, &'static str> {
    match text.parse() {
        Ok(axis) => Ok(ChannelAxis::At(axis)),
        Err(_) if text.eq_ignore_ascii_case("none") => Ok(ChannelAxis::None),
        Err(_) => Err("expected a whole number or none"),
    }
}
