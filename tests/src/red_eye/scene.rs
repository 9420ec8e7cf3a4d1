//! Drawn eyes on plain skin.

use ndarray::{Array3, ArrayD};

pub type Rgb = [f32; 3];

/// From the lightest to the darkest.
pub const SKINS: [Rgb; 5] = [
    [250., 220., 200.],
    [230., 185., 150.],
    [200., 145., 105.],
    [150., 100., 70.],
    [95., 62., 45.],
];

/// An RGB picture in levels from 0 to 255.
#[derive(Clone)]
pub struct Scene(pub Array3<f32>);

impl Scene {
    pub fn new(height: usize, width: usize, ground: Rgb) -> Self {
        Self(Array3::from_shape_fn((height, width, 3), |(_, _, channel)| ground[channel]))
    }

    /// Adds an ellipse whose edge is one pixel soft.
    pub fn oval(mut self, centre: [f32; 2], [tall, wide]: [f32; 2], colour: Rgb) -> Self {
        for ((y, x, channel), sample) in self.0.indexed_iter_mut() {
            let distance = (y as f32 - centre[0]).hypot((x as f32 - centre[1]) * tall / wide);
            *sample += (tall + 0.5 - distance).clamp(0.0, 1.0) * (colour[channel] - *sample);
        }
        self
    }

    /// Adds a matt red disc.
    pub fn spot(self, centre: [f32; 2], radius: f32) -> Self {
        self.oval(centre, [radius; 2], [205., 30., 40.])
    }

    /// Adds the flash's reflection to a pupil.
    pub fn glint(self, centre: [f32; 2], radius: f32) -> Self {
        self.oval(
            centre.map(|at| (at - 0.2 * radius).round()),
            [(0.2 * radius).max(0.7); 2],
            [255.; 3],
        )
    }

    /// Adds a white, an iris and a red pupil of this radius.
    pub fn eye(self, centre: [f32; 2], radius: f32) -> Self {
        self.oval(centre, [1.8 * radius, 3.6 * radius], [235., 232., 228.])
            .oval(centre, [1.7 * radius; 2], [50., 45., 40.])
            .spot(centre, radius)
    }

    pub fn bytes(&self) -> ArrayD<u8> {
        self.0.mapv(|level| level.round() as u8).into_dyn()
    }
}
