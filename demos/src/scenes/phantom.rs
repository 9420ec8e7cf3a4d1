//! A tomography phantom: a skull-like shell round ellipsoids of several densities.

use ndarray::{Array2, Array3, ArrayD};

/// Density added, centre (z, y, x), half sides (z, y, x) and turn about z in radians.
type Ellipsoid = (f32, [f32; 3], [f32; 3], f32);

const ELLIPSOIDS: [Ellipsoid; 13] = [
    (0.80, [0.0, 0.0, 0.0], [0.88, 0.92, 0.76], 0.0),
    (-0.42, [0.0, 0.01, 0.0], [0.82, 0.86, 0.70], 0.0),
    (-0.22, [0.0, -0.02, -0.25], [0.36, 0.40, 0.15], -0.30),
    (-0.22, [0.0, -0.02, 0.24], [0.30, 0.32, 0.12], 0.30),
    (0.18, [-0.10, -0.48, 0.0], [0.40, 0.22, 0.20], 0.0),
    (0.30, [0.0, 0.16, 0.0], [0.08, 0.06, 0.06], 0.0),
    (0.12, [0.25, 0.34, 0.42], [0.34, 0.16, 0.09], 0.50),
    (0.30, [0.0, 0.60, -0.27], [0.10, 0.075, 0.075], 0.0),
    (0.30, [0.0, 0.62, -0.09], [0.08, 0.055, 0.055], 0.0),
    (0.30, [0.0, 0.63, 0.05], [0.06, 0.038, 0.038], 0.0),
    (0.30, [0.0, 0.63, 0.15], [0.05, 0.025, 0.025], 0.0),
    (0.30, [0.0, 0.63, 0.22], [0.04, 0.015, 0.015], 0.0),
    (-0.15, [-0.50, 0.20, -0.10], [0.14, 0.25, 0.30], 0.0),
];

/// The air round the phantom is not black, so that noise shows on both sides of it.
const AIR: f32 = 0.1;

/// The middle slice, `side` pixels square, with values from 0 to 255.
pub fn slice(side: usize) -> ArrayD<f32> {
    let at = |index| position(index, side);
    Array2::from_shape_fn((side, side), |(y, x)| density([0.0, at(y), at(x)])).into_dyn()
}

/// The whole phantom in a cube of `side` voxels, with values from 0 to 255.
pub fn volume(side: usize) -> ArrayD<f32> {
    Array3::from_shape_fn([side; 3], |(z, y, x)| density([z, y, x].map(|i| position(i, side))))
        .into_dyn()
}

fn position(index: usize, side: usize) -> f32 {
    (2 * index + 1) as f32 / side as f32 - 1.0
}

fn density(point: [f32; 3]) -> f32 {
    let inside = ELLIPSOIDS.iter().filter(|(_, centre, half, turn)| {
        let [z, y, x] = std::array::from_fn(|axis| point[axis] - centre[axis]);
        let (sin, cos) = turn.sin_cos();
        let turned = [z, y * cos - x * sin, y * sin + x * cos];
        turned.iter().zip(half).map(|(offset, half)| (offset / half).powi(2)).sum::<f32>() <= 1.0
    });
    255.0 * (AIR + inside.map(|ellipsoid| ellipsoid.0).sum::<f32>())
}
