//! Passes over parts of an image, for the slab engine.

use super::{
    Ledger, Sweeps,
    geometry::{Geometry, deal},
    padded_momenta,
    state::SECTOR,
};
use crate::{
    Result,
    device::{Buffer, Gpu},
    regularise::{
        plan::{Outline, Problem},
        slabs::{Part, Parts},
    },
};
use cuda_std::warp::WARP_SIZE;
use kernels_gpu::regularise::{
    cut::Cut,
    scheme::{Fields, MAX_FIELDS},
    stopping::Squares,
    sweep::{Oversight, Pass, QUAD, Strides, Tiling},
};

pub struct OnGpu<'a> {
    gpu: &'a Gpu,
    scheme: &'a dyn Sweeps,
    problem: &'a Problem,
    has_map: bool,
    tiling: Tiling,
    level: f32,
    /// The first part makes it, so that a plan finds all of a memory limit free.
    ledger: Option<Ledger>,
    /// Each warp's norms, for each queued part that has a test.
    squares: Vec<Buffer<'static, [f32; 2]>>,
}

impl<'a> OnGpu<'a> {
    pub fn new(
        gpu: &'a Gpu,
        scheme: &'a dyn Sweeps,
        problem: &'a Problem,
        has_map: bool,
        level: f32,
    ) -> Result<Self> {
        // A block that suits the whole suits each part, but patches cannot take a few rows at a time.
        let best = Geometry::best(scheme, problem, has_map, gpu.properties())?.tiling;
        let tiling = if best.marches { best } else { scheme.tiling(true, has_map) };
        Ok(Self { gpu, scheme, problem, has_map, tiling, level, ledger: None, squares: Vec::new() })
    }
}

impl Parts for OnGpu<'_> {
    fn outline(&self) -> Outline {
        self.scheme.outline()
    }

    fn fused(&self) -> usize {
        self.tiling.fused
    }

    fn row_multiple(&self) -> usize {
        SECTOR
    }

    unsafe fn queue(&mut self, part: &Part) -> Result<()> {
        let (Part { step, shape, region, pitch, .. }, tiling) = (part, self.tiling);
        let Outline { state, reach, .. } = self.outline();
        let halo = tiling.fused * reach;
        let rows = Cut::tiles_of(region[1].clone(), shape[1], tiling.rows, halo);
        let columns = Cut::tiles_of(
            region[2].clone(),
            shape[2],
            tiling.lanes * QUAD,
            halo.next_multiple_of(QUAD),
        );
        let tiles = rows.count as usize * columns.count as usize;
        let wave = self.gpu.properties().multiprocessors * tiling.blocks;
        let (deal, blocks, _) = deal([tiles, 1], wave, region[0].len(), 2 * halo)?;

        let ledger = match &mut self.ledger {
            Some(ledger) => ledger,
            none => none.insert(Ledger::with_level(self.gpu, self.level)?),
        };
        let mut squares = std::ptr::null_mut();
        if step.test.is_some() {
            let mut norms = self.gpu.allocate(blocks * tiling.threads() / WARP_SIZE as usize)?;
            squares = norms.as_mut_ptr();
            self.squares.push(norms);
        }
        let (mut targets, mut loaded) = ([part.result; MAX_FIELDS], Fields::NONE);
        for (index, field) in state.iter().enumerate() {
            targets[field.0] = part.state.wrapping_add(index * part.field_stride);
            loaded = loaded.and(Fields::vector(field, part.sources[field.0].is_some().into()));
        }
        let strides = Strides {
            image: 0,
            plane: (shape[1] * pitch) as isize,
            row: *pitch as isize,
            aligned: true,
        };
        let pass = Pass {
            shape: shape.map(|side| side as i32),
            block: tiling.block(),
            cuts: [Cut::chunks(region[0].clone(), deal.chunks as usize, halo), rows, columns],
            deal,
            iterations: step.momenta.len() as i32,
            momenta: padded_momenta(step, &tiling),
            weight: self.problem.weight,
            sources: part.sources.map(|source| source.unwrap_or(part.result)),
            loaded,
            iterate_is_input: f32::from(step.done == 0),
            targets,
            stores: step.stores,
            result: part.result,
            reports: step.reports,
            dense: strides,
            source: strides,
            target: strides,
            squares: squares.cast(),
            input_share: self.problem.rule.input_share,
            oversight: Oversight::heeding(ledger.entries(), 0),
        };
        // SAFETY: the cuts fit the tiling, each warp has a place for its norms, and the caller vouches
        // for the other pointers.
        unsafe { self.scheme.launch(self.gpu, true, self.has_map, blocks, pass) }
    }

    fn finish(&mut self) -> Result<Vec<[f64; 2]>> {
        self.gpu.synchronize()?;
        let add = |sums, [step, distance]: [f32; 2]| Squares { step, distance }.add_to(sums);
        let total = |norms: Buffer<_>| Ok(norms.download()?.into_iter().fold([0.0; 2], add));
        self.squares.drain(..).map(total).collect()
    }
}
