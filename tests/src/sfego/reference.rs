//! The definition, step by step in `f64`.

use ndarray::{Array3, ArrayD, Axis};
use std::f64::consts::TAU;

type Offset = [i64; 3];

fn dot(a: Offset, b: Offset) -> i64 {
    (0..3).map(|axis| a[axis] * b[axis]).sum()
}

fn unit(offset: Offset) -> [f64; 3] {
    offset.map(|n| n as f64 / (dot(offset, offset) as f64).sqrt())
}

/// Rounds away the error that could part two equal angles.
fn key(value: f64) -> i64 {
    (value * 1e9).round() as i64
}

fn angle([_, y, x]: Offset) -> i64 {
    key((x as f64).atan2(y as f64).rem_euclid(TAU))
}

fn get<V: Copy>(array: &Array3<V>, at: (usize, usize, usize), offset: Offset) -> Option<V> {
    let shift = |at: usize, by: i64| at.checked_add_signed(by as isize);
    array.get([shift(at.0, offset[0])?, shift(at.1, offset[1])?, shift(at.2, offset[2])?]).copied()
}

/// The sum of the differences from `centre`, and a count of at least 1.
fn excess(values: impl Iterator<Item = Option<f64>>, centre: f64) -> (f64, f64) {
    let (sum, count) = values.flatten().fold((0.0, 0.0), |(s, n), v| (s + (v - centre), n + 1.0));
    (sum, f64::max(count, 1.0))
}

/// The difference of two means. As one fraction, it ties exactly for integers.
fn difference((a, m): (f64, f64), (b, n): (f64, f64)) -> f64 {
    (a * n - b * m) / (m * n)
}

fn vote(offsets: &[Offset], values: &[Option<f64>], centre: f64) -> (f64, Offset) {
    let (n, q) = (offsets.len(), offsets.len() / 4);
    let v = |i: usize| values[i % n].unwrap_or(f64::NEG_INFINITY);
    let (mut w, mut best, mut t) = (0, (0, v(q + 1)), q + 1);
    for i in 0..n {
        let (a, b, m) = (v(i), v(i + 2 * q + 1), (i + q + 1) % n);
        if a.max(b) > centre {
            w += if a > b { -1 } else { 1 };
        }
        if (w, v(m)) > best {
            (best, t) = ((w, v(m)), m);
        }
    }
    let half = |from: usize, to: usize| excess((from..to).map(|i| values[i % n]), centre);
    (difference(half(t + 3 * q, t + 5 * q + 1), half(t + q + 1, t + 3 * q)), offsets[t])
}

fn search(offsets: &[Offset], values: &[Option<f64>], centre: f64, radius: i64) -> (f64, Offset) {
    let inside: Vec<_> = offsets.iter().zip(values).filter(|(_, v)| v.is_some()).collect();
    let mut best = (f64::NEG_INFINITY, offsets[0]);
    for &s in offsets.iter().filter(|&&s| dot(s, s) >= radius * radius) {
        let front = inside.iter().filter(|(o, _)| dot(**o, s) > 0 && **o != s).map(|(_, v)| **v);
        let back = inside.iter().filter(|(o, _)| dot(**o, s) < 0).map(|(_, v)| **v);
        let score = difference(excess(front, centre), excess(back, centre));
        if score > best.0 {
            best = (score, s);
        }
    }
    best
}

/// The band of an image or a volume at its own resolution.
pub fn band(image: &ArrayD<f64>, radius: usize) -> ArrayD<f64> {
    let (radius, is_volume) = (radius as i64, image.ndim() == 3);
    let volume = if is_volume { image.clone() } else { image.clone().insert_axis(Axis(0)) };
    let volume: Array3<f64> = volume.into_dimensionality().unwrap();
    let mut offsets = Vec::new();
    for z in if is_volume { -radius..=radius } else { 0..=0 } {
        for y in -radius..=radius {
            offsets.extend((-radius..=radius).map(|x| [z, y, x]));
        }
    }
    offsets.retain(|&o| dot(o, o) > 0 && dot(o, o) < (radius + 1).pow(2));
    offsets.sort_by_cached_key(|&o| (o[0] < 0, key(unit(o)[0]), angle(o), dot(o, o)));

    let field = Array3::from_shape_fn(volume.dim(), |at| {
        let values: Vec<_> = offsets.iter().map(|&offset| get(&volume, at, offset)).collect();
        let (magnitude, direction) = match is_volume {
            true => search(&offsets, &values, volume[at], radius),
            false => vote(&offsets, &values, volume[at]),
        };
        unit(direction).map(|component| magnitude * component)
    });
    let units: Vec<_> = offsets.iter().map(|&offset| unit(offset)).collect();
    let band = Array3::from_shape_fn(volume.dim(), |at| {
        let outward = offsets.iter().zip(&units).filter_map(|(&offset, u)| {
            get(&field, at, offset).map(|g| u[0] * g[0] + u[1] * g[1] + u[2] * g[2])
        });
        -outward.sum::<f64>() / offsets.len() as f64
    });
    band.into_shape_with_order(image.shape()).unwrap()
}

/// Linear resizing, with a triangle that widens on shrinking if `antialias`.
pub fn resize(image: &ArrayD<f64>, shape: &[usize], antialias: bool) -> ArrayD<f64> {
    shape.iter().enumerate().fold(image.clone(), |image, (axis, &m)| {
        let (n, mut sides) = (image.shape()[axis], image.shape().to_vec());
        sides[axis] = m;
        let width = 2 * if antialias { n.max(m) } else { m };
        ArrayD::from_shape_fn(sides, |mut at| {
            let (i, mut sum, mut total) = (at[axis], 0.0, 0.0);
            for j in 0..n {
                let weight =
                    width.saturating_sub(((2 * j + 1) * m).abs_diff((2 * i + 1) * n)) as f64;
                at[axis] = j;
                (sum, total) = (sum + weight * image[&at], total + weight);
            }
            sum / total
        })
    })
}
