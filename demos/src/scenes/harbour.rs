//! A harbour front with texture at every size: clouds, hills, bricks, railings and ripples.

use ndarray::ArrayD;

use super::paint::{Colour, fill, glow, mix, picture, random, rectangle, relief, shade, to_grid};

const HEIGHT: usize = 512;
const WIDTH: usize = 768;
/// The centre of one window, as (y, x). The others differ in wall colour and in light.
pub const A_WINDOW: [usize; 2] = [316, 356];

const HOUSE_WIDTH: f32 = 96.0;
const STOREY: f32 = 44.0;
const QUAY: f32 = 392.0;
const WATERLINE: f32 = 408.0;
const WALLS: [Colour; 5] = [
    [178.0, 84.0, 62.0],
    [226.0, 176.0, 84.0],
    [92.0, 136.0, 168.0],
    [204.0, 124.0, 92.0],
    [118.0, 150.0, 118.0],
];

/// The picture, in RGB.
pub fn draw() -> ArrayD<u8> {
    picture(HEIGHT, WIDTH, |y, x| if y < WATERLINE { land(y, x) } else { water(y, x) })
}

fn land(y: f32, x: f32) -> Colour {
    let mut canvas = mix([70.0, 124.0, 196.0], [236.0, 218.0, 196.0], y / 250.0);
    glow(&mut canvas, (y - 70.0).hypot(x - 620.0) - 16.0, 90.0, 0.6, [255.0, 244.0, 214.0]);
    fill(&mut canvas, (y - 70.0).hypot(x - 620.0) - 20.0, [255.0, 252.0, 238.0]);
    canvas = mix(canvas, [250.0; 3], 1.8 * relief(y / 46.0, x / 150.0, 5) - 0.1);

    let rock = shade([112.0, 128.0, 156.0], 1.0 + 0.22 * relief(y / 26.0, (x + y) / 20.0, 4));
    fill(&mut canvas, 146.0 + 66.0 * relief(0.5, x / 170.0, 6) - y, rock);
    let forest = shade([62.0, 100.0, 70.0], 1.0 + 0.5 * relief(y / 7.0, x / 7.0, 3));
    fill(&mut canvas, 204.0 + 34.0 * relief(3.5, x / 120.0, 6) - y, forest);

    house(&mut canvas, y, x);
    let rails = (to_grid(x, 5.0) - 0.8).min((y - QUAY + 17.0).abs() - 1.0);
    fill(&mut canvas, rails.max(QUAY - 18.0 - y), [240.0, 238.0, 230.0]);
    fill(&mut canvas, QUAY - y, masonry(y, x, 8.0, [132.0, 128.0, 122.0]));
    canvas
}

fn house(canvas: &mut Colour, y: f32, x: f32) {
    let number = (x / HOUSE_WIDTH).floor();
    let dx = x - (number + 0.5) * HOUSE_WIDTH;
    let storeys = if random(1.0, number) > 0.0 { 3.0 } else { 2.0 };
    let eaves = QUAY - 12.0 - storeys * STOREY;
    let gable = (eaves - 40.0 + 0.85 * dx.abs() - y) * 0.76;
    let side = dx.abs() - HOUSE_WIDTH / 2.0 + 1.0;
    fill(canvas, gable - 4.0, [70.0, 58.0, 58.0]);
    fill(canvas, gable.max(side), masonry(y, x, 4.0, WALLS[number as usize % WALLS.len()]));
    fill(canvas, (y - eaves + 12.0).hypot(dx) - 8.0, [240.0, 236.0, 226.0]);
    fill(canvas, (y - eaves + 12.0).hypot(dx) - 5.5, [44.0, 56.0, 76.0]);

    let storey = ((QUAY - 10.0 - y) / STOREY).floor();
    if (0.0..storeys).contains(&storey) {
        let lit = random(storey + 5.0, 2.0 * number + f32::from(dx > 0.0)) > 0.55;
        let (dy, dx) = (y - (QUAY - 10.0 - (storey + 0.5) * STOREY), dx.abs() - 20.0);
        let glass = match lit {
            true => [250.0, 208.0, 120.0],
            false => mix([96.0, 126.0, 156.0], [34.0, 44.0, 62.0], 0.5 + dy / 24.0),
        };
        fill(canvas, rectangle(dy, dx, 14.5, 10.5), [240.0, 236.0, 226.0]);
        fill(canvas, rectangle(dy.abs() - 6.5, dx.abs() - 4.5, 5.5, 3.5), glass);
    }
}

/// Courses of bricks `course` pixels high, each brick of its own shade.
fn masonry(y: f32, x: f32, course: f32, colour: Colour) -> Colour {
    let row = (y / course).floor();
    let along = x + row * 1.25 * course;
    let mut wall = shade(colour, 1.0 + 0.09 * random(row, along / (2.5 * course)));
    let joint = to_grid(y, course).min(to_grid(along, 2.5 * course));
    fill(&mut wall, joint - 0.3, shade(colour, 0.78));
    wall
}

fn water(y: f32, x: f32) -> Colour {
    let depth = y - WATERLINE;
    let ripple = relief(y / 3.0, x / 34.0, 2);
    let mirrored = land(WATERLINE - 1.5 * depth + 4.0 * ripple, (x + 7.0 * ripple).abs());
    shade(mix(mirrored, [36.0, 78.0, 108.0], 0.42 + depth / 300.0), 1.0 + 0.12 * ripple)
}
