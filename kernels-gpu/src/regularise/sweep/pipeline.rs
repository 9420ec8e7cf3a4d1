//! The march of one thread through the planes of its block.

use super::inbox::{Cache, Inbox};
use super::pass::{MAX_FUSED, Pass, QUAD};
use super::stencil::{Cell, Stencil, UNDECLARED};
use super::tiling::{SHARED_QUADS, Tiling};
use super::{Trial, Tuned, exchange, site::Site};
use crate::block::warp;
use crate::regularise::audit::check_declarations;
use crate::regularise::scheme::{Field, Fields, MAX_FIELDS, MAX_STAGES, Stage, lag, needed_late};
use crate::regularise::stopping::Squares;
use cuda_std::bits::opaque;
use cuda_std::math::{fma, settle};
use cuda_std::memory::assume_global;
use cuda_std::warp::{WARP_SIZE, lane_id};
use cuda_std::{shared, thread};

/// `for $index in 0..$count`. On the GPU it must unroll, or the windows go to local memory, and the
/// body is too long for the compiler to choose that.
macro_rules! unrolled {
    ($index:ident in 0..$count:expr => $body:block) => {
        const { assert!($count <= MAX_FUSED && MAX_FUSED == 6) };
        core::cfg_select! {
            target_os = "cuda" => { unrolled!($index, $count, $body, 0 1 2 3 4 5); }
            _ => { for $index in 0..$count $body }
        }
    };
    ($index:ident, $count:expr, $body:block, $($value:literal)*) => {$(
        if const { $value < $count } {
            let $index: usize = $value;
            $body
        }
    )*};
}

/// One iteration's place in a pass.
#[derive(Clone, Copy)]
struct Turn {
    momentum: f32,
    /// Whether it hands the state on unchanged, as the first ones do in a short pass.
    is_idle: bool,
    is_first: bool,
    is_last: bool,
}

/// The last two cells that entered a stage.
#[derive(Clone, Copy)]
struct Window {
    older: Cell,
    newer: Cell,
}

const EMPTY: Cell = [[0.0; QUAD]; MAX_FIELDS];
const BLANK: Window = Window { older: EMPTY, newer: EMPTY };

/// One thread's chain of stages. Its methods are for the whole block to call together, under the
/// conditions of [`march`](super::march).
pub struct Pipeline<'a, S, const D: usize, const MARCHES: bool, const MAP: bool> {
    scheme: S,
    site: Site<'a>,
    tiles: *mut [f32; QUAD],
    squares: Squares,
    /// What the scheme sees less of each sample.
    level: f32,
}

impl<'a, S: Tuned<D>, const D: usize, const MARCHES: bool, const MAP: bool>
    Pipeline<'a, S, D, MARCHES, MAP>
{
    const TILING: Tiling = Tiling::of::<S, D>(MARCHES, MAP);
    const GIVEN: Fields = Fields::given(MAP, S::HAS_REFERENCE);
    const LOADED: Fields = Self::GIVEN.and(S::STATE);
    /// The fields that a march loads a plane late, which spares the registers to hold them back.
    const LATE: Fields = needed_late(S::STAGES);
    /// Shared memory has a tile for each field passed between rows, and then the inboxes.
    const EXCHANGE_QUADS: usize = Self::TILING.exchange_quads(S::STAGES);
    const INBOX_QUADS: usize = Self::LOADED.count() * Self::TILING.threads();
    /// Where the inboxes do not fit, the next plane waits in the cache.
    const HAS_INBOX: bool = MARCHES && Self::EXCHANGE_QUADS + Self::INBOX_QUADS <= SHARED_QUADS;
    /// The shared memory of a block.
    pub const SHARED_BYTES: usize = {
        let quads = Self::EXCHANGE_QUADS + Self::HAS_INBOX as usize * Self::INBOX_QUADS;
        let bytes = quads * size_of::<[f32; QUAD]>();
        if bytes < Trial::SHARED_BYTES { Trial::SHARED_BYTES } else { bytes }
    };
    /// Older cards would gain too little for the longer code.
    const UNROLLED: usize =
        if cfg!(target_os = "cuda") && cuda_std::ARCH < 80 { 1 } else { Self::TILING.unrolled };
    /// How many planes an iteration trails its input.
    const LAG: i32 = if MARCHES { lag(S::STAGES) as i32 } else { 0 };

    /// Does this thread's part of `pass`.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn run(scheme: S, pass: &'a Pass) {
        const { check_declarations::<S, D>() };
        const { Self::TILING.check::<S, D>() };
        // Address spaces are only inferred from before the first branch.
        let tiles = shared::dynamic_shared_mem::<[f32; QUAD]>();
        // SAFETY: the pointers are the launch's, and a block leaves as one or not at all.
        unsafe {
            for field in 0..MAX_FIELDS {
                if Self::LOADED.has(Field(field)) {
                    assume_global(pass.sources[field]);
                    assume_global(pass.targets[field]);
                }
            }
            assume_global(pass.result);
            let judged = thread::block_idx_x().checked_sub(pass.oversight.first_judge);
            if !MARCHES && let Some(image) = judged {
                return pass.oversight.trial.hold(image, tiles.cast());
            }
            let (site, mut cell) = (Site::new(pass, &Self::TILING), EMPTY);
            let admitted = pass.oversight.admit(site.image);
            if !MARCHES {
                // The patch is on its way while the verdict is.
                site.load(&mut cell, 0, [Self::GIVEN, S::STATE, Fields::NONE]);
            }
            let Some(level) = admitted else { return };
            let level = if S::IGNORES_OFFSET { level } else { 0.0 };
            let (scheme, squares) = (scheme.lowered(level), Squares::default());
            let mut pipeline = Self { scheme, site, tiles, squares, level };
            if MARCHES {
                pipeline.march()
            } else {
                pipeline.stay(cell)
            }
            pipeline.hand_in_squares();
        }
    }

    /// Takes the level off a cell that has just been loaded.
    #[inline(always)]
    fn lower(&self, cell: &mut Cell) {
        for lane in 0..QUAD {
            cell[Field::INPUT.0][lane] -= self.level;
            if S::STATE.has(Field::ITERATE) {
                let iterate = &mut cell[Field::ITERATE.0][lane];
                *iterate = fma(-self.site.pass.iterate_is_input, self.level, *iterate);
            }
        }
    }

    /// Iterates on a patch.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    unsafe fn stay(&mut self, mut cell: Cell) {
        let pass = self.site.pass;
        self.lower(&mut cell);
        // SAFETY: the patch lies in plane 0.
        unsafe {
            // LLVM would copy the first and the last turn, if it knew which those are.
            let mut iteration = opaque(0) as i32;
            while iteration < pass.iterations {
                let turn = Turn {
                    momentum: pass.momentum(iteration),
                    is_idle: false,
                    is_first: iteration == 0,
                    is_last: iteration + 1 == pass.iterations,
                };
                self.iterate(&mut [BLANK; MAX_STAGES], &mut cell, &mut 0, turn);
                iteration = opaque(iteration as u32 + 1) as i32;
            }
            self.site.store_state(&cell, 0, S::STATE);
        }
    }

    /// Feeds each plane of the piece and its halo through all fused iterations.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    unsafe fn march(&mut self) {
        let (pass, planes, fused) = (self.site.pass, self.site.planes, Self::TILING.fused);
        let mut windows = [[BLANK; MAX_STAGES]; MAX_FUSED];
        let end = planes.end + fused as i32 * Self::LAG;
        let (fields, lookahead) = ([Self::GIVEN, S::STATE, Self::LATE], Self::TILING.lookahead);
        let mut plain = self.site.plain_planes(end, S::STATE);
        plain.end -= lookahead;
        // SAFETY: the inbox is this thread's, and loads keep to the piece and its halo.
        unsafe {
            let first =
                self.tiles.wrapping_add(thread::thread_idx_x() as usize + Self::EXCHANGE_QUADS);
            let boxed = if Self::HAS_INBOX { Self::LOADED } else { Fields::NONE };
            let mut inbox = Inbox::new(first, Self::TILING.threads(), boxed);
            // The first turn only fills the inbox. LLVM would copy it, if it knew which that is.
            let mut next = opaque(planes.origin as u32) as i32 + i32::from(!Self::HAS_INBOX);
            while next <= end {
                unrolled!(_step in 0..Self::UNROLLED => {
                    let (mut cell, mut plane) = (EMPTY, next - 1);
                    if !Self::HAS_INBOX {
                        if plane < end {
                            self.site.load(&mut cell, plane, fields);
                        }
                        if next < end {
                            self.site.load(&mut Cache, next, fields);
                        }
                    } else {
                        cell = inbox.collect();
                        if lookahead > 0 && plain.contains(&next) {
                            self.site.load_plain(&mut inbox, next, fields, lookahead);
                        } else if next < end {
                            self.site.load(&mut inbox, next, fields);
                        }
                    }
                    self.lower(&mut cell);
                    unrolled!(index in 0..Self::TILING.fused => {
                        let is_last = index + 1 == fused;
                        let is_idle = !is_last && (pass.iterations as usize) < fused - index;
                        let turn = Turn { momentum: pass.momenta[index], is_idle, is_first: index == 0, is_last };
                        self.iterate(&mut windows[index], &mut cell, &mut plane, turn);
                    });
                    self.site.store_state(&cell, plane, S::STATE);
                    next += 1;
                });
            }
        }
    }

    /// Feeds `cell`, which belongs to `plane`, to one iteration, and replaces both by what comes out.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    unsafe fn iterate(
        &mut self,
        windows: &mut [Window; MAX_STAGES],
        cell: &mut Cell,
        plane: &mut i32,
        turn: Turn,
    ) {
        // SAFETY: the caller's conditions carry over.
        unsafe {
            self.stage::<0>(windows, cell, plane, turn);
            self.stage::<1>(windows, cell, plane, turn);
            self.stage::<2>(windows, cell, plane, turn);
        }
    }

    /// [`iterate`](Self::iterate) for one stage.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    unsafe fn stage<const STAGE: usize>(
        &mut self,
        windows: &mut [Window; MAX_STAGES],
        cell: &mut Cell,
        plane: &mut i32,
        turn: Turn,
    ) {
        if const { STAGE >= S::STAGES.len() } {
            return;
        }
        let (stage, pass) = (&S::STAGES[STAGE], self.site.pass);
        let (mut here, mut behind, mut ahead) = (*cell, [UNDECLARED; D], [UNDECLARED; D]);
        let window = windows[STAGE];
        if MARCHES && stage.lag() > 0 {
            (behind[0], here, ahead[0]) = (window.older, window.newer, *cell);
            *plane -= 1;
            for field in 0..MAX_FIELDS {
                if const { lag(Self::first_stages(STAGE)) == 0 }
                    && turn.is_first
                    && Self::LATE.has(Field(field))
                {
                    here[field] = cell[field];
                }
            }
        } else if MARCHES {
            behind[0] = window.newer;
            if const { lag(Self::first_stages(STAGE + 2)) > lag(Self::first_stages(STAGE + 1)) } {
                // The next stage holds the last plane back anyway: spare a second copy.
                for field in 0..MAX_FIELDS {
                    if !stage.writes.has(Field(field)) {
                        behind[0][field] = windows[(STAGE + 1) % MAX_STAGES].newer[field];
                    }
                }
            }
        }
        windows[STAGE] = Window { older: window.newer, newer: *cell };

        let mut stencil = Stencil {
            here,
            behind,
            ahead,
            position: Self::on_axes([*plane, self.site.row, self.site.column]),
            shape: Self::on_axes(pass.shape),
            weight: (!MAP).then_some(pass.weight),
            momentum: turn.momentum,
        };
        exchange::between_columns(&mut stencil, stage);
        // SAFETY: the whole block is here. Each stage has tiles of its own, so another stage's
        // barrier, or the one added if there is no other, lies between its reads and its next writes.
        unsafe {
            let row_axis = Self::TILING.row_axis::<D>();
            if let Some(axis) = row_axis.filter(|&axis| stage.reads_along(axis).count() > 0) {
                let before = const { Self::TILING.exchange_quads(Self::first_stages(STAGE)) };
                let (lanes, tiles) = (pass.block[0] as usize, self.tiles.add(before));
                exchange::between_rows(&mut stencil, stage, axis, &Self::TILING, lanes, tiles);
                if const { Self::TILING.exchange_quads(S::STAGES) }
                    == Self::TILING.padded_threads() * stage.reads_along(axis).count()
                {
                    thread::sync_threads();
                }
            }
        }
        *cell = stencil.apply(&self.scheme, STAGE);
        // Choosing costs less than a branch, which makes the compiler copy every window.
        for field in 0..MAX_FIELDS {
            for lane in 0..QUAD {
                if S::STATE.has(Field(field)) && stage.writes.has(Field(field)) {
                    cell[field][lane] =
                        if turn.is_idle { here[field][lane] } else { cell[field][lane] };
                }
                let is_only_reported = matches!(S::PREVIOUS, Some(Field(it)) if it == field);
                if MARCHES && stage.writes.has(Field(field)) && !is_only_reported {
                    settle(cell[field][lane]);
                }
            }
        }
        let is_wanted = turn.is_last & (pass.reports | !pass.squares.is_null());
        if stage.writes.has(Field::ITERATE) && is_wanted & self.site.owns(*plane) {
            // SAFETY: the quad is this thread's.
            unsafe { self.report(&here, cell, *plane) };
        }
    }

    /// Measures the last iteration and writes its result.
    ///
    /// # Safety
    /// This thread owns its quad of `plane`.
    #[inline(always)]
    unsafe fn report(&mut self, before: &Cell, after: &Cell, plane: i32) {
        let mut result = after[Field::ITERATE.0];
        let previous = S::PREVIOUS.map_or(before[Field::ITERATE.0], |field| after[field.0]);
        for lane in 0..QUAD {
            if self.site.covers(lane) {
                let values = [before[Field::INPUT.0][lane], previous[lane], result[lane]];
                self.squares.add(values, self.site.pass.input_share, self.level);
            }
            result[lane] = self.scheme.result(result[lane]) + self.level;
        }
        if self.site.pass.reports {
            // SAFETY: the caller's condition is the same.
            unsafe { self.site.store_result(result, plane) };
        }
    }

    /// Writes each warp's part of the norms.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    unsafe fn hand_in_squares(&mut self) {
        let parts = self.site.pass.squares;
        if !parts.is_null() {
            let step = warp::reduce(self.squares.step, |a, b| a + b);
            let distance = warp::reduce(self.squares.distance, |a, b| a + b);
            if lane_id() == 0 {
                // SAFETY: each warp has a place of its own.
                unsafe {
                    parts
                        .add(thread::index_x() / WARP_SIZE as usize)
                        .write(Squares { step, distance })
                };
            }
        }
    }

    /// Picks the scheme's axes out of planes, rows and columns.
    #[inline(always)]
    fn on_axes([plane, row, column]: [i32; 3]) -> [i32; D] {
        let mut axes = [row; D];
        axes[D - 1] = column;
        if MARCHES {
            axes[0] = plane;
        }
        axes
    }

    /// The first `count` stages, or all if there are fewer.
    const fn first_stages(count: usize) -> &'static [Stage<D>] {
        match S::STAGES.split_at_checked(count) {
            Some((first, _)) => first,
            None => S::STAGES,
        }
    }
}
