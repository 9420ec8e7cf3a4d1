//! The chain of stages in one pass, and the rings of planes that link them.

use super::stage::{Access, Line, VECTOR};
use crate::{Result, device::sparsely_zeroed};
use kernels_gpu::regularise::scheme::{Field, Fields, MAX_FIELDS};

/// The last few planes of some fields: those that a pass loads, or that one stage writes. A stage
/// that works in place has one ring for all its iterations, and any other a ring for each.
#[derive(Clone, Copy, Debug)]
struct Ring {
    fields: Fields,
    /// How many planes its newest trails the loads.
    lag: usize,
    depth: u32,
    /// The lines of the rings before it.
    start: usize,
}

/// The ring that holds some values of a field, and the field's rank in it.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    ring: usize,
    rank: usize,
}

/// For each field, the place of its latest values, if it has any yet.
pub type Versions = [Option<Place>; MAX_FIELDS];

/// A line that a stage may read.
pub struct Read {
    pub field: Field,
    /// 0 for the plane behind, 1 for the stage's own and 2 for the one ahead.
    pub side: usize,
    /// That plane's distance from the stage's own.
    pub ahead: i32,
    pub place: Place,
}

/// One stage of one iteration.
pub struct Link {
    pub stage: usize,
    pub iteration: usize,
    /// How many planes its output trails the loads.
    pub lag: usize,
    /// All that it does not find in the lines that it writes.
    pub reads: Vec<Read>,
    /// The place of the first field that it writes. The others follow.
    pub target: Place,
    pub writes: usize,
}

/// A pass of a given number of iterations.
pub struct Program {
    rings: Vec<Ring>,
    pub links: Vec<Link>,
    /// How many planes the end of the chain trails the loads.
    pub lag: usize,
    pub state: Fields,
    /// If not, the one plane of a tile is a patch of an image.
    pub marches: bool,
    /// The fields as they are loaded.
    pub loaded: Versions,
    /// The fields after the last iteration.
    pub last: Versions,
    /// The iterate before it.
    pub previous: Option<Place>,
}

impl Program {
    pub fn new(accesses: &[Access], given: Fields, state: Fields, iterations: usize) -> Self {
        let (none, rings, links) = ([None; MAX_FIELDS], Vec::new(), Vec::new());
        let marches = accesses.iter().all(|access| access.marches);
        let mut program =
            Self { rings, links, lag: 0, state, marches, loaded: none, last: none, previous: None };
        program.add_ring(given);
        let mut rest = state;
        for access in accesses.iter().filter(|access| access.is_in_place) {
            program.add_ring(access.writes);
            rest = rest.without(access.writes);
        }
        program.add_ring(rest);
        given.and(state).iter().for_each(|field| program.loaded[field.0] = program.last[field.0]);
        for iteration in 0..iterations {
            program.previous = program.last[Field::ITERATE.0];
            for (stage, access) in accesses.iter().enumerate() {
                program.add_link(stage, iteration, access);
            }
        }
        for place in program.last.into_iter().chain([program.previous]).flatten() {
            program.keep(place, 0);
        }
        let mut start = 0;
        for ring in &mut program.rings {
            ring.start = start;
            start += ring.depth as usize * ring.fields.count();
        }
        program
    }

    /// The lines of all rings together.
    pub fn lines(&self) -> usize {
        self.rings.iter().map(|ring| ring.depth as usize * ring.fields.count()).sum()
    }

    /// The line of `place` that holds `plane`, which is at least -1.
    #[inline]
    pub fn line(&self, place: Place, plane: i32) -> usize {
        let ring = &self.rings[place.ring];
        let slot = ((plane + 1) as u32 % ring.depth) as usize;
        ring.start + slot * ring.fields.count() + place.rank
    }

    fn add_ring(&mut self, fields: Fields) {
        for (rank, field) in fields.iter().enumerate() {
            self.last[field.0] = Some(Place { ring: self.rings.len(), rank });
        }
        self.rings.push(Ring { fields, lag: self.lag, depth: 1, start: 0 });
    }

    fn add_link(&mut self, stage: usize, iteration: usize, access: &Access) {
        self.lag += access.lag;
        let at_hand = if access.is_in_place { access.writes } else { Fields::NONE };
        let here = Fields::ALL.without(access.ignores).and(access.beside).without(at_hand);
        let mut reads = Vec::new();
        for (side, fields) in [access.behind, here, access.ahead].into_iter().enumerate() {
            let ahead = if self.marches { side as i32 - 1 } else { 0 };
            for field in fields.iter() {
                if let Some(place) = self.last[field.0] {
                    self.keep(place, usize::from(ahead < 0));
                    reads.push(Read { field, side, ahead, place });
                }
            }
        }
        if !access.is_in_place {
            self.add_ring(access.writes);
        }
        let first = access.writes.iter().find_map(|field| self.last[field.0]);
        if let Some(target) = first {
            self.keep(target, 0);
            let (lag, writes) = (self.lag, access.writes.count());
            self.links.push(Link { stage, iteration, lag, reads, target, writes });
        }
    }

    /// Deepens the ring of `place` for a reader that looks `back` from the end of the chain.
    fn keep(&mut self, place: Place, back: usize) {
        let ring = &mut self.rings[place.ring];
        ring.depth = ring.depth.max((self.lag - ring.lag + back) as u32 + 1);
    }
}

/// Lines that start on a cache line.
#[derive(Default)]
pub struct Lines(Vec<f32>);

impl Lines {
    const LEN: usize = size_of::<Line>() / size_of::<f32>();

    /// At least `count` lines. Pages that no tile reaches are never mapped.
    pub fn at_least(&mut self, count: usize) -> Result<&mut [Line]> {
        if self.0.len() < count * Self::LEN + VECTOR {
            self.0 = sparsely_zeroed(count * Self::LEN + VECTOR)?;
        }
        let padding = self.0.as_ptr().align_offset(VECTOR * size_of::<f32>());
        Ok(self.0[padding..].as_chunks_mut().0)
    }
}
