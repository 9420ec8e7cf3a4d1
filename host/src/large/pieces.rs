//! Runs an operation on overlapping boxes, where each result depends only on the input near it.

use crate::{
    DType, Device, Error, Result,
    array::{Room, Source, Spec, Target, region},
    device::Backend,
};
use std::ops::Range;

/// Larger pieces gain nothing, and may need a copy of their size on the host.
const MOST_SAMPLES: usize = 1 << 28;
/// Halving a side of this many halos repeats little work.
const AMPLE_HALOS: usize = 16;

/// What the result at one index along an axis reads of the input.
#[derive(Clone, Copy, Debug)]
pub struct Halo {
    /// The input's axis.
    pub axis: usize,
    /// How far it reads before the same index, and after it.
    pub reach: [usize; 2],
}

impl Halo {
    /// For an axis along which results read `reach` samples to each side.
    pub fn even(axis: usize, reach: usize) -> Option<Self> {
        Some(Self { axis, reach: [reach; 2] })
    }

    fn width(&self) -> usize {
        self.reach[0] + self.reach[1]
    }
}

/// An operation that can go in pieces.
pub struct Pieces<'a> {
    /// One for each axis of the result, or `None` if that axis cannot be cut.
    pub halos: Vec<Option<Halo>>,
    /// About the memory that the work takes for each sample of input, with input and result.
    pub bytes_a_sample: usize,
    /// Fills an `f32` result from one piece of the input, as if that were all.
    pub work: &'a dyn Fn(&Device, Source, Target) -> Result<()>,
}

/// One run of [`Pieces`], which halves the result until each part fits.
struct Run<'a> {
    pieces: &'a Pieces<'a>,
    image: &'a Source<'a>,
    out: Target<'a>,
    /// The most samples that a piece reads. It falls whenever memory runs out.
    budget: usize,
}

impl Pieces<'_> {
    /// Fills `out` from `image`, in pieces as large as `backend` has room for.
    pub fn run(&self, backend: &Backend, image: &Source, out: Target) -> Result<()> {
        // Cuts affect rounding, so they must not follow small changes in the free memory.
        let budget = 1 << (backend.room()? / self.bytes_a_sample).clamp(1, MOST_SAMPLES).ilog2();
        let all = region::whole(out.shape());
        Run { pieces: self, image, out, budget }.fill(backend, &all)
    }

    /// Makes a result of the shape `made`, and copies its `kept` part to `out`.
    fn run_one(
        &self,
        backend: Backend,
        piece: Source,
        made: Vec<usize>,
        kept: &[Range<usize>],
        out: Target,
    ) -> Result<()> {
        let device = backend.clone().into();
        match backend {
            Backend::Cpu(cpu) => {
                let mut result = Room::scratch(&cpu, &Spec { dtype: DType::F32, shape: made })?;
                (self.work)(&device, piece, result.target())?;
                out.assign(&result.source().slice(kept))
            }
            Backend::Gpu(gpu) => {
                let mut result = gpu.allocate::<f32>(made.iter().product())?;
                (self.work)(&device, piece, result.as_target(&made))?;
                out.assign(&result.as_source(&made).slice(kept))
            }
        }
    }
}

impl Run<'_> {
    fn fill(&mut self, backend: &Backend, owned: &[Range<usize>]) -> Result<()> {
        let (mut read, mut kept) = (region::whole(self.image.shape()), owned.to_vec());
        let mut made = self.out.shape().to_vec();
        for (axis, Halo { axis: from, reach }) in self.halos() {
            let len = self.image.shape()[from];
            read[from] = region::grown(&owned[axis], reach, len);
            made[axis] = read[from].len() - (len - made[axis]);
            kept[axis] = region::from_origin(&owned[axis], read[from].start);
        }
        let (piece, cut) = (self.image.slice(&read), self.axis_to_cut(owned));
        let samples = piece.len();
        // A GPU refuses what is too much, so there the smallest piece is worth a try.
        if samples <= self.budget || (cut.is_none() && backend.gpu().is_some()) {
            backend.report(0.0)?;
            match self.pieces.run_one(backend.clone(), piece, made, &kept, self.out.slice(owned)) {
                Err(Error::OutOfMemory { .. }) if cut.is_some() => self.budget = samples / 2,
                result => return result,
            }
        }
        let least = samples.next_power_of_two() * self.pieces.bytes_a_sample;
        let axis = cut.ok_or_else(|| backend.lacks(least))?;
        let mut sides = region::sides(owned);
        sides[axis] = sides[axis].div_ceil(2);
        let mut halves = region::tiles(owned, &sides).enumerate();
        halves.try_for_each(|(index, half)| self.fill(&backend.stage(index, 2), &half))
    }

    /// Each axis of the result that can be cut, with its halo.
    fn halos(&self) -> impl Iterator<Item = (usize, Halo)> {
        self.pieces.halos.iter().enumerate().filter_map(|(axis, halo)| Some((axis, (*halo)?)))
    }

    /// The best axis along which to halve `owned`, unless that would leave little but halo.
    fn axis_to_cut(&self, owned: &[Range<usize>]) -> Option<usize> {
        let rank = |&(axis, halo): &(usize, Halo)| {
            let halos = owned[axis].len().checked_div(halo.width()).unwrap_or(usize::MAX);
            // Cuts across the slowest axes leave long runs of memory.
            (halos.min(AMPLE_HALOS), self.image.strided().strides[halo.axis].unsigned_abs())
        };
        let long = self.halos().filter(|&(axis, halo)| owned[axis].len() > halo.width().max(1));
        long.max_by_key(rank).map(|(axis, _)| axis)
    }
}
