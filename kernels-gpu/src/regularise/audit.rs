//! Checks that a scheme keeps to what it declares. A scheme that does not would give wrong numbers.

use super::scheme::{Field, Fields, MAX_FIELDS, MAX_STAGES, Point, Scheme, Stage, lag};
use core::{cell::Cell, fmt};

/// Stops the build, with the reason, unless the constants of `S` agree with each other.
pub const fn check_declarations<S: Scheme<D>, const D: usize>() {
    assert!(matches!(S::STAGES.len(), 1..=MAX_STAGES), "a scheme has from 1 to 3 stages");
    assert!(S::REACH >= 1, "a scheme's REACH is at least 1");
    assert!(S::REACH >= lag(S::STAGES), "REACH must count each stage that looks ahead on axis 0");
    let (mut stage, mut written, mut iterates) = (0, Fields::NONE, 0);
    while stage < S::STAGES.len() {
        let writes = S::STAGES[stage].writes;
        if writes.has(Field::ITERATE) {
            iterates += 1;
            if let Some(previous) = S::PREVIOUS {
                assert!(writes.has(previous), "the stage that writes the iterate writes PREVIOUS");
            }
        }
        (stage, written) = (stage + 1, written.and(writes));
    }
    assert!(iterates == 1, "exactly one stage writes Field::ITERATE");
    assert!(
        written.without(Fields::given(true, true)).count() == written.count(),
        "no stage may write Field::INPUT, Field::WEIGHT or Field::REFERENCE"
    );
    assert!(S::STATE.without(written).count() == 0, "some stage must write each field of STATE");
}

/// An access that a stage makes and does not declare, or the reverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    stage: usize,
    field: Field,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Behind(usize),
    Ahead(usize),
    Ignored,
    Undefined,
    Written,
    Unwritten,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { stage, field, kind } = *self;
        let verb = match kind {
            Kind::Written => "sets",
            Kind::Unwritten => "does not set",
            _ => "reads",
        };
        write!(out, "stage {stage} {verb} {field}")?;
        match kind {
            Kind::Behind(axis) => write!(out, " behind on axis {axis}, without `with_behind`"),
            Kind::Ahead(axis) => write!(out, " ahead on axis {axis}, without `with_ahead`"),
            Kind::Ignored => write!(out, ", which it promises to ignore"),
            Kind::Undefined => write!(out, ", which is not given, in STATE or set before"),
            Kind::Written => write!(out, ", which its `Stage::writing` leaves out"),
            Kind::Unwritten => write!(out, ", which its `Stage::writing` lists"),
        }
    }
}

/// Runs each stage at one point in the middle and at each end, and compares what it touches with
/// its [`Stage`]. It misses an access that only certain data leads to.
pub fn audit<S: Scheme<D>, const D: usize>(scheme: &S) -> Result<(), Fault> {
    const { check_declarations::<S, D>() };
    let mut defined = Fields::given(true, S::HAS_REFERENCE).and(S::STATE);
    for (stage, declared) in S::STAGES.iter().enumerate() {
        for ends in [[false, false], [true, false], [false, true]] {
            let mut probe =
                Probe { declared, defined, ends, unset: declared.writes, fault: Cell::new(None) };
            scheme.apply(stage, &mut probe);
            let unset = probe.unset.iter().next().map(|field| (field, Kind::Unwritten));
            if let Some((field, kind)) = probe.fault.get().or(unset) {
                return Err(Fault { stage, field, kind });
            }
        }
        defined = defined.and(declared.writes);
    }
    Ok(())
}

struct Probe<'a, const D: usize> {
    declared: &'a Stage<D>,
    defined: Fields,
    ends: [bool; 2],
    unset: Fields,
    fault: Cell<Option<(Field, Kind)>>,
}

impl<const D: usize> Probe<'_, D> {
    /// Notes the first `field` that is not among those `allowed`.
    fn require(&self, allowed: Fields, field: Field, kind: Kind) {
        let is_allowed = field.0 < MAX_FIELDS && allowed.has(field);
        self.fault.set(self.fault.get().or((!is_allowed).then_some((field, kind))));
    }

    fn read(&self, allowed: Option<&Fields>, field: Field, kind: Kind) -> f32 {
        self.require(self.defined, field, Kind::Undefined);
        self.require(allowed.copied().unwrap_or(Fields::NONE), field, kind);
        1.0
    }
}

impl<const D: usize> Point<D> for Probe<'_, D> {
    fn get(&self, field: Field) -> f32 {
        self.read(Some(&Fields::ALL.without(self.declared.ignores)), field, Kind::Ignored)
    }

    fn behind(&self, field: Field, axis: usize) -> f32 {
        self.read(self.declared.behind.get(axis), field, Kind::Behind(axis))
    }

    fn ahead(&self, field: Field, axis: usize) -> f32 {
        self.read(self.declared.ahead.get(axis), field, Kind::Ahead(axis))
    }

    fn is_first(&self, _: usize) -> bool {
        self.ends[0]
    }

    fn is_last(&self, _: usize) -> bool {
        self.ends[1]
    }

    fn momentum(&self) -> f32 {
        1.0
    }

    fn set(&mut self, field: Field, _: f32) {
        self.require(self.declared.writes, field, Kind::Written);
        if field.0 < MAX_FIELDS {
            self.unset = self.unset.without(Fields::scalar(field));
        }
    }
}
