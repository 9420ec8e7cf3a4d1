//! What the engines share: a run, its passes, and where the state lies between them.

mod problem;
mod schedule;
mod shuttle;

pub use problem::{Arrays, Outline, Problem, REFUSAL, Start};
pub use schedule::{Engine, Schedule, Step};
pub use shuttle::Shuttle;
