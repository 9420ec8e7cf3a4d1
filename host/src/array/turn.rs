//! Taking an array's axes in the order of its memory, for work that treats all spatial axes alike.

use super::{Axes, Layout, Source, Target};

/// The order in which the axes of an array lie, so that it needs no reordering.
pub(crate) struct Turn {
    order: Vec<Option<usize>>,
    /// The roles of the axes in that order.
    pub axes: Axes,
    /// For each spatial axis in that order, which of the array's spatial axes it is.
    pub spatial: Vec<usize>,
}

impl Turn {
    /// That of an `image` without gaps that is not row-major, if its frames stay first and its channels
    /// lie before or after all spatial axes.
    pub fn of(image: &Source, layout: &Layout) -> Option<Self> {
        let order = image.strided().is_turned().then(|| image.strided().memory_order())?;
        let (first, last) = (usize::from(layout.batch), order.len() - 1);
        let channel_axis = order.iter().position(|&axis| Some(axis) == layout.channel_axis);
        let spatial = order[first..].iter().filter(|&&axis| Some(axis) != layout.channel_axis);
        let index = |&axis: &usize| layout.spatial_axes().take_while(|&other| other < axis).count();
        let keeps_roles = (!layout.batch || order[0] == 0)
            && channel_axis.is_none_or(|axis| axis == first || axis == last);
        keeps_roles.then(|| Self {
            spatial: spatial.map(index).collect(),
            axes: Layout { channel_axis, ..layout.clone() }.axes(),
            order: order.iter().copied().map(Some).collect(),
        })
    }

    pub fn source<'a>(&self, image: &Source<'a>) -> Source<'a> {
        image.with_axes(&self.order)
    }

    pub fn target<'a>(&self, out: Target<'a>) -> Target<'a> {
        out.with_axes(&self.order)
    }
}
