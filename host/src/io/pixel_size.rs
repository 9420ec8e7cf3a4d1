//! The physical size of a pixel, and its units.

/// The distance between neighbouring samples along each axis.
#[derive(Clone, Debug, PartialEq)]
pub struct PixelSize {
    /// From slice to slice, where the file says.
    pub z: Option<f64>,
    /// From row to row.
    pub y: f64,
    /// From column to column.
    pub x: f64,
    /// The unit as the file spells it, such as `inch`, `cm` or `micron`. Empty if it names none.
    pub unit: String,
}

impl PixelSize {
    /// From pixels to the unit. `None` for the zeros that files hold in place of a density.
    pub(super) fn from_density(y: f64, x: f64, unit: &str) -> Option<Self> {
        let size = Self { z: None, y: y.recip(), x: x.recip(), unit: unit.to_owned() };
        [size.y, size.x].into_iter().all(is_length).then_some(size)
    }

    /// From a density without a unit, which says nothing if the pixels are square.
    pub(super) fn from_proportions(y: f64, x: f64) -> Option<Self> {
        Self::from_density(y, x, "").filter(|_| y != x)
    }

    pub(super) fn has_unit(&self) -> bool {
        !self.unit.is_empty()
    }

    /// Pixels along y and x in some length, unless they are square.
    pub(super) fn proportions(&self) -> Option<[u16; 2]> {
        let length = 10_000.0 * self.y.min(self.x);
        let [y, x] = [self.y, self.x].map(|size| (length / size).round().max(1.0) as u16);
        (y != x).then_some([y, x])
    }

    /// Pixels along y and x in a length of `metres`, if the unit is a known one.
    pub(super) fn pixels_in(&self, metres: f64) -> Option<[f64; 2]> {
        let unit = metres_in(&self.unit)?;
        Some([self.y, self.x].map(|size| metres / (size * unit)))
    }
}

pub(super) fn is_length(value: f64) -> bool {
    value.is_finite() && value > 0.0
}

/// A `length` in another unit, if it is a length and the units are the same or known ones.
pub(super) fn converted(length: f64, from: &str, to: &str) -> Option<f64> {
    let ratio = if from == to { 1.0 } else { metres_in(from)? / metres_in(to)? };
    Some(length * ratio).filter(|&length| is_length(length))
}

pub(super) fn metres_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "m" | "meter" | "metre" => 1.0,
        "inch" | "inches" | "in" => 0.0254,
        "cm" => 1e-2,
        "mm" => 1e-3,
        "micron" | "microns" | "um" | "\u{b5}m" | "\u{3bc}m" => 1e-6,
        "nm" => 1e-9,
        "\u{c5}" | "\u{212b}" => 1e-10,
        "pm" => 1e-12,
        _ => return None,
    })
}
