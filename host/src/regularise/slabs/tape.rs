//! The memory that a column of an image streams through.
//!
//! Each field has a *lane*: a window on its planes, which moves on by one slab each turn. The lanes
//! lie end to end and move together, each into the room that the next has left, so the planes that
//! stay in a window are not copied. Every few turns the whole is wound back.

use crate::{
    DType, Result,
    array::{Source, Strided, Target},
    device::{Backend, Buffer, Gpu, Scratch},
};
use std::ops::Range;

/// The turns that the lanes move on before they are wound back.
const SPARE_TURNS: usize = 3;

/// The lanes that share a size of window.
#[derive(Clone, Copy)]
pub enum Group {
    /// The arrays that a run only reads.
    Given,
    /// The state after an even number of passes.
    Even,
    /// The state after an odd number.
    Odd,
    Result,
}

impl Group {
    pub fn after(passes: usize) -> Self {
        if passes.is_multiple_of(2) { Self::Even } else { Self::Odd }
    }
}

/// Where the lanes lie, in planes.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub depth: usize,
    /// The planes that a turn adds.
    pub slab: usize,
    /// How far each pass trails the one before.
    pub skew: usize,
    pub passes: usize,
    /// The number of given arrays.
    pub given: usize,
    /// The number of fields in the state.
    pub fields: usize,
}

impl Lanes {
    /// The same lanes. If one turn takes the whole depth, no pass needs to trail.
    pub fn trimmed(self) -> Self {
        if self.slab < self.depth { self } else { Self { slab: self.depth, skew: 0, ..self } }
    }

    pub fn turns(&self) -> usize {
        (self.depth + self.passes * self.skew).div_ceil(self.slab)
    }

    /// The planes that have had `passes` in `turn`, and not before.
    pub fn reached(&self, turn: usize, passes: usize) -> Range<usize> {
        let front =
            |turn: usize| (turn * self.slab).saturating_sub(passes * self.skew).min(self.depth);
        front(turn)..front(turn + 1)
    }

    /// The planes of the whole tape.
    pub fn planes(&self) -> usize {
        self.start(Group::Result, 1) + if self.skew == 0 { 0 } else { SPARE_TURNS * self.slab }
    }

    /// How far a group's windows begin before the turn's slab, and their length.
    fn window(&self, group: Group) -> [usize; 2] {
        let Self { slab, skew, passes, .. } = *self;
        if skew == 0 {
            return [0, slab];
        }
        // While a turn runs, the next slab comes in and the last one's outcome goes out.
        let (read, leaving) =
            ((passes + 1) * skew, |parity| if passes % 2 == parity { slab } else { 0 });
        match group {
            Group::Given => [read, read + 2 * slab],
            Group::Even => [read + leaving(0), read + leaving(0) + 2 * slab],
            Group::Odd => [read + leaving(1), read + leaving(1) + slab],
            Group::Result => [passes * skew + slab, 2 * slab],
        }
    }

    /// The planes before lane `index` of `group`.
    fn start(&self, group: Group, index: usize) -> usize {
        let counts =
            [(Group::Given, self.given), (Group::Even, self.fields), (Group::Odd, self.fields)];
        let earlier = counts.into_iter().take(group as usize).chain([(group, index)]);
        earlier.map(|(group, count)| count * self.window(group)[1]).sum()
    }
}

/// Room for a tape, on either back end.
pub enum Memory {
    Host(Scratch),
    Gpu(Buffer<'static, f32>),
}

impl Memory {
    pub fn new(backend: &Backend, samples: usize) -> Result<Self> {
        match backend {
            Backend::Cpu(cpu) => cpu.scratch(samples * size_of::<f32>()).map(Self::Host),
            Backend::Gpu(gpu) => {
                let buffer = gpu.allocate(samples)?;
                // Another stream fills it.
                gpu.synchronize().map(|()| Self::Gpu(buffer))
            }
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Self::Gpu(buffer) = self {
            // After a failure, copies may still be on their way in. That failure has been reported.
            let _ = buffer.gpu().aside().synchronize();
        }
    }
}

/// The lanes of one column.
pub struct Tape<'a> {
    pub lanes: Lanes,
    /// The rows and columns of a plane.
    sides: [usize; 2],
    pub pitch: usize,
    first: *mut f32,
    /// The GPU, on the stream for copies.
    gpu: Option<Gpu>,
    /// The planes that the lanes have been wound back by.
    wound: usize,
    _memory: &'a mut Memory,
}

impl<'a> Tape<'a> {
    pub fn new(memory: &'a mut Memory, lanes: Lanes, sides: [usize; 2], pitch: usize) -> Self {
        let (first, len, gpu) = match memory {
            Memory::Host(bytes) => {
                (bytes.as_mut_ptr().cast(), bytes.len() / size_of::<f32>(), None)
            }
            Memory::Gpu(buffer) => (buffer.as_mut_ptr(), buffer.len(), Some(buffer.gpu().aside())),
        };
        assert!(lanes.planes() * sides[0] * pitch <= len, "the plan covers every column");
        Self { lanes, sides, pitch, first, gpu, wound: 0, _memory: memory }
    }

    /// Where the first plane of lane `index` of `group` would lie.
    pub fn address(&self, group: Group, index: usize) -> *mut f32 {
        let planes = self.lanes.start(group, index) + self.lanes.window(group)[0];
        self.first
            .wrapping_add(planes * self.plane_len())
            .wrapping_sub(self.wound * self.plane_len())
    }

    /// The samples from one lane of `group` to the next.
    pub fn stride(&self, group: Group) -> usize {
        self.lanes.window(group)[1] * self.plane_len()
    }

    /// Where some planes of a lane lie, which must be in its window.
    pub fn planes(&self, group: Group, index: usize, planes: Range<usize>) -> Strided {
        Strided {
            address: self.address(group, index).wrapping_add(planes.start * self.plane_len())
                as usize,
            dtype: DType::F32,
            shape: [planes.len(), self.sides[0], self.sides[1]][..].into(),
            strides: [self.plane_len() as isize, self.pitch as isize, 1][..].into(),
            gpu: self.gpu.clone(),
        }
    }

    /// Readies the windows for `turn`, once all work of the turn before is done.
    pub fn move_to(&mut self, turn: usize) -> Result<()> {
        let (slab, plane_len) = (self.lanes.slab, self.plane_len());
        let moved = turn * slab - self.wound;
        if moved > SPARE_TURNS * slab {
            self.wound += moved;
            let kept = self.lanes.planes() - moved;
            let run = |start: usize, planes: usize| {
                let address = self.first.wrapping_add(start * plane_len) as usize;
                Strided::dense(address, DType::F32, &[planes * plane_len], self.gpu.clone())
            };
            for start in (0..kept).step_by(moved) {
                let [to, from] = [start, start + moved].map(|at| run(at, moved.min(kept - start)));
                // SAFETY: both runs lie in the tape, and neither is longer than the way between them.
                unsafe { Target::from_strided(to).assign(&Source::from_strided(from))? };
            }
        }
        self.gpu.as_ref().map_or(Ok(()), Gpu::synchronize)
    }

    fn plane_len(&self) -> usize {
        self.sides[0] * self.pitch
    }
}
