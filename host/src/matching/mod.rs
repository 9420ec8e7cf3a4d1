//! Template matching by zero-mean normalised cross-correlation.
//!
//! ```
//! use oxel::{Device, Operation, matching::{FindMatches, MatchTemplate}, ndarray::{Array2, s}};
//!
//! let scene = Array2::from_shape_fn((60, 80), |(y, x)| ((y * y * 7 + x * x * 3 + x * y) % 251) as u8);
//! let matching = MatchTemplate::new(scene.slice(s![20..29, 30..41]));
//! assert_eq!(matching.run(&Device::cpu(), &scene)?.shape(), [52, 70]);
//!
//! let best = FindMatches::new(matching).count(1).run(&Device::cpu(), &scene)?;
//! assert_eq!(best.positions.row(0).to_vec(), [20, 30]);
//! # Ok::<(), oxel::Error>(())
//! ```

mod cpu;
mod find;
mod gpu;
mod job;
mod mask;
mod tiling;

pub(crate) use find::Pending;
pub use find::{FindMatches, Matches};

use crate::{
    Axes, DType, Device, Element, Operation, Result,
    array::{Source, Spec, Target},
    device::Backend,
    large::{Halo, Pieces},
    operation::Checked,
};
use derive_setters::Setters;
use job::Job;
use ndarray::ArrayD;
use strum::{Display, EnumString, VariantNames};

/// The input and the scores of a piece, a copy of each for the transfer, and room for the channels'
/// terms before they are combined.
const BYTES_A_SAMPLE: usize = 20;

/// Which windows get a score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    /// Those inside the image. A score's index is its window's first corner.
    #[default]
    Valid,
    /// One for each pixel, starting half a template (rounded down) before it. Edge pixels repeat.
    Same,
}

/// How the channels make one score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Combine {
    /// Covariances and variances are summed over the channels before dividing.
    #[default]
    Joint,
    /// The mean of the channels' scores.
    Mean,
    /// The product of the channels' scores.
    Product,
}

/// Scores each window of a 2D or 3D image by its correlation with a template, from -1 to 1.
///
/// The result is `f32` without a channel axis. It is within 1e-5 of exact, or 1e-4 with floats or a
/// mask, and exactly 0 where the window or the template is constant.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct MatchTemplate<'a> {
    /// What to look for: an array of any type with the axes of one frame of the image.
    #[setters(skip)]
    pub template: Source<'a>,
    /// Which windows get a score.
    pub mode: Mode,
    /// The weight of each template pixel: finite, at least 0 and not all 0. It has no channel axis.
    pub mask: Option<ArrayD<f64>>,
    /// The roles of the image's axes.
    pub axes: Axes,
    /// How the channels make one score.
    pub combine: Combine,
    /// Whether NaN or an infinity is an error. If not, the scores that one touches mean nothing.
    pub check_finite: bool,
}

impl<'a> MatchTemplate<'a> {
    /// A search for `template`.
    pub fn new(template: impl Into<Source<'a>>) -> Self {
        Self {
            template: template.into(),
            mode: Mode::default(),
            mask: None,
            axes: Axes::default(),
            combine: Combine::default(),
            check_finite: true,
        }
    }
}

impl Operation for MatchTemplate<'_> {
    type Output<T: Element> = f32;
    type Info = ();
    const GOES_IN_PIECES: bool = true;

    fn output(&self, image: &Source) -> Result<Spec> {
        Ok(Spec { dtype: DType::F32, shape: Job::new(self, image)?.shape() })
    }

    fn execute(&self, device: &Device, image: Source, mut out: Target, _: Checked) -> Result<()> {
        let job = Job::new(self, &image)?;
        let backend = device.backend(&image, Some(&out), job.cost())?;
        let arrays = [
            (job.image.strided().clone(), image.dtype().pixel()),
            (out.strided().clone(), DType::F32),
        ];
        let outcome =
            backend.unless_too_large(&arrays, 0, || score(&backend, &job, out.reborrow()))?;
        outcome.or_else(|work| work.instead(|| self.score_in_pieces(&backend, &job, &image, out)))
    }
}

impl MatchTemplate<'_> {
    fn score_in_pieces(
        &self,
        backend: &Backend,
        job: &Job,
        image: &Source,
        out: Target,
    ) -> Result<()> {
        job.found_not_finite()?;
        let layout = &job.image_layout;
        let settled = Self { axes: layout.axes(), check_finite: false, ..self.clone() };
        let reach = |&side: &usize| match self.mode {
            Mode::Valid => [0, side - 1],
            Mode::Same => [side / 2, (side - 1) / 2],
        };
        let reaches =
            layout.batch.then_some([0; 2]).into_iter().chain(job.template_sides.iter().map(reach));
        let axes = (0..).filter(|&axis| Some(axis) != layout.channel_axis);
        let halos = axes.zip(reaches).map(|(axis, reach)| Some(Halo { axis, reach })).collect();
        let work = &|device: &Device, piece: Source, out: Target| {
            let job = Job::new(&settled, &piece)?;
            score(&device.backend(&piece, Some(&out), job.cost())?, &job, out)
        };
        Pieces { halos, bytes_a_sample: BYTES_A_SAMPLE, work }.run(backend, image, out)
    }
}

fn score(backend: &Backend, job: &Job, out: Target) -> Result<()> {
    match backend {
        Backend::Cpu(on) => out.fill_on_cpu(on, |out| cpu::score(on, job, out)),
        Backend::Gpu(on) => out.fill_on_gpu(on, |out| gpu::score(on, job, out)),
    }
}
