//! The shape of a block's work, and one that suits any scheme.

use super::pass::{MAX_FUSED, QUAD};
use crate::regularise::scheme::{Field, Fields, Scheme, Stage, lag};
use cuda_std::warp::WARP_SIZE;

/// The shared memory that a block may have on every supported card, in quads.
pub const SHARED_QUADS: usize = 64 * 1024 / size_of::<[f32; QUAD]>();

/// The tile of a plane that a block holds in registers, halo included.
///
/// A kernel whose tiling has several rows also runs with other `lanes` and `rows`, of no more threads.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// The most iterations in a pass. It is best a divisor of the stopping rule's interval.
    pub fused: usize,
    /// Threads along a row, each with one quad. It divides the warp.
    pub lanes: usize,
    /// Rows of threads.
    pub rows: usize,
    /// Blocks that share a multiprocessor, which sets each thread's registers.
    pub blocks: usize,
    /// How many planes ahead the cache is filled, or 0. It pays where a step is so short that a
    /// load from memory would not arrive within it.
    pub lookahead: i32,
    /// Planes in one turn of the loop. More make the code longer, and copy fewer registers.
    pub unrolled: usize,
    /// Whether the tile marches along the first axis. If not, it is a patch of a 2D image.
    pub marches: bool,
}

impl Tiling {
    /// One warp that marches down an image, and needs no barrier.
    pub const fn strip(fused: usize, blocks: usize) -> Self {
        Self { blocks, ..Self::column(fused, 32, 1) }
    }

    /// A tile that marches through a volume. It takes a whole multiprocessor, to keep its halo small.
    pub const fn column(fused: usize, lanes: usize, rows: usize) -> Self {
        Self { fused, lanes, rows, blocks: 1, lookahead: 0, unrolled: 1, marches: true }
    }

    /// A tile that stays. Small images have too few rows to repay the halo of a march.
    pub const fn patch(fused: usize, rows: usize) -> Self {
        Self { marches: false, ..Self::column(fused, 16, rows) }
    }

    /// A march that gives each thread all the registers there are, and fuses what surely fits them.
    pub const fn marching_for<S: Scheme<D>, const D: usize>() -> Self {
        let held = named::<S, D>().count() * QUAD * at_least(lag(S::STAGES), 1);
        let halo = if D == 2 { QUAD } else { 2 };
        let fused = at_least(at_most(halo / S::REACH, 160 / held), least_fused::<S, D>());
        if D == 2 { Self::strip(fused, 8) } else { Self::column(fused, 8, 32) }
    }

    /// The tallest patch for which registers and shared memory suffice.
    pub const fn patch_for<S: Scheme<D>, const D: usize>() -> Self {
        let mut patch = Self::patch(1, if named::<S, D>().count() <= 6 { 64 } else { 32 });
        while D == 2 && patch.exchange_quads(S::STAGES) > SHARED_QUADS {
            patch.rows /= 2;
        }
        let fused = at_most(patch.rows / 8 / S::REACH, MAX_FUSED);
        Self::patch(at_least(fused, least_fused::<S, D>()), patch.rows)
    }

    /// Stops the build, with the reason, unless this tiling can run `S`.
    pub const fn check<S: Scheme<D>, const D: usize>(&self) {
        let halo = self.fused * S::REACH;
        assert!(self.fused <= MAX_FUSED, "a tiling fuses at most 6 iterations");
        assert!(
            self.fused >= least_fused::<S, D>(),
            "a tiling fuses at least 1 iteration, or 2 if the iterate is not in STATE"
        );
        assert!(
            self.lanes > 2 * halo.div_ceil(QUAD)
                && (self.rows > 2 * halo || (D == 2 && self.marches && self.rows == 1)),
            "the tile must be larger than its halo, `fused * REACH` on each side"
        );
        assert!(self.marches || self.threads().is_power_of_two(), "a patch has 2^n threads");
        assert!(
            self.exchange_quads(S::STAGES) <= SHARED_QUADS,
            "what the stages read from other rows exceeds 64 KB: use a tiling with fewer threads"
        );
    }

    /// The threads along a row of a block, and its rows.
    pub const fn block(&self) -> [u32; 2] {
        [self.lanes as u32, self.rows as u32]
    }

    /// The threads in a block.
    pub const fn threads(&self) -> usize {
        self.lanes * self.rows
    }

    /// The axis along which threads are neighbours through shared memory, if there is one.
    #[inline(always)]
    pub const fn row_axis<const D: usize>(&self) -> Option<usize> {
        if self.rows > 1 { Some(D - 2) } else { None }
    }

    /// The quads of shared memory through which a field passes between rows: one for each thread,
    /// and the longest row spare on each side for the rim to read.
    #[inline(always)]
    pub const fn padded_threads(&self) -> usize {
        self.threads() + 2 * WARP_SIZE as usize
    }

    /// The quads of shared memory for all that `stages` pass between rows.
    pub const fn exchange_quads<const D: usize>(&self, stages: &[Stage<D>]) -> usize {
        match (stages, self.row_axis::<D>()) {
            ([first, rest @ ..], Some(axis)) => {
                first.reads_along(axis).count() * self.padded_threads() + self.exchange_quads(rest)
            }
            _ => 0,
        }
    }
}

/// Every field that `S` loads or writes, but for the weight.
const fn named<S: Scheme<D>, const D: usize>() -> Fields {
    let (mut fields, mut stage) = (Fields::given(false, S::HAS_REFERENCE), 0);
    while stage < S::STAGES.len() {
        (fields, stage) = (fields.and(S::STAGES[stage].writes), stage + 1);
    }
    fields
}

/// A pass that measures must hold the last two iterates.
const fn least_fused<S: Scheme<D>, const D: usize>() -> usize {
    if S::STATE.has(Field::ITERATE) { 1 } else { 2 }
}

const fn at_least(value: usize, least: usize) -> usize {
    if value < least { least } else { value }
}

const fn at_most(value: usize, most: usize) -> usize {
    if value > most { most } else { value }
}
