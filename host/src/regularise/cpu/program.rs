//! The chain of stages in one pass, and the rings of planes that link them.

use super::stage::{Access, Line, VECTOR};
use kernels_gpu::regularise::scheme::{Field, Fields, MAX_FIELDS};

/// The last few planes of the fields that one stage writes, or that the pass loads.
#[derive(Clone, Copy, Debug)]
pub struct Ring {
    pub fields: Fields,
    /// How many planes its newest trails the loads.
    lag: usize,
    depth: u32,
}

impl Ring {
    /// The lines that it needs.
    pub fn lines(&self) -> usize {
        self.depth as usize * self.fields.count()
    }

    /// The first line of `plane`, which is at least -1.
    #[inline]
    pub fn first_line(&self, plane: i32) -> usize {
        ((plane + 1) as u32 % self.depth) as usize * self.fields.count()
    }
}

/// For each field, the ring with its latest values, if it has any yet.
pub type Versions = [Option<usize>; MAX_FIELDS];

/// One stage of one iteration.
pub struct Link {
    pub stage: usize,
    pub iteration: usize,
    pub access: Access,
    /// How many planes its output trails the loads.
    pub lag: usize,
    pub reads: Versions,
    /// The ring that it writes. It comes after every ring that it reads.
    pub ring: usize,
}

/// A pass of a given number of iterations.
pub struct Program {
    /// The first two take the loads: the given fields, then the state.
    pub rings: Vec<Ring>,
    pub links: Vec<Link>,
    /// How many planes the end of the chain trails the loads.
    pub lag: usize,
    /// The fields after the last iteration.
    pub last: Versions,
    /// The fields before it.
    pub previous: Versions,
}

impl Program {
    pub fn new(accesses: &[Access], given: Fields, state: Fields, iterations: usize) -> Self {
        let none = [None; MAX_FIELDS];
        let mut program =
            Self { rings: Vec::new(), links: Vec::new(), lag: 0, last: none, previous: none };
        program.add_ring(given);
        program.add_ring(state);
        for iteration in 0..iterations {
            program.previous = program.last;
            for (stage, &access) in accesses.iter().enumerate() {
                program.lag += access.lag;
                let reads = program.last;
                program.keep(reads, access.behind);
                let ring = program.add_ring(access.writes);
                program.links.push(Link {
                    stage,
                    iteration,
                    access,
                    lag: program.lag,
                    reads,
                    ring,
                });
            }
        }
        program.keep(program.last, Fields::NONE);
        program.keep(program.previous, Fields::NONE);
        program
    }

    fn add_ring(&mut self, fields: Fields) -> usize {
        fields.iter().for_each(|field| self.last[field.0] = Some(self.rings.len()));
        self.rings.push(Ring { fields, lag: self.lag, depth: 1 });
        self.rings.len() - 1
    }

    /// Deepens the rings of `versions` for a reader at the end of the chain, which also reads the
    /// fields `behind` one plane back.
    fn keep(&mut self, versions: Versions, behind: Fields) {
        for (field, ring) in versions.into_iter().enumerate() {
            if let Some(ring) = ring.map(|ring| &mut self.rings[ring]) {
                let age = self.lag - ring.lag + usize::from(behind.has(Field(field)));
                ring.depth = ring.depth.max(age as u32 + 1);
            }
        }
    }
}

/// Lines that start on a cache line.
#[derive(Default)]
pub struct Lines(Vec<f32>);

impl Lines {
    const LEN: usize = size_of::<Line>() / size_of::<f32>();

    /// Makes room for `count` lines. Pages that no tile reaches are never mapped.
    pub fn reserve(&mut self, count: usize) {
        if self.0.len() < count * Self::LEN + VECTOR {
            self.0 = vec![0.0; count * Self::LEN + VECTOR];
        }
    }

    #[inline]
    pub fn get(&self) -> &[Line] {
        self.0[self.padding()..].as_chunks().0
    }

    #[inline]
    pub fn get_mut(&mut self) -> &mut [Line] {
        let padding = self.padding();
        self.0[padding..].as_chunks_mut().0
    }

    #[inline]
    fn padding(&self) -> usize {
        self.0.as_ptr().align_offset(VECTOR * size_of::<f32>())
    }
}
