//! Which axes of an array are space, channels and frames.

use crate::{Error, Result};
use std::ops::RangeInclusive;

/// Which axis holds an image's channels. It is never guessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChannelAxis {
    /// No channels, but a shape that looks like a colour picture's is an error.
    #[default]
    Unstated,
    /// No channels, whatever the shape.
    None,
    /// This axis. Negative numbers count from the end.
    At(isize),
}

impl ChannelAxis {
    /// Whether `shape` may be a colour picture's, so that its channel axis must be stated.
    pub(crate) fn is_needed_for(shape: &[usize]) -> bool {
        matches!(shape, [_, .., _, 2..=4])
    }
}

/// The roles of an array's axes. Those not named here are spatial.
///
/// ```
/// use oxel::{Axes, Device, Operation, geometry::Resize, ndarray::Array4};
///
/// let frames = Array4::<u8>::zeros((16, 3, 48, 64));
/// let halve = Resize::new([24, 32]).axes(Axes::channels_at(1).batched());
/// assert_eq!(halve.run(&Device::auto(), &frames)?.shape(), [16, 3, 24, 32]);
/// # Ok::<(), oxel::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Axes {
    /// The axis that holds channels.
    pub channel_axis: ChannelAxis,
    /// Whether the first axis counts separate images.
    pub batch: bool,
}

impl Axes {
    /// Every axis is spatial.
    pub const GREY: Self = Self { channel_axis: ChannelAxis::None, batch: false };

    /// The last axis holds channels, as in a colour picture.
    pub const CHANNELS_LAST: Self = Self::channels_at(-1);

    /// The axis `axis` holds channels. Negative numbers count from the end.
    pub const fn channels_at(axis: isize) -> Self {
        Self { channel_axis: ChannelAxis::At(axis), batch: false }
    }

    /// The same roles, with a first axis that counts separate images.
    pub const fn batched(self) -> Self {
        Self { batch: true, ..self }
    }

    /// Applies the roles to the array `name`, which must not be empty and must be left with a
    /// number of spatial axes in `ranks`.
    pub fn resolve(
        self,
        name: &'static str,
        shape: &[usize],
        ranks: RangeInclusive<usize>,
    ) -> Result<Layout> {
        super::source::require_samples(name, shape)?;
        let channel_axis = self.channel_index(shape)?;
        let is_spatial = |axis: &usize| Some(*axis) != channel_axis && !(self.batch && *axis == 0);
        let spatial: Vec<_> = (0..shape.len()).filter(is_spatial).map(|axis| shape[axis]).collect();
        if !ranks.contains(&spatial.len()) {
            let (least, most) = ranks.into_inner();
            let count =
                if least == most { least.to_string() } else { format!("{least} to {most}") };
            let expected = format!("an array with {count} axes besides `channel_axis` and `batch`");
            return Err(Error::shape(name, shape, expected));
        }
        let frames = if self.batch { shape[0] } else { 1 };
        let channels = channel_axis.map_or(1, |axis| shape[axis]);
        Ok(Layout { frames, channels, spatial, channel_axis, batch: self.batch })
    }

    fn channel_index(self, shape: &[usize]) -> Result<Option<usize>> {
        match self.channel_axis {
            ChannelAxis::Unstated if ChannelAxis::is_needed_for(shape) => Err(Error::argument(
                "channel_axis",
                format!("not given for the shape {shape:?}, which may be a colour picture's"),
                "stated: pass channel_axis=-1 for colour, or channel_axis=None for a volume",
            )),
            ChannelAxis::Unstated | ChannelAxis::None => Ok(None),
            ChannelAxis::At(axis) => {
                let index = if axis < 0 {
                    shape.len().checked_add_signed(axis)
                } else {
                    Some(axis as usize)
                };
                let besides = if self.batch { " other than the batch's" } else { "" };
                match index {
                    Some(index) if (usize::from(self.batch)..shape.len()).contains(&index) => {
                        Ok(Some(index))
                    }
                    _ => Err(Error::argument(
                        "channel_axis",
                        axis,
                        format!("an axis of the shape {shape:?}{besides}"),
                    )),
                }
            }
        }
    }
}

/// An array's shape, sorted by the roles of its axes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The number of separate images: 1 without a batch.
    pub frames: usize,
    /// The number of channels: 1 without a channel axis.
    pub channels: usize,
    /// The spatial sides, in array order.
    pub spatial: Vec<usize>,
    /// The index of the channel axis in the array.
    pub channel_axis: Option<usize>,
    /// Whether the array's first axis counts frames.
    pub batch: bool,
}

impl Layout {
    /// The number of samples in one channel of one frame.
    pub fn plane_len(&self) -> usize {
        self.spatial.iter().product()
    }

    /// The indices of the spatial axes in the array.
    pub(crate) fn spatial_axes(&self) -> impl Iterator<Item = usize> {
        let axes = (usize::from(self.batch)..).filter(|&axis| Some(axis) != self.channel_axis);
        axes.take(self.spatial.len())
    }

    /// The roles of the axes, stated so that they hold for any part of the array.
    pub(crate) fn axes(&self) -> Axes {
        let at = |axis| ChannelAxis::At(axis as isize);
        Axes { channel_axis: self.channel_axis.map_or(ChannelAxis::None, at), batch: self.batch }
    }

    /// The same, once the channels have moved before the spatial axes.
    pub(crate) fn planar_axes(&self) -> Axes {
        Self { channel_axis: self.channel_axis.map(|_| self.batch.into()), ..self.clone() }.axes()
    }

    /// The shape of an array with this layout.
    pub fn shape(&self) -> Vec<usize> {
        let frames = self.batch.then_some(self.frames);
        let mut shape: Vec<_> = frames.into_iter().chain(self.spatial.iter().copied()).collect();
        if let Some(axis) = self.channel_axis {
            shape.insert(axis, self.channels);
        }
        shape
    }
}
