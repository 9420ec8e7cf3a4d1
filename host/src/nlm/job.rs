//! One call's geometry and constants, in the form that both back ends use.

use super::{Nlm, NlmInfo, cpu, gpu};
use crate::{array::Layout, device::Cost};
use kernels_gpu::nlm::{
    brick::{Brick, Image},
    formula::{LEAST_LOG_WEIGHT, Weighting},
};
use std::{array, f64::consts::LOG2_E};

/// The longest side of a brick, which keeps its padded sides within a launch's grid.
const MAX_SIDE: usize = 1 << 15;

/// A brick with no side longer than this is not split, however many channels it has.
const MIN_SIDE: usize = 16;

/// The spatial axes that count: a volume with an axis of length 1 is an image.
pub fn dimensions(layout: &Layout) -> usize {
    if layout.spatial.contains(&1) { 2 } else { layout.spatial.len() }
}

/// Non-local means on planar data. Axes are z, y, x, and a batch of images is one volume along
/// whose z nothing reaches.
pub struct Job {
    pub dimensions: usize,
    pub image: Image,
    /// How many such images lie one after another.
    pub frames: usize,
    pub search: [usize; 3],
    pub patch: [usize; 3],
    /// A patch's weights along one axis. The middle one is 1.
    pub taps: Vec<f32>,
    centre_weight: f32,
}

impl Job {
    pub fn new(nlm: &Nlm, layout: &Layout) -> Self {
        let (dimensions, plane, channels) =
            (dimensions(layout), layout.plane_len(), layout.channels);
        let (frames, extent, z_stride) = match layout.spatial[..] {
            [y, x] | [1, y, x] | [y, 1, x] | [y, x, 1] => {
                (1, [layout.frames, y, x], channels * plane)
            }
            _ => (
                layout.frames,
                array::from_fn(|axis| layout.spatial[axis]),
                plane / layout.spatial[0],
            ),
        };
        let radii = |radius| [if dimensions == 3 { radius } else { 0 }, radius, radius];
        let tap = |index: usize| {
            let distance = index.abs_diff(nlm.patch_radius) as f64;
            nlm.patch_sigma
                .map_or(1.0, |width| (-0.5 * (distance / f64::from(width)).powi(2)).exp())
        };
        Self {
            dimensions,
            image: Image {
                extent,
                strides: [z_stride, extent[2], 1],
                channels,
                channel_stride: plane,
            },
            frames,
            search: radii(nlm.search_radius),
            patch: radii(nlm.patch_radius),
            taps: (0..=2 * nlm.patch_radius).map(|index| tap(index) as f32).collect(),
            centre_weight: nlm.centre_weight,
        }
    }

    /// The samples in one of the `frames`.
    pub fn frame_len(&self) -> usize {
        self.image.extent.iter().product::<usize>() * self.image.channels
    }

    pub fn samples(&self) -> usize {
        self.frames * self.frame_len()
    }

    /// The number of [`offsets`](Self::offsets).
    pub fn offset_count(&self) -> usize {
        self.search.iter().map(|radius| 2 * radius + 1).product::<usize>() / 2
    }

    /// Of each two opposite offsets, the one that comes later in memory.
    pub fn offsets(&self) -> impl Iterator<Item = [isize; 3]> + use<> {
        let [z, y, x] = self.search.map(|radius| -(radius as isize)..=radius as isize);
        let planes = z.flat_map(move |z| y.clone().map(move |y| (z, y)));
        planes
            .flat_map(move |(z, y)| x.clone().map(move |x| [z, y, x]))
            .filter(|&offset| offset > [0; 3])
    }

    pub fn cost(&self) -> Cost {
        Cost { cpu_seconds: cpu::seconds(self), gpu_seconds: gpu::seconds(self) }
    }

    /// Whether a patch's pixels all weigh the same.
    pub fn is_even(&self) -> bool {
        self.taps.iter().all(|&tap| tap == 1.0)
    }

    /// The sum of the taps.
    pub fn axis_sum(&self) -> f64 {
        self.taps.iter().copied().map(f64::from).sum()
    }

    /// The constants for this strength, or none if the image stays as it is.
    pub fn weighting(&self, NlmInfo { h, sigma }: NlmInfo) -> Option<Weighting> {
        if h == 0.0 || self.offset_count() == 0 {
            return None;
        }
        // Below this `h`, the weights are already a step from 1 to 0.
        let (h, sigma) = (f64::from(h).max(f64::from(sigma) * 1e-6), f64::from(sigma));
        let patch_sum = self.axis_sum().powi(self.dimensions as i32) * self.image.channels as f64;
        let slope = -LOG2_E / (h * h * patch_sum);
        let exponent = (slope / f64::from(LEAST_LOG_WEIGHT)).log2() / 2.0;
        let scale = exponent.floor().clamp(-149.0, 126.0).exp2();
        Some(Weighting {
            scale: scale as f32,
            allowance: (2.0 * (sigma * scale).powi(2) * patch_sum) as f32,
            slope: (slope / (scale * scale)) as f32,
            centre_weight: self.centre_weight,
        })
    }

    /// How far a pixel's result depends on others, along each axis.
    pub fn reach(&self) -> [usize; 3] {
        array::from_fn(|axis| self.search[axis] + self.patch[axis])
    }

    /// Cuts a frame into even bricks, of at most `budget` padded samples where the margins allow.
    /// Their rows are counted as stored, in whole `group`s of samples.
    pub fn bricks(
        &self,
        before: [usize; 3],
        after: [usize; 3],
        (budget, group): (usize, usize),
    ) -> Vec<Brick> {
        let padded =
            |size: [usize; 3]| array::from_fn(|axis| before[axis] + size[axis] + after[axis]);
        let (extent, least_side) = (self.image.extent, MIN_SIDE.max(before[2] + after[2]));
        let (mut counts, mut size) = ([1; 3], extent);
        loop {
            let [planes, rows, columns]: [usize; 3] = padded(size);
            let is_over =
                planes * rows * columns.next_multiple_of(group) * self.image.channels > budget;
            let longest = (0..3).rev().max_by_key(|&axis| size[axis]).unwrap_or(0);
            let axis = match is_over {
                true if self.dimensions == 2 && size[0] > 1 => 0,
                true if size[longest] > least_side => longest,
                _ if size[longest] > MAX_SIDE => longest,
                _ => break,
            };
            counts[axis] += 1;
            size[axis] = extent[axis].div_ceil(counts[axis]);
        }
        let counts: [usize; 3] = array::from_fn(|axis| extent[axis].div_ceil(size[axis]));
        let brick = |(z, y, x)| {
            let start = [z * size[0], y * size[1], x * size[2]];
            let size = array::from_fn(|axis| size[axis].min(extent[axis] - start[axis]));
            Brick { image: self.image, start, size, margin: before, padded: padded(size) }
        };
        ndarray::indices(counts).into_iter().map(brick).collect()
    }
}
