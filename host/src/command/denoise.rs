//! `oxel denoise`.

mod options;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;

use super::files::{Files, require_nothing_missing};
use super::names::{dashed, dashed_names, with_default};
use super::picture::{change_colours, without_alpha};
use super::session::Session;
use crate::array::{Source, Target};
use crate::io::Samples;
use crate::nlm::Nlm;
use crate::regularise::{About, AnyRegulariser, Method, Weight};
use crate::{Axes, Device, Operation};
use options::Options;

const NLM: &str = "nlm";

const EXAMPLES: &str = "\
Examples:
  oxel denoise photo.png clean.png
  oxel denoise scan.tif clean.tif --method fgp-tv --weight 0.08
  oxel denoise slices/ volume.tif --stack --method pd-tv --nonnegative
  oxel denoise scan.tif clean.tif --method fgp-dtv --reference scan.npy
  oxel denoise photos/ clean/ --method nlm

Strengths are in the image's own units. One that is not given follows the noise, and the values
used are printed.";

/// Removes noise by total variation, diffusion or non-local means
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Denoise {
    /// The denoiser; fgp-tv suits flat regions with sharp edges, and nlm texture
    #[arg(long, default_value = "fgp-tv", value_parser = dashed_names(methods_that(|_| true).into_iter().chain([NLM])))]
    method: String,
    #[command(flatten)]
    iterative: Iterative,
    #[command(flatten)]
    non_local: NonLocal,
    #[command(flatten)]
    files: Files,
}

/// The names of the iterative methods of which `holds`.
fn methods_that(holds: fn(&About) -> bool) -> Vec<&'static str> {
    let all = AnyRegulariser::all().into_iter().map(|regulariser| regulariser.method.about());
    all.filter(holds).map(|about| about.name).collect()
}

/// The help of an option for the methods of which `holds`.
fn with_methods(help: &str, holds: fn(&About) -> bool) -> String {
    format!("{help} [{}]", dashed(&methods_that(holds).join(", ")))
}

#[derive(Args)]
#[command(next_help_heading = "Total variation and diffusion")]
struct Iterative {
    /// How strongly to smooth
    #[arg(long)]
    weight: Option<f32>,
    #[arg(long, value_name = "FILE", conflicts_with = "weight", help = with_methods(
        "An image or array with a weight for each pixel",
        |about| about.takes_map,
    ))]
    weight_map: Option<PathBuf>,
    #[arg(long, value_name = "FILE", help = with_methods(
        "An image or array of the input's size, whose edges are spared",
        |about| about.needs_reference,
    ))]
    reference: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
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
        let needs_reference = methods_that(|about| about.needs_reference).contains(&&*self.method);
        if needs_reference && self.iterative.reference.is_none() {
            bail!("--method {} needs --reference", dashed(&self.method));
        }
        let open = |path: &Option<PathBuf>| {
            let image = path.as_deref().map(|path| self.files.reading.companion(path, None));
            image.transpose().map(|image| image.map(|image| without_alpha(image).samples))
        };
        let (map, reference) =
            (open(&self.iterative.weight_map)?, open(&self.iterative.reference)?);
        self.files.transform_each(session, &|device, task| {
            let axes = task.axes(2..=3)?;
            require_nothing_missing(&task.image)?;
            let (clean, used) = change_colours(task, |image, out| {
                let call = Call { device, image, out, axes };
                match self.method.as_str() {
                    NLM => self.non_local.run(call),
                    method => self.iterative.run(method, map.as_ref(), reference.as_ref(), call),
                }
            })?;
            Ok((clean, Some(format!("{}, {used}", dashed(&self.method)))))
        })
    }

    /// An option that did nothing would mislead.
    fn refuse_other_methods_options(&self) -> Result<()> {
        let (own, nlm) = (&self.iterative, &self.non_local);
        let arrays = [
            ("weight", own.weight.is_some(), methods_that(|_| true)),
            ("weight-map", own.weight_map.is_some(), methods_that(|about| about.takes_map)),
            ("reference", own.reference.is_some(), methods_that(|about| about.needs_reference)),
        ];
        let non_local = [
            ("h", nlm.h.is_some()),
            ("sigma", nlm.sigma.is_some()),
            ("search-radius", nlm.search_radius.is_some()),
            ("patch-radius", nlm.patch_radius.is_some()),
            ("patch-sigma", nlm.patch_sigma.is_some()),
            ("centre-weight", nlm.centre_weight.is_some()),
        ];
        let non_local = non_local.map(|(option, is_given)| (option, is_given, vec![NLM]));
        let fixed = arrays.into_iter().chain(non_local);
        let fixed = fixed.map(|(option, is_given, methods)| (option.to_owned(), is_given, methods));
        for (option, is_given, methods) in fixed.chain(own.options.uses()) {
            if is_given && !methods.contains(&self.method.as_str()) {
                let (methods, method) = (dashed(&methods.join(" or ")), dashed(&self.method));
                bail!("--{option} is for --method {methods}, not {method}");
            }
        }
        Ok(())
    }
}

/// A companion with one channel, or without an axis for them, serves them all.
fn for_all_channels<'a>(companion: &'a Samples, call: &Call) -> Samples<'a> {
    let has_channels = call.axes.channel_axis == Axes::CHANNELS_LAST.channel_axis;
    let channels = call.image.shape().split_last().filter(|_| has_channels);
    match channels.and_then(|(&count, sides)| Some((count, companion.shape().strip_prefix(sides)?)))
    {
        Some((count, [])) => companion.view().repeated(count),
        Some((count, [1])) => companion.view().channel(0).repeated(count),
        _ => companion.view(),
    }
}

impl Iterative {
    fn run(
        &self,
        method: &str,
        map: Option<&Samples>,
        reference: Option<&Samples>,
        call: Call,
    ) -> crate::Result<String> {
        let shared = [map, reference].map(|companion| Some(for_all_channels(companion?, &call)));
        let [map, reference] = shared.each_ref().map(|shared| shared.as_ref().map(Source::from));
        let mut regulariser = AnyRegulariser::named(method)?.axes(call.axes);
        regulariser.weight = map.map(Weight::Map).or(self.weight.map(Weight::Uniform));
        regulariser.reference = reference;
        self.options.configure(&mut regulariser);
        let info = regulariser.run_into(call.device, call.image, call.out)?;
        let values = info.values.iter().map(|(name, value)| format!("{} {value}, ", dashed(name)));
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
            ..defaults
        };
        let used = nlm.run_into(call.device, call.image, call.out)?;
        let Nlm { search_radius, patch_radius, .. } = nlm;
        Ok(format!(
            "h {}, sigma {}, search radius {search_radius}, patch radius {patch_radius}",
            used.h, used.sigma
        ))
    }
}
