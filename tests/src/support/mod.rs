//! What the tests of all families share.

#[macro_use]
pub mod runner;
pub mod compare;
pub mod golden;

use ndarray::ArrayD;
use rand::{
    Rng, SeedableRng,
    distr::{Distribution, StandardUniform},
    rngs::SmallRng,
};

/// A generator that gives the same values on every run.
pub fn seeded(seed: u64) -> SmallRng {
    SmallRng::seed_from_u64(seed)
}

/// Uniform values: integers over their whole range, floats from 0 to 1.
pub fn random<T>(shape: &[usize], seed: u64) -> ArrayD<T>
where
    StandardUniform: Distribution<T>,
{
    let mut generator = seeded(seed);
    ArrayD::from_shape_simple_fn(shape, || generator.random())
}
