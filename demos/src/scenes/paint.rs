//! Drawing with distance functions: a shape is its signed distance in pixels, negative inside.

use ndarray::{Array3, ArrayD};

/// Red, green and blue, from 0 to 255.
pub type Colour = [f32; 3];

/// An RGB picture from the colour at each (y, x).
pub fn picture(height: usize, width: usize, colour: impl Fn(f32, f32) -> Colour) -> ArrayD<u8> {
    let mut picture = Array3::zeros((height, width, 3));
    for (index, mut pixel) in picture.rows_mut().into_iter().enumerate() {
        let colour = colour((index / width) as f32, (index % width) as f32);
        pixel.iter_mut().zip(colour).for_each(|(sample, value)| *sample = value.round() as u8);
    }
    picture.into_dyn()
}

pub fn mix(from: Colour, to: Colour, amount: f32) -> Colour {
    std::array::from_fn(|c| from[c] + (to[c] - from[c]) * amount.clamp(0.0, 1.0))
}

pub fn shade(colour: Colour, factor: f32) -> Colour {
    colour.map(|value| value * factor)
}

/// Paints a shape over `canvas`, with an edge one pixel wide.
pub fn fill(canvas: &mut Colour, distance: f32, colour: Colour) {
    *canvas = mix(*canvas, colour, 0.5 - distance);
}

/// Tints `canvas` by up to `strength`, fading out `radius` pixels outside the shape.
pub fn glow(canvas: &mut Colour, distance: f32, radius: f32, strength: f32, colour: Colour) {
    let near = (1.0 - distance / radius).clamp(0.0, 1.0);
    *canvas = mix(*canvas, colour, strength * near * near * (3.0 - 2.0 * near));
}

/// The distance from (dy, dx) to an ellipse round the origin; exact on the outline.
pub fn ellipse(dy: f32, dx: f32, half_height: f32, half_width: f32) -> f32 {
    let level = (dy / half_height).hypot(dx / half_width);
    let slope = (dy / half_height.powi(2)).hypot(dx / half_width.powi(2));
    if slope > 0.0 { level * (level - 1.0) / slope } else { -half_height.min(half_width) }
}

/// The distance from (dy, dx) to a rectangle round the origin.
pub fn rectangle(dy: f32, dx: f32, half_height: f32, half_width: f32) -> f32 {
    (dy.abs() - half_height).max(dx.abs() - half_width)
}

/// The distance from `position` to the nearest multiple of `period`.
pub fn to_grid(position: f32, period: f32) -> f32 {
    (position - period * (position / period).round()).abs()
}

/// A fixed value in -1..1 for each cell of the integer grid.
pub fn random(row: f32, column: f32) -> f32 {
    let cell = (row.floor() as i32 as u32).wrapping_mul(0x9E37_79B1) ^ column.floor() as i32 as u32;
    let mixed = (cell ^ cell >> 15).wrapping_mul(0x85EB_CA6B);
    let mixed = (mixed ^ mixed >> 13).wrapping_mul(0xC2B2_AE35);
    (mixed >> 8) as f32 / (1 << 23) as f32 - 1.0
}

/// Smooth random relief in about -1..1, with detail from size 1 down through `octaves` halvings.
pub fn relief(y: f32, x: f32, octaves: i32) -> f32 {
    let layer = |y: f32, x: f32| {
        let [down, right] = [y, x].map(|t| t - t.floor()).map(|t| t * t * (3.0 - 2.0 * t));
        let across = |y| random(y, x) * (1.0 - right) + random(y, x + 1.0) * right;
        across(y) * (1.0 - down) + across(y + 1.0) * down
    };
    let scales = (0..octaves).map(|octave| 2_f32.powi(octave));
    scales.map(|scale| 0.6 * layer(y * scale + 7.3 * scale, x * scale) / scale).sum()
}
