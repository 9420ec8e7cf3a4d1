//! What a file's first page says about the samples of all its pages.

use super::view::Decoder;
use super::{geo, imagej};

/// How a file's writer treats samples.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Style {
    /// As the tags say.
    #[default]
    Standard,
    /// As the tags say, but `tifffile` tags booleans as white for zero unasked.
    Tifffile,
    /// A palette, or white for zero, only shows the values.
    ImageJ,
    /// Also, u16 stands for i16.
    SignedImageJ,
}

#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub style: Style,
    /// Whether samples of under 8 bits are data, such as classes of land, and not shades of grey.
    pub is_geo: bool,
    /// The stored value that marks a missing sample.
    pub no_data: Option<f64>,
}

impl Dialect {
    /// That of the decoder's page, which has this `description`.
    pub fn current(decoder: &mut Decoder, description: &str, is_from_tifffile: bool) -> Self {
        let style = match imagej::wrote(description) {
            true if imagej::is_signed(description) => Style::SignedImageJ,
            true => Style::ImageJ,
            false if is_from_tifffile => Style::Tifffile,
            false => Style::Standard,
        };
        Self { style, is_geo: geo::is_described(decoder), no_data: geo::no_data(decoder) }
    }
}
