//! `oxel denoise`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use ndarray::{ArrayD, Axis};

use super::files::Files;
use super::names::with_default;
use super::picture::{change_colours, colours};
use super::session::Session;
use crate::array::{Source, Target};
use crate::io;
use crate::nlm::Nlm;
use crate::regularise::{
    Diffusion4, Fgp, FgpTv, FourthOrder, Method, Pd, PdTv, Regulariser, Rof, RofTv, Weight,
};
use crate::{Axes, Device, Operation};

const EXAMPLES: &str = "\
Examples:
  oxel denoise photo.png clean.png
  oxel denoise scan.tif clean.tif --method fgp-tv --weight 0.08
  oxel denoise slices/ volume.tif --stack --method pd-tv --nonnegative
  oxel denoise photos/ clean/ --method nlm

Strengths are in the image's own units. One that is not given follows the noise, and the values
used are printed.";

/// Removes noise by total variation, diffusion or non-local means
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Denoise {
    /// The denoiser; fgp-tv suits flat regions with sharp edges, and nlm texture
    #[arg(long, default_value = "fgp-tv")]
    method: Name,
    #[command(flatten)]
    iterative: Iterative,
    #[command(flatten)]
    non_local: NonLocal,
    #[command(flatten)]
    files: Files,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Name {
    #[value(alias = "fgp_tv")]
    FgpTv,
    #[value(alias = "pd_tv")]
    PdTv,
    #[value(alias = "rof_tv")]
    RofTv,
    Diffusion4,
    Nlm,
}

#[derive(Args)]
#[command(next_help_heading = "Total variation and diffusion")]
struct Iterative {
    /// How strongly to smooth
    #[arg(long)]
    weight: Option<f32>,
    /// An image or array with a weight for each pixel (the TV methods)
    #[arg(long, value_name = "FILE", conflicts_with = "weight")]
    weight_map: Option<PathBuf>,
    #[arg(long, help = by_method(
        "The most iterations",
        [Fgp::ITERATIONS, Pd::ITERATIONS, Rof::ITERATIONS, FourthOrder::ITERATIONS].map(|n| n as f32),
    ))]
    iterations: Option<u32>,
    #[arg(long, help = by_method(
        "Stop once a step is this share of the distance from the input; 0 never stops",
        [Fgp::TOLERANCE, Pd::TOLERANCE, Rof::TOLERANCE, FourthOrder::TOLERANCE],
    ))]
    tolerance: Option<f32>,
    /// Favour edges along the axes (fgp-tv, pd-tv)
    #[arg(long)]
    anisotropic: bool,
    /// Keep the result from going below 0 (fgp-tv, pd-tv)
    #[arg(long)]
    nonnegative: bool,
    #[arg(long, help = with_default("Divides the dual step (pd-tv)", Pd::default().lipschitz))]
    lipschitz: Option<f32>,
    #[arg(long, help = with_default(
        "The time step (rof-tv, diffusion4)",
        format_args!("{} for rof-tv, else a quarter of the stable limit", Rof::default().step),
    ))]
    step: Option<f32>,
    /// The slope above which smoothing weakens (diffusion4)
    #[arg(long)]
    edge: Option<f32>,
}

#[derive(Args)]
#[command(next_help_heading = "Non-local means")]
struct NonLocal {
    /// How strongly to smooth
    #[arg(long)]
    h: Option<f32>,
    /// The noise's standard deviation [default: estimated, or 0 with --h]
    #[arg(long)]
    sigma: Option<f32>,
    #[arg(long, help = with_default("How far to look for like patches", Nlm::new().search_radius))]
    search_radius: Option<usize>,
    #[arg(long, help = with_default("How far a patch reaches", Nlm::new().patch_radius))]
    patch_radius: Option<usize>,
    /// Weigh a patch by a Gaussian of this width, not evenly
    #[arg(long)]
    patch_sigma: Option<f32>,
    #[arg(long, help = with_default("A pixel's weight in its own mean", Nlm::new().centre_weight))]
    centre_weight: Option<f32>,
}

/// What every method is called with.
struct Call<'a> {
    device: &'a Device,
    image: Source<'a>,
    out: Target<'a>,
    axes: Axes,
}

impl Denoise {
    pub fn run(self, session: Session) -> Result<()> {
        self.refuse_other_methods_options()?;
        let map = self.iterative.weight_map.as_ref().map(io::read).transpose()?;
        let map = map.map(|map| colours(&map).to_array::<f32>()).transpose()?;
        self.files.transform_each(session, &|device, image, axes| {
            let (clean, used) = change_colours(image, |image, out| {
                let call = Call { device, image, out, axes };
                match self.method {
                    Name::Nlm => self.non_local.run(call),
                    method => self.iterative.run(method, map.as_ref(), call),
                }
            })?;
            Ok((clean, Some(format!("{}, {used}", self.method))))
        })
    }

    /// An option that did nothing would mislead.
    fn refuse_other_methods_options(&self) -> Result<()> {
        use Name::*;
        let (own, nlm) = (&self.iterative, &self.non_local);
        let iterative = &[FgpTv, PdTv, RofTv, Diffusion4][..];
        let options = [
            ("weight", own.weight.is_some(), iterative),
            ("weight-map", own.weight_map.is_some(), &[FgpTv, PdTv, RofTv]),
            ("iterations", own.iterations.is_some(), iterative),
            ("tolerance", own.tolerance.is_some(), iterative),
            ("anisotropic", own.anisotropic, &[FgpTv, PdTv]),
            ("nonnegative", own.nonnegative, &[FgpTv, PdTv]),
            ("lipschitz", own.lipschitz.is_some(), &[PdTv]),
            ("step", own.step.is_some(), &[RofTv, Diffusion4]),
            ("edge", own.edge.is_some(), &[Diffusion4]),
            ("h", nlm.h.is_some(), &[Nlm]),
            ("sigma", nlm.sigma.is_some(), &[Nlm]),
            ("search-radius", nlm.search_radius.is_some(), &[Nlm]),
            ("patch-radius", nlm.patch_radius.is_some(), &[Nlm]),
            ("patch-sigma", nlm.patch_sigma.is_some(), &[Nlm]),
            ("centre-weight", nlm.centre_weight.is_some(), &[Nlm]),
        ];
        for (option, is_given, methods) in options {
            if is_given && !methods.contains(&self.method) {
                let names: Vec<_> = methods.iter().map(Name::to_string).collect();
                bail!("--{option} is for --method {}, not {}", names.join(" or "), self.method);
            }
        }
        Ok(())
    }
}

impl Iterative {
    fn run(&self, name: Name, map: Option<&ArrayD<f32>>, call: Call) -> crate::Result<String> {
        // A map without channels serves all of them.
        let widened = map.filter(|map| {
            map.ndim() + 1 == call.image.shape().len()
                && call.axes.channel_axis == Axes::CHANNELS_LAST.channel_axis
        });
        let widened = widened.map(|map| map.view().insert_axis(Axis(map.ndim())));
        let shared = widened.as_ref().and_then(|map| map.broadcast(call.image.shape()));
        let map = shared.map(Source::from).or(map.map(Source::from));
        let weight = map.map(Weight::Map).or(self.weight.map(Weight::Uniform));

        let isotropic = !self.anisotropic;
        match name {
            Name::PdTv => {
                let pd = PdTv::default().isotropic(isotropic).nonnegative(self.nonnegative);
                let lipschitz = self.lipschitz.unwrap_or(pd.method.lipschitz);
                self.solve(pd.lipschitz(lipschitz), weight, call)
            }
            Name::RofTv => {
                let step = self.step.unwrap_or(Rof::default().step);
                self.solve(RofTv::default().step(step), weight, call)
            }
            Name::Diffusion4 => {
                self.solve(Diffusion4::default().edge(self.edge).step(self.step), weight, call)
            }
            _ => {
                let fgp = FgpTv::default().isotropic(isotropic).nonnegative(self.nonnegative);
                self.solve(fgp, weight, call)
            }
        }
    }

    fn solve<'a>(
        &self,
        mut regulariser: Regulariser<'a, impl Method>,
        weight: Option<Weight<'a>>,
        call: Call,
    ) -> crate::Result<String> {
        regulariser.weight = weight;
        regulariser.iterations = self.iterations.unwrap_or(regulariser.iterations);
        regulariser.tolerance = self.tolerance.unwrap_or(regulariser.tolerance);
        regulariser.axes = call.axes;
        let info = regulariser.run_into(call.device, call.image, call.out)?;
        let values = info.values.iter().map(|(name, value)| format!("{name} {value}, "));
        let ending = match (regulariser.tolerance > 0.0 && info.iterations > 0, info.converged) {
            (false, _) => "",
            (true, true) => ", converged",
            (true, false) => ", not converged",
        };
        Ok(format!("{}{} iterations{ending}", String::from_iter(values), info.iterations))
    }
}

impl NonLocal {
    fn run(&self, call: Call) -> crate::Result<String> {
        let defaults = Nlm::new();
        let nlm = Nlm {
            h: self.h,
            sigma: self.sigma,
            search_radius: self.search_radius.unwrap_or(defaults.search_radius),
            patch_radius: self.patch_radius.unwrap_or(defaults.patch_radius),
            patch_sigma: self.patch_sigma,
            centre_weight: self.centre_weight.unwrap_or(defaults.centre_weight),
            axes: call.axes,
        };
        let used = nlm.run_into(call.device, call.image, call.out)?;
        let Nlm { search_radius, patch_radius, .. } = nlm;
        Ok(format!(
            "h {}, sigma {}, search radius {search_radius}, patch radius {patch_radius}",
            used.h, used.sigma
        ))
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.to_possible_value().expect("none is skipped").get_name())
    }
}

/// The help of an option with a default for each iterative method, in the order of [`Name`].
fn by_method(help: &str, defaults: [f32; 4]) -> String {
    let methods = Name::value_variants().iter().zip(defaults);
    let defaults: Vec<_> = methods.map(|(name, default)| format!("{name} {default}")).collect();
    with_default(help, defaults.join(", "))
}
