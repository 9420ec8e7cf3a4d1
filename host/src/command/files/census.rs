//! One pass over an input's values, for the checks that depend on them.

use crate::command::picture;
use crate::io::{Picture, Samples};
use crate::{DType, Result};

/// Up to here f32 has every integer.
const GREATEST_EXACT: f64 = (1 << f32::MANTISSA_DIGITS) as f64;

/// The values that are black and white in a type: an integer's whole range, or 0 and 1.
pub fn full_range(dtype: DType) -> [f64; 2] {
    let count = (8.0 * dtype.size() as f64).exp2();
    match dtype.kind() {
        'u' => [0.0, count - 1.0],
        'i' => [-count / 2.0, count / 2.0 - 1.0],
        _ => [0.0, 1.0],
    }
}

pub struct Census {
    /// The least of the finite values that are not missing, or infinity.
    pub least: f64,
    pub greatest: f64,
    /// Whether all of those are whole numbers.
    pub are_whole: bool,
    /// How many samples have the value for no data.
    pub missing: usize,
    /// How many others are NaN.
    pub undefined: usize,
    /// How many of the rest lie beyond the other type's range.
    pub clipped: usize,
}

impl Census {
    /// `other` is an integer type that the samples are to become.
    pub fn of(samples: &Samples, no_data: Option<f64>, other: Option<DType>) -> Result<Self> {
        let [low, high] = other.map_or([f64::NEG_INFINITY, f64::INFINITY], full_range);
        let (held, no_data) = (low - 0.5..high + 0.5, no_data.map(|value| value as f32));
        let (least, greatest) = (f64::INFINITY, f64::NEG_INFINITY);
        let mut census =
            Self { least, greatest, are_whole: true, missing: 0, undefined: 0, clipped: 0 };
        let mut count = |value: f64| {
            if no_data.is_some_and(|mark| value as f32 == mark || (value.is_nan() && mark.is_nan()))
            {
                census.missing += 1;
                return;
            }
            census.undefined += usize::from(value.is_nan());
            census.clipped += usize::from(!value.is_nan() && !held.contains(&value));
            if value.is_finite() {
                census.least = census.least.min(value);
                census.greatest = census.greatest.max(value);
                census.are_whole &= value as i64 as f64 == value;
            }
        };
        #[allow(clippy::unnecessary_cast, reason = "one of the types is f64")]
        with_element!(samples.dtype(), T => {
            samples.with_slice(|all: &[T]| all.iter().for_each(|&value| count(value as f64)))
        })?;
        Ok(census)
    }

    /// Wide types are worked on as f32. Says if that would flatten small differences between large
    /// values, or change large integers that `are_labels`.
    pub fn loss_in_f32(image: &Picture, are_labels: bool) -> Result<Option<String>> {
        let dtype = image.samples.dtype();
        if dtype.size() < 4 || dtype == DType::F32 {
            return Ok(None);
        }
        let census = Self::of(&image.samples, image.notes.no_data, None)?;
        let (Self { least, greatest, .. }, magnitude, span) =
            (&census, census.magnitude(), census.span());
        let is_beyond = magnitude > 0.0 && !(magnitude as f32).is_normal();
        let is_flattened = span > 0.0 && span < magnitude / GREATEST_EXACT * 256.0;
        let why = match dtype.is_float() {
            false if magnitude <= GREATEST_EXACT => return Ok(None),
            false if are_labels => format!("beyond {GREATEST_EXACT}, which would be rounded"),
            _ if is_beyond || is_flattened => {
                format!("from {least:?} to {greatest:?}, which f32 cannot tell apart")
            }
            _ => return Ok(None),
        };
        Ok(Some(format!("it has {dtype} values {why}")))
    }

    fn magnitude(&self) -> f64 {
        self.greatest.max(-self.least)
    }

    pub fn span(&self) -> f64 {
        self.greatest - self.least
    }
}

/// The alpha that hides nothing. Only u8 and u16 fix it: other types keep the scale of the picture
/// that they were made from, and a filter may have overshot that.
pub fn opaque_level(image: &Picture) -> Result<f64> {
    let dtype = image.samples.dtype();
    let white = full_range(dtype)[1];
    let Some(alpha) = picture::alpha(image).filter(|_| dtype.pixel() == DType::F32) else {
        return Ok(white);
    };
    let greatest = Census::of(&alpha, None, None)?.greatest;
    let levels =
        if dtype.is_float() { [1.0, 255.0, 65_535.0] } else { [white.min(255.0), white, white] };
    Ok(levels.into_iter().find(|level| greatest < 2.0 * level).unwrap_or(greatest))
}

/// Whether the image has an alpha channel that hides nothing.
pub fn is_opaque(image: &Picture) -> Result<bool> {
    let Some(alpha) = picture::alpha(image) else { return Ok(false) };
    Ok(Census::of(&alpha, None, None)?.least >= opaque_level(image)?)
}
