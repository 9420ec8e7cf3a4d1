//! The path for common patches, whose kernels keep them in registers.

use super::{Work, pixel_grid};
use crate::{Result, device::Pacer, nlm::job::Job};
use cuda_std::launch::Kernel;
use kernels_gpu::nlm::{
    brick::Brick,
    formula::Weighting,
    sheet::ROW,
    tiled::{
        Profile,
        gather::{Layout, nlm_gather},
        stretch::{LEAST_RADIUS, MAX_RADIUS},
        tiling::{Sweep, Tiling},
        weigh::nlm_weigh,
    },
};
use std::array;

/// The padded samples in a brick. It is the same on every card, since cuts affect rounding.
const BRICK_SAMPLES: usize = 1 << 25;

/// A narrower search would not repay the wide margins of a stretched patch's tiles.
const LEAST_STRETCHED_SEARCH: usize = 4;

type Weigh = Kernel<(*const f32, *mut f32, *mut f32, Brick, Sweep, Weighting, Profile)>;
type Gather = Kernel<(*const f32, *const f32, *mut f32, *mut f32, Brick, Sweep, Layout, Weighting)>;

/// The kernels for one number of axes, number of channels and patch.
pub struct Variant {
    tiling: Tiling,
    weigh: Weigh,
    gather: Gather,
}

impl Variant {
    fn new<const D: usize, const C: usize, const P: usize, const TAPERED: bool>() -> Self {
        let (weigh, gather) = (nlm_weigh::<D, C, P, TAPERED>(), nlm_gather::<C>());
        Self { tiling: Tiling::of(D, C, P, TAPERED), weigh, gather }
    }

    /// The variant that fits `job`, if any does. A tapered one fits smaller patches too.
    pub fn for_job(job: &Job) -> Option<Self> {
        Some(match (job.dimensions, job.image.channels, job.patch[2], job.is_even()) {
            (2, 1, 1, true) => Self::new::<2, 1, 1, false>(),
            (2, 1, 2, true) => Self::new::<2, 1, 2, false>(),
            (2, 1, 3, true) => Self::new::<2, 1, 3, false>(),
            (2, 1, 4, true) => Self::new::<2, 1, 4, false>(),
            (2, 1, 5, true) => Self::new::<2, 1, 5, false>(),
            (2, 1, radius @ LEAST_RADIUS..=MAX_RADIUS, true)
                if job.search[2] >= LEAST_STRETCHED_SEARCH =>
            {
                let variant = Self::new::<2, 1, MAX_RADIUS, false>();
                Self { tiling: variant.tiling.at_radius(radius as u32), ..variant }
            }
            (2, 1, ..=3, _) => Self::new::<2, 1, 3, true>(),
            (2, 3, 2, true) => Self::new::<2, 3, 2, false>(),
            (2, 3, 3, true) => Self::new::<2, 3, 3, false>(),
            (2, 3, ..=3, _) => Self::new::<2, 3, 3, true>(),
            (3, 1, 1, true) => Self::new::<3, 1, 1, false>(),
            (3, 1, 2, true) => Self::new::<3, 1, 2, false>(),
            (3, 1, 3, true) => Self::new::<3, 1, 3, false>(),
            (3, 1, ..=2, _) => Self::new::<3, 1, 2, true>(),
            _ => return None,
        })
    }

    /// About how long a sample takes on an H100.
    pub fn seconds_a_sample(&self, job: &Job) -> f64 {
        let (fixed, a_pair) =
            if job.dimensions == 3 { (60e-12, 0.9e-12) } else { (17e-12, 0.55e-12) };
        (fixed + a_pair * job.offset_count() as f64)
            * (1.0 + self.tiling.patch[2] as f64 * 0.2 * (job.dimensions - 1) as f64)
    }

    /// The bricks of a frame. Tiles go a search radius and part of a tile past one, and their
    /// neighbours' patches further still, which its margins must hold.
    pub fn bricks(&self, job: &Job) -> Vec<Brick> {
        let searches = |axis: usize| if axis == 0 { 1 } else { 2 };
        let before: [usize; 3] =
            array::from_fn(|axis| searches(axis) * job.search[axis] + self.tiling.patch[axis]);
        let after = array::from_fn(|axis| before[axis] + self.tiling.tile()[axis] - 1);
        job.bricks(before, after, (BRICK_SAMPLES, ROW))
    }

    /// Cuts the later half of the search window into boxes that a launch can take.
    fn sweeps(&self, job: &Job, size: [usize; 3]) -> Vec<Sweep> {
        let [depth, radius, _] = job.search.map(|radius| radius as i32);
        let runs = |axis: usize, first: i32| {
            let most = self.tiling.offsets[axis];
            (first..=radius)
                .step_by(most)
                .map(move |first| [first, radius.min(first + most as i32 - 1)])
        };
        let mut sweeps = Vec::new();
        for z in 0..=depth {
            for y in runs(1, if z == 0 { 0 } else { -radius }) {
                sweeps.extend(runs(2, -radius).map(|x| self.sweep([[z, z], y, x], size)));
            }
        }
        sweeps
    }

    /// The sweep from the least to the greatest offset on each axis, for a brick of `size`.
    fn sweep(&self, offsets: [[i32; 2]; 3], size: [usize; 3]) -> Sweep {
        let origin = offsets.map(|[_, greatest]| -greatest.max(0));
        let tiles = |axis: usize| {
            let length = size[axis] + (-origin[axis] - offsets[axis][0].min(0)) as usize;
            length.div_ceil(self.tiling.tile()[axis])
        };
        Sweep {
            first_offset: offsets.map(|[least, _]| least),
            offsets: offsets.map(|[least, greatest]| (greatest - least + 1) as u32),
            origin,
            tiles: array::from_fn(|axis| tiles(axis) as u32),
            radius: self.tiling.patch[2] as u32,
            is_first: false,
            is_last: false,
        }
    }

    pub fn denoise(&self, work: &Work, pacer: &mut Pacer) -> Result<()> {
        let Work { gpu, job, weighting, brick, .. } = *work;
        let taps = array::from_fn(|distance| {
            job.taps.get(job.patch[2] + distance).copied().unwrap_or(0.0)
        });
        let allowance_share =
            weighting.allowance / job.axis_sum().powi(job.dimensions as i32 - 1) as f32;
        let (profile, sweeps) = (Profile { taps, allowance_share }, self.sweeps(job, brick.size));
        let most_tiles = sweeps.iter().map(|sweep| sweep.tiles.iter().product::<u32>()).max();
        let mut records =
            gpu.allocate(most_tiles.unwrap_or(0) as usize * self.tiling.record_len())?;
        let mut totals = gpu.allocate(brick.padded_len() * (job.image.channels + 1))?;
        for (index, &sweep) in sweeps.iter().enumerate() {
            let [z, y, x] = sweep.tiles.map(|tiles| tiles as usize);
            let sweep = Sweep { is_first: index == 0, is_last: index + 1 == sweeps.len(), ..sweep };
            // SAFETY: the brick has this variant's margins, there is a record for each of the
            // sweep's tiles, and the brick lies in both frames.
            unsafe {
                let arguments = (
                    work.padded.as_ptr(),
                    totals.as_mut_ptr(),
                    records.as_mut_ptr(),
                    brick,
                    sweep,
                    weighting,
                    profile,
                );
                gpu.launch(self.weigh, [x, y, z], arguments)?;
                let arguments = (
                    work.image,
                    records.as_ptr(),
                    totals.as_mut_ptr(),
                    work.out,
                    brick,
                    sweep,
                    Layout::of(&self.tiling),
                    weighting,
                );
                gpu.launch(self.gather, pixel_grid(brick.size), arguments)?;
            }
            work.pace(pacer, [index, sweeps.len()])?;
        }
        Ok(())
    }
}
