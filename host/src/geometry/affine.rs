//! Affine maps of the plane and of space.

use crate::{Error, Result, array::region::three_axes, error::require};
use ndarray::{Array2, Array3, ArrayD, ArrayView2, ArrayViewD, Ix2, Ix3};
use std::array::from_fn;
use strum::{Display, EnumString, VariantNames};

/// A matrix is singular when its determinant is at most this times the product of its rows' lengths.
const SINGULAR: f64 = 1e-12;
/// How far the last row of a square matrix may be from (0, ..., 0, 1).
const LAST_ROW_TOLERANCE: f64 = 1e-9;

/// The order of the coordinates in a matrix or a point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Order {
    /// Array order: (z,) y, x.
    #[default]
    Yx,
    /// The reverse, as in OpenCV and most detectors: x, y(, z).
    Xy,
}

/// The map from a point `p` to `A p + b`, on two or three axes.
///
/// ```
/// use oxel::geometry::Affine;
///
/// let turn = Affine::rotation(90.0).about_centre(&[3, 5]);
/// let (turn, shape) = turn.expanded(&[3, 5])?;
/// assert_eq!(turn, Affine::from([[0.0, -1.0, 4.0], [1.0, 0.0, 0.0]]));
/// assert_eq!(shape, [5, 3]);
/// # Ok::<(), oxel::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    /// [A | b] for z, y and x. A map of the plane leaves z alone.
    pub(super) rows: [[f64; 4]; 3],
    axes: usize,
}

impl From<[[f64; 3]; 2]> for Affine {
    fn from(rows: [[f64; 3]; 2]) -> Self {
        Self::from_fn(2, |row, column| rows[row][column])
    }
}

impl From<[[f64; 4]; 3]> for Affine {
    fn from(rows: [[f64; 4]; 3]) -> Self {
        Self { rows, axes: 3 }
    }
}

impl Affine {
    /// The map of the plane that moves nothing.
    pub fn identity() -> Self {
        Self::scaling([1.0; 2])
    }

    /// Turns the plane about the origin, anticlockwise on screen. Quarter turns are exact.
    pub fn rotation(degrees: f64) -> Self {
        let (sin, cos) = (degrees % 360.0).to_radians().sin_cos();
        let [sin, cos] =
            [sin, cos].map(|value| if degrees % 90.0 == 0.0 { value.round() } else { value });
        [[cos, -sin, 0.0], [sin, cos, 0.0]].into()
    }

    /// Stretches the plane from the origin, along y and along x.
    pub fn scaling([y, x]: [f64; 2]) -> Self {
        [[y, 0.0, 0.0], [0.0, x, 0.0]].into()
    }

    /// Moves the plane down by `y` and right by `x`.
    pub fn shift([y, x]: [f64; 2]) -> Self {
        [[1.0, 0.0, y], [0.0, 1.0, x]].into()
    }

    /// The map on `axes` axes whose [A | b] has these entries.
    fn from_fn(axes: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let skipped = 3 - axes;
        let entry = |row: usize, column: usize| match row.min(column) < skipped {
            true => f64::from(row == column),
            false => entry(row - skipped, column - skipped),
        };
        Self { rows: from_fn(|row| from_fn(|column| entry(row, column))), axes }
    }

    fn entry(&self, row: usize, column: usize) -> f64 {
        self.rows[row + 3 - self.axes][column + 3 - self.axes]
    }

    /// The number of axes: 2 or 3.
    pub fn axes(&self) -> usize {
        self.axes
    }

    /// This map, followed by `next`.
    pub fn then(self, next: Self) -> Self {
        let entry = |row: [f64; 4], column: usize| {
            (0..3).map(|inner| row[inner] * self.rows[inner][column]).sum::<f64>()
                + if column == 3 { row[3] } else { 0.0 }
        };
        Self {
            rows: next.rows.map(|row| from_fn(|column| entry(row, column))),
            axes: self.axes.max(next.axes),
        }
    }

    /// This map with the centre of a picture as its origin. `shape` is the spatial sides.
    pub fn about_centre(self, shape: &[usize]) -> Self {
        let centre = three_axes(shape, 1).map(|side| side as f64).map(|side| (side - 1.0) / 2.0);
        self.moving(centre.map(|place| -place)).then(self).then(self.moving(centre))
    }

    /// This map, shifted to put all of a picture of `shape` in the middle of the smallest output
    /// that holds it, and that output's shape.
    pub fn expanded(self, shape: &[usize]) -> Result<(Self, Vec<usize>)> {
        self.check(shape.len())?;
        let sides = three_axes(shape, 1).map(|side| side as f64);
        // The margin keeps rounding errors from adding a pixel.
        let extents = self.rows.map(|row| {
            ((0..3).map(|axis| row[axis].abs() * sides[axis]).sum::<f64>() - 1e-6).ceil().max(1.0)
        });
        let middle = self.apply(sides.map(|side| (side - 1.0) / 2.0));
        let centred =
            self.then(self.moving(from_fn(|axis| (extents[axis] - 1.0) / 2.0 - middle[axis])));
        Ok((centred, extents[3 - self.axes..].iter().map(|&extent| extent as usize).collect()))
    }

    /// The map that undoes this one, unless it is singular.
    pub fn inverse(self) -> Option<Self> {
        // Rows of unit length keep the determinant from overflowing.
        let lengths = self.rows.map(|[z, y, x, _]| z.hypot(y).hypot(x));
        let unit = |row: usize, column: usize| self.rows[row % 3][column % 3] / lengths[row % 3];
        let cofactor = |i: usize, j: usize| {
            unit(i + 1, j + 1) * unit(i + 2, j + 2) - unit(i + 1, j + 2) * unit(i + 2, j + 1)
        };
        let determinant: f64 = (0..3).map(|column| unit(0, column) * cofactor(0, column)).sum();
        let rows = from_fn(|row| {
            let [z, y, x] = from_fn(|column| cofactor(column, row) / determinant / lengths[column]);
            [z, y, x, -(z * self.rows[0][3] + y * self.rows[1][3] + x * self.rows[2][3])]
        });
        Some(Self { rows, ..self })
            .filter(|inverse| determinant.abs() > SINGULAR && inverse.is_finite())
    }

    /// The same map in array order, if this is how it is written in `order`.
    pub fn in_array_order(self, order: Order) -> Self {
        let flip = |index: usize| {
            if order == Order::Xy && index < self.axes { self.axes - 1 - index } else { index }
        };
        Self::from_fn(self.axes, |row, column| self.entry(flip(row), flip(column)))
    }

    /// [A | b], with a row for each axis.
    pub fn to_array(self) -> Array2<f64> {
        Array2::from_shape_fn((self.axes, self.axes + 1), |(row, column)| self.entry(row, column))
    }

    /// Fails unless the map is finite and has `axes` axes.
    pub(super) fn check(&self, axes: usize) -> Result<()> {
        if self.axes != axes {
            let expected = format!("one for the image's {axes} spatial axes");
            return Err(Error::shape("matrix", &[self.axes, self.axes + 1], expected));
        }
        if self.is_finite() { Ok(()) } else { Err(Error::argument("matrix", self, "finite")) }
    }

    fn is_finite(&self) -> bool {
        self.rows.as_flattened().iter().all(|entry| entry.is_finite())
    }

    /// Where the point (z, y, x) goes.
    pub(super) fn apply(&self, [z, y, x]: [f64; 3]) -> [f64; 3] {
        self.rows.map(|row| row[0] * z + row[1] * y + row[2] * x + row[3])
    }

    /// A shift along (z,) y and x, on as many axes as this map has.
    fn moving(&self, by: [f64; 3]) -> Self {
        Self::from_fn(self.axes, |row, column| {
            if column == self.axes { by[row + 3 - self.axes] } else { f64::from(row == column) }
        })
    }
}

impl std::fmt::Display for Affine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let skipped = 3 - self.axes;
        formatter
            .debug_list()
            .entries(self.rows[skipped..].iter().map(|row| &row[skipped..]))
            .finish()
    }
}

/// Reads [A | b] of `d` rows, or of `d + 1` with a last row of (0, ..., 0, 1).
impl TryFrom<ArrayView2<'_, f64>> for Affine {
    type Error = Error;

    fn try_from(matrix: ArrayView2<f64>) -> Result<Self> {
        let axes = match matrix.dim() {
            (2 | 3, 3) => 2,
            (3 | 4, 4) => 3,
            _ => {
                return Err(Error::shape(
                    "matrix",
                    matrix.shape(),
                    "2x3 or 3x3 for an image, and 3x4 or 4x4 for a volume",
                ));
            }
        };
        if let Some(last) = matrix.outer_iter().nth(axes) {
            let is_affine = (0..=axes).all(|column| {
                (last[column] - f64::from(column == axes)).abs() <= LAST_ROW_TOLERANCE
            });
            let value = format_args!("square with the last row {last}");
            require(is_affine, "matrix", value, "affine, with the last row (0, ..., 0, 1)")?;
        }
        let affine = Self::from_fn(axes, |row, column| matrix[[row, column]]);
        affine.check(axes).map(|()| affine)
    }
}

/// One map, or a stack of them.
#[derive(Clone, Debug, PartialEq)]
pub enum Matrices {
    /// One map, for an image or for each of a batch.
    One(Affine),
    /// A map for each image of a batch, or for each of several warps of one image.
    Stack(Vec<Affine>),
}

impl Matrices {
    /// The maps.
    pub fn as_slice(&self) -> &[Affine] {
        match self {
            Self::One(map) => std::slice::from_ref(map),
            Self::Stack(maps) => maps,
        }
    }

    /// [A | b], or a stack of them along a first axis.
    pub fn to_array(&self) -> ArrayD<f64> {
        match self {
            Self::One(map) => map.to_array().into_dyn(),
            Self::Stack(maps) => {
                let axes = maps.iter().map(Affine::axes).max().unwrap_or(2);
                let entry = |(map, row, column): (usize, _, _)| {
                    Affine { axes, ..maps[map] }.entry(row, column)
                };
                Array3::from_shape_fn((maps.len(), axes, axes + 1), entry).into_dyn()
            }
        }
    }
}

impl<M: Into<Affine>> From<M> for Matrices {
    fn from(map: M) -> Self {
        Self::One(map.into())
    }
}

impl From<Vec<Affine>> for Matrices {
    fn from(maps: Vec<Affine>) -> Self {
        Self::Stack(maps)
    }
}

/// Reads one matrix as [`Affine`] does, or a stack of them along the first axis.
impl TryFrom<ArrayViewD<'_, f64>> for Matrices {
    type Error = Error;

    fn try_from(array: ArrayViewD<f64>) -> Result<Self> {
        match (array.view().into_dimensionality::<Ix2>(), array.view().into_dimensionality::<Ix3>())
        {
            (Ok(matrix), _) => Affine::try_from(matrix).map(Self::One),
            (_, Ok(stack)) => {
                stack.outer_iter().map(Affine::try_from).collect::<Result<_>>().map(Self::Stack)
            }
            _ => Err(Error::shape("matrix", array.shape(), "a matrix or a stack of matrices")),
        }
    }
}
