//! Decides which red discs are pupils, from the rings round them. The cheap tests come first.

use super::{Eye, photo::Photo};
use crate::Result;
use kernels_gpu::red_eye::{
    area::{Area, Frame},
    census::{LEAST_LEVEL, STRONG},
    recolour::{Patch, REACH},
    survey::{Limits, Probe, Sum, TALLY_LEN},
};
use std::{cmp::Reverse, collections::BTreeMap};

/// From above one distance to another, in pupil radii.
type Ring = [f32; 2];

pub const CORE: Ring = [-1.0, 0.8];
const RIM: Ring = [1.2, 1.8];
const WHITE: Ring = [1.2, 4.0];
const FACE: Ring = [4.0, 6.0];

/// The least share of a core that is strong.
pub const STRONG_SHARE: f64 = 0.55;

/// About the most pixels that a warp or a block takes. A survey lasts as long as its longest band.
const BAND_PIXELS: u32 = 1024;

/// A red disc, and what is known of it so far.
#[derive(Clone, Copy, Debug)]
pub struct Pupil {
    pub eye: Eye,
    /// The redness of the core's red part.
    level: f64,
    rim_redness: f64,
    has_glint: bool,
    /// Whether the eyelids and the face are much less red than it.
    stands_out: bool,
    limits: Limits,
}

/// A ring's sums.
#[derive(Clone, Copy, Default)]
struct Totals([f64; TALLY_LEN]);

impl Totals {
    /// One sum over another. It is NaN if there is nothing to sum, which fails every test.
    fn ratio(&self, sum: Sum, over: Sum) -> f64 {
        self.0[sum as usize] / self.0[over as usize]
    }

    fn mean(&self, sum: Sum) -> f64 {
        self.ratio(sum, Sum::Pixels)
    }
}

/// The candidates that are pupils, each once, best first.
pub fn pupils(photo: &dyn Photo, candidates: Vec<Eye>, verify: bool) -> Result<Vec<Pupil>> {
    let mut pupils: Vec<_> = candidates.into_iter().map(Pupil::new).collect();
    keep(photo, &mut pupils, [CORE], |pupil, [core]| {
        pupil.level = core.ratio(Sum::SquaredRedness, Sum::Redness);
        pupil.limits.strong = STRONG * pupil.level as f32;
        pupil.limits.vivid = 0.8 * pupil.level as f32;
        pupil.limits.glint = (core.mean(Sum::Low) as f32 + 0.25).max(0.6);
        pupil.level >= LEAST_LEVEL.into()
    })?;
    keep(photo, &mut pupils, [CORE, RIM], |pupil, [core, rim]| {
        pupil.has_glint = core.mean(Sum::Glint) > 0.0;
        pupil.rim_redness = rim.mean(Sum::Redness);
        let is_distinct = pupil.level >= 0.4 && pupil.rim_redness <= 0.2 * pupil.level;
        core.mean(Sum::Strong) >= STRONG_SHARE
            && pupil.rim_redness <= 0.7 * pupil.level
            && (!verify || pupil.has_glint || is_distinct)
    })?;
    keep(photo, &mut pupils, [FACE], |pupil, [face]| {
        let skin = [Sum::SkinRed, Sum::SkinGreen, Sum::SkinBlue]
            .map(|sum| face.ratio(sum, Sum::Skin) as f32);
        let [red, green, blue] = skin;
        (pupil.limits.iris, pupil.limits.bright) = (0.7 * red, 0.6 * red);
        pupil.limits.pale = 0.25 + 0.75 * green.min(blue) / red;
        pupil.stands_out = pupil.rim_redness <= 0.6 * pupil.level && face.mean(Sum::Strong) <= 0.04;
        face.mean(Sum::Vivid) <= 0.04 && (!verify || face.mean(Sum::Skin) >= 0.75)
    })?;
    let is_doubtful = |pupil: &mut Pupil| !pupil.stands_out || verify && !pupil.has_glint;
    let mut doubtful = pupils.extract_if(.., is_doubtful).collect();
    keep(photo, &mut doubtful, [RIM, WHITE], |pupil, [rim, white]| match pupil.stands_out {
        true => rim.mean(Sum::Iris) >= 0.1 && white.mean(Sum::Sclera) >= 0.03,
        // On a ruddy face it takes both a glint and a dark iris.
        false => pupil.has_glint && rim.mean(Sum::Iris) >= 0.5,
    })?;
    pupils.append(&mut doubtful);
    Ok(without_repeats(pupils))
}

/// Surveys the `rings` round each pupil at once, and keeps the pupils that then pass `test`.
fn keep<const N: usize>(
    photo: &dyn Photo,
    pupils: &mut Vec<Pupil>,
    rings: [Ring; N],
    test: impl Fn(&mut Pupil, [Totals; N]) -> bool,
) -> Result<()> {
    let (mut probes, mut counts) = (Vec::new(), Vec::new());
    for (pupil, ring) in pupils.iter().flat_map(|pupil| rings.map(|ring| (pupil, ring))) {
        let (Eye { y, x, radius, .. }, before) = (pupil.eye, probes.len());
        let squares = ring.map(|radii| (radii * radius).powi(2).copysign(radii));
        let probe = |area| Probe { area, centre: [y, x], ring: squares, limits: pupil.limits };
        probes.extend(pupil.bands(ring[1], photo.frame()).map(probe));
        counts.push(probes.len() - before);
    }
    let (mut tallies, mut counts) = (photo.survey(&probes)?.into_iter(), counts.into_iter());
    let mut next_ring = |_| {
        let mut totals = Totals::default();
        for tally in tallies.by_ref().take(counts.next().unwrap_or(0)) {
            totals.0.iter_mut().zip(tally).for_each(|(total, part)| *total += f64::from(part));
        }
        totals
    };
    pupils.retain_mut(|pupil| test(pupil, rings.map(&mut next_ring)));
    Ok(())
}

/// Goes through the pupils by falling score, dropping any within a diameter of one already kept.
fn without_repeats(mut pupils: Vec<Pupil>) -> Vec<Pupil> {
    // The bits of floats that are not negative order as they do.
    pupils.sort_unstable_by_key(|Pupil { eye, .. }| {
        (Reverse(eye.score.to_bits()), [eye.radius, eye.y, eye.x].map(f32::to_bits))
    });
    // By radius and then by row.
    let mut kept = BTreeMap::<u32, BTreeMap<u32, Vec<f32>>>::new();
    pupils.retain(|&Pupil { eye, .. }| {
        let is_new = kept.iter().all(|(&radius, rows)| {
            let reach = 2.0 * eye.radius.max(f32::from_bits(radius));
            let mut near =
                rows.range((eye.y - reach).max(0.0).to_bits()..=(eye.y + reach).to_bits());
            near.all(|(&y, columns)| {
                columns.iter().all(|x| (f32::from_bits(y) - eye.y).hypot(x - eye.x) > reach)
            })
        });
        if is_new {
            kept.entry(eye.radius.to_bits())
                .or_default()
                .entry(eye.y.to_bits())
                .or_default()
                .push(eye.x);
        }
        is_new
    });
    pupils
}

impl Pupil {
    fn new(eye: Eye) -> Self {
        Self {
            eye,
            level: 0.0,
            rim_redness: 0.0,
            has_glint: false,
            stands_out: false,
            limits: Limits::default(),
        }
    }

    /// What recolours this pupil. Redness like that round it is left alone.
    pub fn patches(&self, frame: Frame) -> impl Iterator<Item = Patch> {
        let (Eye { y, x, radius, .. }, base) = (self.eye, (self.rim_redness as f32 + 0.1).max(0.2));
        self.bands(REACH, frame).map(move |area| Patch { area, centre: [y, x], radius, base })
    }

    /// The square that reaches `radii` from the centre, cut to the frame and into bands of rows.
    fn bands(&self, radii: f32, frame: Frame) -> impl Iterator<Item = Area> + use<> {
        let reach = radii * self.eye.radius;
        let span = |centre: f32, side: usize| {
            (centre - reach).ceil() as u32..((centre + reach) as u32 + 1).min(side as u32)
        };
        let (rows, columns) = (span(self.eye.y, frame.height), span(self.eye.x, frame.width));
        let (width, end) = (columns.len() as u32, rows.end);
        let height = BAND_PIXELS.div_ceil(width.max(1));
        rows.step_by(height as usize).map(move |top| Area {
            corner: [top, columns.start],
            sides: [height.min(end - top), width],
        })
    }
}
