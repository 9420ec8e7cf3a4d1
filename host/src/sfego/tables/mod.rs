//! The tables of each radius, built on first use and then kept.

mod ball;
mod columns;
mod disc;

pub use ball::Ball;
pub use columns::Columns;
pub use disc::Ring;

use std::cmp::Ordering;

/// An offset, as (z, y, x).
type Offset = [i32; 3];

fn dot(a: Offset, b: Offset) -> i32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn length(offset: Offset) -> f64 {
    f64::from(dot(offset, offset)).sqrt()
}

/// The offsets of the neighbours in `rank` dimensions, in row-major order. The second half of the
/// list is the first half's opposites.
fn neighbours(rank: usize, radius: usize) -> Vec<Offset> {
    let radius = radius as i32;
    let depth = if rank == 3 { radius } else { 0 };
    let row = move |z, y| (-radius..=radius).map(move |x| [z, y, x]);
    let all = (-depth..=depth).flat_map(|z| (-radius..=radius).flat_map(move |y| row(z, y)));
    all.filter(|&offset| (1..(radius + 1).pow(2)).contains(&dot(offset, offset))).collect()
}

/// Orders by the angle from +y towards +x, and then by length. Integers keep it exact.
fn by_angle(a: Offset, b: Offset) -> Ordering {
    let is_past_half_a_turn = |[_, y, x]: Offset| x < 0 || (x == 0 && y < 0);
    (is_past_half_a_turn(a).cmp(&is_past_half_a_turn(b)))
        .then((a[2] * b[1]).cmp(&(a[1] * b[2])))
        .then(dot(a, a).cmp(&dot(b, b)))
}
