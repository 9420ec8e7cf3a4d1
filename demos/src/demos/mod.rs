//! One file for each family of operations.

mod denoise;
mod matching;
mod red_eye;
mod resize;
mod sfego;
mod warp;

use anyhow::Result;
use clap::ValueEnum;

use crate::gallery::Section;
use crate::studio::Studio;

/// What `cargo xtask run` can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Demo {
    /// All of them
    Demos,
    /// Five denoisers, on an image and on a volume
    Denoise,
    /// Spatial-frequency bands of a picture and of a volume
    Sfego,
    /// Template matching
    Match,
    /// Both methods of red-eye removal
    RedEye,
    /// Block means
    Downsample,
    /// The filters of resize
    Resize,
    /// The filters and borders of affine warps
    Warp,
    /// A face aligned by its eyes
    Align,
}

impl Demo {
    /// The sections that are this demo's own.
    pub(crate) fn run(self, studio: &Studio) -> Result<Vec<Section>> {
        let sections: &[fn(&Studio) -> Result<Section>] = match self {
            Self::Demos => &[],
            Self::Denoise => &[denoise::image, denoise::volume],
            Self::Sfego => &[sfego::image, sfego::volume],
            Self::Match => &[matching::find],
            Self::RedEye => &[red_eye::remove],
            Self::Downsample => &[resize::downsample],
            Self::Resize => &[resize::shrink, resize::enlarge],
            Self::Warp => &[warp::filters, warp::borders],
            Self::Align => &[warp::align],
        };
        sections.iter().map(|section| section(studio)).collect()
    }
}
