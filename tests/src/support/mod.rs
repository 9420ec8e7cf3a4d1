//! What the tests of all families share.

#[macro_use]
pub mod runner;
pub mod compare;
pub mod golden;

use ndarray::{ArrayD, Dimension};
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

/// Copies of `array` whose axes lie in memory in each possible order.
pub fn in_every_order<T: Clone>(array: &ArrayD<T>) -> impl Iterator<Item = ArrayD<T>> {
    let rank = array.ndim();
    ndarray::indices(vec![rank; rank]).into_iter().filter_map(move |order| {
        let place = |axis| order.slice().iter().position(|&other| other == axis);
        let back = (0..rank).map(place).collect::<Option<Vec<_>>>()?;
        let stored = array.view().permuted_axes(order).as_standard_layout().into_owned();
        Some(stored.permuted_axes(back))
    })
}
