//! The type that a result is written in, and what happens to its values on the way.

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};

use super::census::{Census, full_range, opaque_level};
use crate::DType;
use crate::array::Room;
use crate::command::picture::{alpha, without_alpha};
use crate::io::{Format, Notes, Picture};

/// Floats overshoot, so this share of them may saturate unasked.
const MOST_CLIPPED_FLOATS: f64 = 0.01;
/// Fractions that round to fewer integers than this are lost.
const FEWEST_LEVELS: f64 = 16.0;

/// The type of the results.
#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub struct Typing {
    /// The type of the samples written [default: the input's]
    #[arg(long = "type", value_name = "TYPE")]
    sample_type: Option<SampleType>,
    /// How values go into that type: keep them, scale the full range of the input's type (0 to 1
    /// for floats) to it, or scale LOW,HIGH to it [default: keep, unless that ruins the picture]
    #[arg(long, value_name = "keep|full|LOW,HIGH", value_parser = parse_levels)]
    #[arg(requires = "sample_type", allow_hyphen_values = true)]
    levels: Option<Levels>,
    /// Whether the subcommand has these options.
    #[arg(skip = true)]
    pub is_offered: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum SampleType {
    U8,
    U16,
    I16,
    F32,
}

#[derive(Clone, Copy)]
enum Levels {
    Keep,
    Full,
    Between([f64; 2]),
}

/// From the values that an operation gives to those in the file.
#[derive(Clone, Copy)]
pub struct Conversion {
    pub dtype: DType,
    /// The values that become black and white, unless all stay as they are.
    range: Option<[f64; 2]>,
    /// The number of channels, and the factor for the last, if that is alpha.
    alpha: Option<(usize, f64)>,
    /// What is written for NaN, which stands for missing samples during the work.
    no_data: Option<f64>,
}

impl Typing {
    pub fn dtype_for(&self, image: &Picture) -> DType {
        match (self.sample_type, image.samples.dtype()) {
            (Some(SampleType::U8), _) => DType::U8,
            (Some(SampleType::U16), _) => DType::U16,
            (Some(SampleType::I16), _) => DType::I16,
            (Some(SampleType::F32), _) => DType::F32,
            (None, own) => own,
        }
    }

    /// Fails where the values of `image` would be lost without the arguments' asking for it.
    pub fn plan(&self, image: &Picture, format: Format) -> Result<Conversion> {
        let (own, dtype) = (image.samples.dtype(), self.dtype_for(image));
        if self.sample_type.is_none() {
            if let Some(why) = Census::loss_in_f32(image, true)? {
                bail!(
                    "{why}{}",
                    if self.is_offered { "; pass --type f32 to accept that" } else { "" }
                );
            }
        } else if self.levels.is_none() && dtype != own && !dtype.is_float() {
            require_kept_well(image, dtype, format)?;
        }
        let range = match self.levels {
            None | Some(Levels::Keep) => None,
            Some(Levels::Full) => Some(full_range(own)),
            Some(Levels::Between(range)) => Some(range),
        };
        let scales_alpha = range.is_some() || (dtype != own && !dtype.is_float());
        let gain = if scales_alpha { full_range(dtype)[1] / opaque_level(image)? } else { 1.0 };
        let alpha =
            image.channels.has_alpha().then(|| (image.samples.shape()[image.sides().len()], gain));
        let no_data =
            image.notes.no_data.map(|value| match (f64::from(value as f32), full_range(dtype)) {
                (single, _) if dtype.is_float() && single.is_infinite() && value.is_finite() => {
                    f64::from(f32::MAX).copysign(value)
                }
                (value, _) if dtype.is_float() => value,
                (value, [low, high]) => value.round().max(low).min(high),
            });
        Ok(Conversion { dtype, range, alpha, no_data })
    }
}

impl Conversion {
    /// Whether to round and saturate is all that it does.
    pub fn keeps_values(&self) -> bool {
        self.range.is_none()
            && self.no_data.is_none()
            && self.alpha.is_none_or(|(_, gain)| gain == 1.0)
    }

    /// Fails if `pixel`, given as `option`, would not reach the result. One value serves all channels.
    pub fn require_kept(&self, option: &str, pixel: &[f64]) -> Result<()> {
        let (dtype, [low, high]) = (self.dtype, full_range(self.dtype));
        let has_range =
            |value: f64| !(dtype.is_float() || value.is_nan() && self.no_data.is_some());
        let alpha = self.alpha.filter(|&(count, _)| [1, count].contains(&pixel.len()));
        let colours = &pixel[..alpha.map_or(pixel.len(), |(count, _)| pixel.len().min(count - 1))];
        for &value in colours {
            let (is_kept, single) = (has_range(value) && self.range.is_none(), value as f32);
            ensure!(
                !is_kept || (low..=high).contains(&value),
                "{option} is {value}, but the result's {dtype} holds {low} to {high}"
            );
            let is_rounded = is_kept && (f64::from(single).min(high) - value).abs() >= 0.5;
            ensure!(
                !is_rounded && single.is_finite() == value.is_finite(),
                "{option} is {value:?}, which f32, in which the work is done, cannot hold"
            );
        }
        if let (Some((_, gain)), Some(&value)) = (alpha, pixel.last()) {
            ensure!(
                !has_range(value) || (low..=high).contains(&(value * gain).round()),
                "{option} has an alpha of {value}, but opaque is {}",
                (high / gain) as f32
            );
        }
        Ok(())
    }

    /// What holds for the converted values.
    pub fn notes(&self, mut notes: Notes) -> Notes {
        if self.range.is_some() {
            (notes.calibration, notes.band_scales) = Default::default();
            notes.colour_space = notes.colour_space.scaled();
        }
        Notes { no_data: self.no_data, ..notes }
    }

    /// Converts a row-major array of f32 in its place, short of rounding.
    pub fn apply(&self, samples: &mut Room) {
        let [black, white] = full_range(self.dtype);
        let [low, high] = self.range.unwrap_or([black, white]);
        let gain = (white - black) / (high - low);
        let offset = black - low * gain;
        let values = bytemuck::cast_slice_mut::<u8, f32>(samples.bytes_mut());
        for (index, value) in values.iter_mut().enumerate() {
            *value = match (self.alpha, self.no_data, f64::from(*value)) {
                (Some((count, gain)), _, alpha) if index % count == count - 1 => alpha * gain,
                (_, Some(no_data), value) if value.is_nan() => no_data,
                (_, Some(no_data), value) => self.apart_from(no_data, value * gain + offset),
                (_, _, value) => value * gain + offset,
            } as f32;
        }
    }

    /// `value`, or the nearest other one if it would be written as `no_data`.
    fn apart_from(&self, no_data: f64, value: f64) -> f64 {
        if self.dtype.is_float() {
            let single = value as f32;
            return if single == no_data as f32 { single.next_up().into() } else { value };
        }
        let [least, greatest] = full_range(self.dtype);
        if (value.clamp(least, greatest) - no_data).abs() > 0.5 {
            value
        } else if no_data == greatest || (value < no_data && no_data > least) {
            no_data - 1.0
        } else {
            no_data + 1.0
        }
    }
}

/// Values keep their scale, which can leave nothing of a picture in another integer type.
fn require_kept_well(image: &Picture, dtype: DType, format: Format) -> Result<()> {
    let colours = without_alpha(image.with_samples(image.samples.view())).samples;
    let census = Census::of(&colours, image.notes.no_data, Some(dtype))?;
    let Census { least, greatest, undefined, clipped, .. } = census;
    let (len, is_float) = (colours.source().len(), colours.dtype().is_float());
    let in_alpha = alpha(image)
        .filter(|_| is_float)
        .map(|alpha| Census::of(&alpha, None, None))
        .transpose()?;
    // In colours they are written as the value for missing samples, if there is one.
    let in_colours = if image.notes.no_data.is_some() { 0 } else { undefined };
    let undefined = in_colours + in_alpha.map_or(0, |census| census.undefined);
    ensure!(
        undefined == 0,
        "{undefined} of its values are NaN, which {dtype} cannot hold; pass --levels to write them as 0"
    );
    let is_for_the_eye = match format {
        Format::Npy => false,
        Format::Tiff => image.channels.is_colour() || image.channels.has_alpha(),
        _ => true,
    };
    let harm = if clipped as f64 > if is_float { MOST_CLIPPED_FLOATS * len as f64 } else { 0.0 } {
        format!("{clipped} of {len} would saturate")
    } else if !census.are_whole && census.span() > 0.0 && census.span() < FEWEST_LEVELS {
        "rounding would leave a few levels".to_owned()
    } else if is_for_the_eye && dtype != DType::U8 && greatest > 0.0 && greatest <= 255.0 {
        "the picture would look black".to_owned()
    } else {
        return Ok(());
    };
    let [black, white] = full_range(colours.dtype());
    let full = match greatest < 2.0 * white && census.span() > (white - black) / 100.0 {
        true => format!("--levels full to scale {black}..{white}, "),
        false => String::new(),
    };
    let [least, greatest] = [least as f32, greatest as f32];
    bail!(
        "its values run from {least} to {greatest}, so as {dtype} {harm}; pass --levels \
         {least},{greatest} to scale those to {dtype}, {full}or --levels keep"
    )
}

fn parse_levels(text: &str) -> Result<Levels> {
    let numbers: Result<Vec<f64>, _> = text.split(',').map(|part| part.trim().parse()).collect();
    Ok(match (text, numbers.as_deref()) {
        ("keep", _) => Levels::Keep,
        ("full", _) => Levels::Full,
        (_, Ok(&[low, high])) => {
            ensure!((high - low).is_normal(), "LOW and HIGH must be finite and differ");
            Levels::Between([low, high])
        }
        _ => bail!("expected keep, full, or two numbers such as 0,4095"),
    })
}
