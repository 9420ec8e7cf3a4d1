//! The least-squares map from one set of points to another.

use super::{Affine, Matrices};
use crate::{Error, Result, array::Source};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewD, Axis, Ix2, Ix3};
use strum::{Display, EnumString, VariantNames};

/// The maps that a fit chooses from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Model {
    /// A turn, a scale and a shift, never a reflection. Two points land exactly.
    #[default]
    Similarity,
    /// Any affine map. Three points land exactly, but shapes are squeezed.
    Affine,
}

/// The map that takes `landmarks` nearest to `targets`, by least squares.
///
/// `targets` has the shape (n, 2). `landmarks` has that too, or (B, n, 2) for a stack of B maps.
/// The result's coordinates are in the same [`Order`](super::Order) as the points'.
///
/// ```
/// use oxel::{geometry::{Affine, Model, estimate_affine}, ndarray::array};
///
/// let (eyes, targets) = (array![[10.0, 10.0], [10.0, 20.0]], array![[5.0, 0.0], [5.0, 20.0]]);
/// let map = estimate_affine(eyes.view().into_dyn(), targets.view().into_dyn(), Model::Similarity)?;
/// assert_eq!(map.as_slice(), [Affine::from([[2.0, 0.0, -15.0], [0.0, 2.0, -20.0]])]);
/// # Ok::<(), oxel::Error>(())
/// ```
pub fn estimate_affine(
    landmarks: ArrayViewD<f64>,
    targets: ArrayViewD<f64>,
    model: Model,
) -> Result<Matrices> {
    let least = if model == Model::Affine { 3 } else { 2 };
    let goal = targets
        .view()
        .into_dimensionality::<Ix2>()
        .ok()
        .filter(|goal| goal.nrows() >= least && goal.ncols() == 2);
    let expected = || format!("of shape (n, 2), with n at least {least} for the {model} model");
    let goal = goal.ok_or_else(|| Error::shape("targets", targets.shape(), expected()))?;
    Source::from(targets.view()).require_finite("targets")?;
    Source::from(landmarks.view()).require_finite("landmarks")?;
    match (
        landmarks.view().into_dimensionality::<Ix2>(),
        landmarks.view().into_dimensionality::<Ix3>(),
    ) {
        (Ok(points), _) if points.dim() == goal.dim() => {
            fit(points, goal, model).map(Matrices::One)
        }
        (_, Ok(sets)) if !sets.is_empty() && sets.shape()[1..] == *goal.shape() => sets
            .outer_iter()
            .map(|points| fit(points, goal, model))
            .collect::<Result<_>>()
            .map(Matrices::Stack),
        _ => {
            let expected = format!(
                "of shape ({n}, 2) like `targets`, or (B, {n}, 2) with B at least 1",
                n = goal.nrows()
            );
            Err(Error::shape("landmarks", landmarks.shape(), expected))
        }
    }
}

fn fit(landmarks: ArrayView2<f64>, targets: ArrayView2<f64>, model: Model) -> Result<Affine> {
    let ((p, p_mean), (q, q_mean)) = (centred(landmarks), centred(targets));
    let moment = |a: &Array2<f64>, i: usize, j: usize| a.column(i).dot(&p.column(j));
    let matrix = |a| Affine::from([0, 1].map(|i| [moment(a, i, 0), moment(a, i, 1), 0.0]));
    let (spread, cross, expected) = match model {
        Model::Affine => (matrix(&p), matrix(&q), "points that are not all on one line"),
        Model::Similarity => {
            let (a, c) = (moment(&q, 0, 0) + moment(&q, 1, 1), moment(&q, 1, 0) - moment(&q, 0, 1));
            let spread = Affine::scaling([moment(&p, 0, 0) + moment(&p, 1, 1); 2]);
            (spread, [[a, -c, 0.0], [c, a, 0.0]].into(), "points that do not all coincide")
        }
    };
    let points: Vec<_> = landmarks.outer_iter().map(|point| [point[0], point[1]]).collect();
    let undo_spread = spread
        .inverse()
        .ok_or_else(|| Error::argument("landmarks", format!("{points:?}"), expected))?;
    let linear = undo_spread.then(cross);
    Ok(Affine::shift([-p_mean[0], -p_mean[1]])
        .then(linear)
        .then(Affine::shift([q_mean[0], q_mean[1]])))
}

/// `points` less their mean, and that mean. Measuring from the first makes equal points exactly 0.
fn centred(points: ArrayView2<f64>) -> (Array2<f64>, Array1<f64>) {
    let offsets = &points - &points.row(0);
    let mean = offsets.sum_axis(Axis(0)) / points.nrows() as f64;
    (offsets - &mean, mean + points.row(0))
}
