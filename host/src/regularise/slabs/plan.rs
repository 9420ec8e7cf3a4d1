//! Chooses the passes of a visit, the columns and the slabs, for the memory at hand.

use super::tape::Lanes;
use kernels_gpu::regularise::sweep::QUAD;
use std::{iter::successors, ops::RangeInclusive};

/// What it costs to move a field to or from the host, in passes over that field.
const TRANSFER_COST: f64 = 30.0;
/// The same for a column, which the host must first gather or scatter.
const COLUMN_TRANSFER_COST: f64 = 100.0;
/// What it costs to start a pass or a copy, in samples of one field's pass.
const START_COST: f64 = 2e6;
/// Narrower columns would be nearly all halo.
const LEAST_SIDE: usize = 16;
/// Copies go together up to this many samples, which give each thread some.
pub const SAMPLES_AT_ONCE: usize = 24 << 20;

/// The work to plan for.
pub struct Need {
    /// The planes, rows and columns of the arrays.
    pub shape: [usize; 3],
    /// The rows and columns of the part that is wanted.
    pub owned: [usize; 2],
    /// The passes of the whole run.
    pub passes: usize,
    /// How far a pass carries information.
    pub reach: usize,
    pub row_multiple: usize,
    /// How many copies of a turn may each take a slab of memory on their way.
    pub staged_copies: usize,
    /// All but their slab and passes.
    pub lanes: Lanes,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub lanes: Lanes,
    /// The rows and columns that a column owns.
    pub sides: [usize; 2],
    /// The most samples in a plane of a column, with its halo.
    pub plane_len: usize,
}

/// The margin that a block needs if information travels `reach`: whole quads, and so wide that no
/// sample which matters takes the block's border for the image's.
pub fn margin(reach: usize) -> usize {
    (reach + 1).next_multiple_of(QUAD)
}

impl Need {
    /// The fastest plan within `room` samples whose visits have a number of passes in `allowed`, or
    /// else the fewest samples that would do.
    pub fn plan(&self, room: usize, allowed: RangeInclusive<usize>) -> Result<Plan, usize> {
        let visits =
            successors(Some(1), |&count| (count < self.passes).then_some(count + 1 + count / 4));
        let lengths =
            visits.map(|count| self.passes.div_ceil(count).clamp(*allowed.start(), *allowed.end()));
        let columns = || successors(Some(self.owned), halved);
        let choices: Vec<_> =
            lengths.flat_map(|passes| columns().map(move |sides| (passes, sides))).collect();
        let fitting =
            choices.iter().filter_map(|&(passes, sides)| self.thickest(passes, sides, room));
        fitting.min_by(|a, b| self.cost(a).total_cmp(&self.cost(b))).ok_or_else(|| {
            let thinnest =
                choices.iter().map(|&(passes, sides)| self.samples(&self.with(passes, sides, 1)));
            thinnest.min().unwrap_or(0)
        })
    }

    /// The most samples that the engine holds at once.
    fn samples(&self, Plan { lanes, plane_len, .. }: &Plan) -> usize {
        let slab = lanes.slab.saturating_mul(*plane_len);
        let in_transit = slab.saturating_mul(self.staged_copies).min(slab.max(SAMPLES_AT_ONCE));
        lanes.planes().saturating_mul(*plane_len).saturating_add(in_transit)
    }

    fn with(&self, passes: usize, sides: [usize; 2], slab: usize) -> Plan {
        let [rows, columns] = [0, 1]
            .map(|axis| self.shape[1 + axis].min(sides[axis] + 2 * margin(passes * self.reach)));
        let plane_len = rows * columns.next_multiple_of(self.row_multiple);
        Plan { lanes: Lanes { passes, slab, ..self.lanes }.trimmed(), sides, plane_len }
    }

    /// The plan with the thickest slabs that fit.
    fn thickest(&self, passes: usize, sides: [usize; 2], room: usize) -> Option<Plan> {
        let fitting =
            |slab| Some(self.with(passes, sides, slab)).filter(|plan| self.samples(plan) <= room);
        fitting(self.shape[0]).or_else(|| {
            let bits = (0..=self.shape[0].ilog2()).rev().map(|bit| 1 << bit);
            let fits = |slab| slab < self.shape[0] && fitting(slab).is_some();
            let slab = bits.fold(0, |slab, bit| if fits(slab + bit) { slab + bit } else { slab });
            (slab > 0).then(|| self.with(passes, sides, slab))
        })
    }

    fn cost(&self, Plan { lanes, sides, plane_len }: &Plan) -> f64 {
        let columns = self.owned[0].div_ceil(sides[0]) * self.owned[1].div_ceil(sides[1]);
        let (visits, fields) = (self.passes.div_ceil(lanes.passes), lanes.fields);
        // The first visit reads no state, and the last writes none.
        let copies = (visits * lanes.given + 2 * (visits - 1) * fields) as f64;
        let (passes, turns) = (self.passes as f64, lanes.turns() as f64);
        let marched = lanes.depth as f64 + turns * (2 * lanes.skew) as f64;
        let transfer = if columns > 1 { COLUMN_TRANSFER_COST } else { TRANSFER_COST };
        let planes = copies * transfer * lanes.depth as f64 + passes * fields as f64 * marched;
        columns as f64 * (planes * *plane_len as f64 + turns * (passes + copies) * START_COST)
    }
}

/// `sides` with the longer halved, in whole quads.
fn halved(&[rows, columns]: &[usize; 2]) -> Option<[usize; 2]> {
    let half = |side: usize| side.div_ceil(2).next_multiple_of(QUAD);
    let sides = if rows >= columns { [half(rows), columns] } else { [rows, half(columns)] };
    (rows.max(columns) > LEAST_SIDE).then_some(sides)
}
