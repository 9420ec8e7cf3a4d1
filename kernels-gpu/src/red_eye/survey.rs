//! Counts and sums over a ring round a possible pupil.

use super::{
    area::{Area, Frame, squared_distance},
    colour::{Colour, read_rgb},
};
use crate::{Pixel, block::warp::reduce_each};
use bytemuck::{Pod, Zeroable};
use cuda_std::{
    kernel, thread,
    warp::{WARP_SIZE, lane_id},
};

/// What a survey sums over a ring's pixels. Each names an entry of a [`Tally`].
#[derive(Clone, Copy, Debug)]
pub enum Sum {
    /// 1.
    Pixels,
    /// Redness.
    Redness,
    /// Its square.
    SquaredRedness,
    /// The least channel.
    Low,
    /// 1 if redder than [`Limits::strong`].
    Strong,
    /// 1 if redder than [`Limits::vivid`].
    Vivid,
    /// 1 if the least channel is over [`Limits::glint`].
    Glint,
    /// 1 if the red channel is under [`Limits::iris`].
    Iris,
    /// 1 if both [`Limits::bright`] and [`Limits::pale`] are passed.
    Sclera,
    /// 1 for skin.
    Skin,
    /// Skin's red channel.
    SkinRed,
    /// Skin's green channel.
    SkinGreen,
    /// Skin's blue channel.
    SkinBlue,
}

/// The entries of a [`Tally`]: a power of two, for a warp to reduce.
pub const TALLY_LEN: usize = 16;

/// One value for each [`Sum`], and then zeros.
pub type Tally = [f32; TALLY_LEN];

/// What the counts of a survey compare with.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Limits {
    /// The redness of a pupil.
    pub strong: f32,
    /// A redness that only the pupil reaches, even on a ruddy face.
    pub vivid: f32,
    /// The least channel of the flash's reflection.
    pub glint: f32,
    /// The red channel of an iris.
    pub iris: f32,
    /// The greatest channel of the white of an eye.
    pub bright: f32,
    /// Its least channel over its greatest.
    pub pale: f32,
}

/// One rectangle's share of a ring.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Probe {
    /// The rectangle, which lies in the photograph.
    pub area: Area,
    /// The ring's centre.
    pub centre: [f32; 2],
    /// A pixel's squared distance from there is above the first, and at most the second.
    pub ring: [f32; 2],
    /// What the counts compare with.
    pub limits: Limits,
}

impl Probe {
    /// The tally of the area's pixel number `first` and every `step`-th after it.
    #[inline(always)]
    pub fn tally(&self, first: u32, step: u32, colour_at: impl Fn([u32; 2]) -> Colour) -> Tally {
        let mut tally = [0.0; TALLY_LEN];
        self.area.for_each(first, step, |pixel| {
            let distance = squared_distance(pixel, self.centre);
            if self.ring[0] < distance && distance <= self.ring[1] {
                self.limits.add(&mut tally, colour_at(pixel));
            }
        });
        tally
    }
}

impl Limits {
    #[inline(always)]
    fn add(&self, tally: &mut Tally, colour: Colour) {
        let (redness, low, high) = (colour.redness(), colour.low(), colour.high());
        let mut add = |sum: Sum, counts: bool, value: f32| {
            tally[sum as usize] += if counts { value } else { 0.0 }
        };
        add(Sum::Pixels, true, 1.0);
        add(Sum::Redness, true, redness);
        add(Sum::SquaredRedness, true, redness * redness);
        add(Sum::Low, true, low);
        add(Sum::Strong, redness > self.strong, 1.0);
        add(Sum::Vivid, redness > self.vivid, 1.0);
        add(Sum::Glint, low > self.glint, 1.0);
        add(Sum::Iris, colour.0[0] < self.iris, 1.0);
        add(Sum::Sclera, high > self.bright && low > self.pale * high, 1.0);
        let is_skin = colour.is_skin();
        add(Sum::Skin, is_skin, 1.0);
        add(Sum::SkinRed, is_skin, colour.0[0]);
        add(Sum::SkinGreen, is_skin, colour.0[1]);
        add(Sum::SkinBlue, is_skin, colour.0[2]);
    }
}

/// Writes the tally of each of `count` probes.
///
/// # Safety
/// `image` has the shape `frame`, and holds every probe's area. There is a warp, and room in
/// `tallies`, for each probe.
#[kernel(threads = 128, each(T = [u8, u16, f32]))]
pub unsafe fn red_eye_survey<T: Pixel>(
    image: *const T,
    frame: Frame,
    probes: *const Probe,
    count: usize,
    tallies: *mut f32,
) {
    const LANES_AN_ENTRY: u32 = WARP_SIZE / TALLY_LEN as u32;
    let index = thread::index_x() / WARP_SIZE as usize;
    if index >= count {
        return;
    }
    // SAFETY: the caller vouches for the probe, its pixels and its tally.
    unsafe {
        let colour_at = |pixel| Colour::of(read_rgb(image, frame.index(pixel) * frame.channels));
        let sum =
            reduce_each((*probes.add(index)).tally(lane_id(), WARP_SIZE, colour_at), |a, b| a + b);
        if lane_id().is_multiple_of(LANES_AN_ENTRY) {
            *tallies.add(index * TALLY_LEN + (lane_id() / LANES_AN_ENTRY) as usize) = sum;
        }
    }
}
