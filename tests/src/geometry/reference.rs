//! The definitions, written the slow way in f64. Images have the axes (space..., channel).

use ndarray::{Array1, Array2, ArrayD, Axis, Dimension, IxDyn, Slice, indices};
use oxel::geometry::{Border, ResizeFilter, WarpFilter};
use std::f64::consts::PI;

pub type Image = ArrayD<f64>;

fn kernel(name: &str, t: f64) -> f64 {
    let (t, sinc) = (t.abs(), |t: f64| (PI * t).sin() / (PI * t));
    match name {
        _ if t.fract() == 0.0 => f64::from(t == 0.0),
        "linear" if t < 1.0 => 1.0 - t,
        "cubic" if t < 1.0 => 1.5 * t.powi(3) - 2.5 * t * t + 1.0,
        "cubic" if t < 2.0 => -0.5 * t.powi(3) + 2.5 * t * t - 4.0 * t + 2.0,
        "lanczos" if t < 3.0 => sinc(t) * sinc(t / 3.0),
        _ => 0.0,
    }
}

/// Applies `filter` to premultiplied colours if there is `alpha`.
pub fn with_alpha(alpha: bool, image: &Image, filter: impl Fn(&Image) -> Image) -> Image {
    let scaled = |mut image: Image, scale: fn(f64, f64) -> f64| {
        for mut pixel in image.rows_mut() {
            let last = pixel.len() - 1;
            (0..last).for_each(|channel| pixel[channel] = scale(pixel[channel], pixel[last]));
        }
        image
    };
    if !alpha {
        return filter(image);
    }
    let filtered = filter(&scaled(image.clone(), |colour, alpha| colour * alpha));
    scaled(filtered, |colour, alpha| if alpha <= 0.0 { 0.0 } else { colour / alpha })
}

pub fn resize(image: &Image, shape: &[usize], filter: ResizeFilter, antialias: bool) -> Image {
    let name = filter.to_string();
    shape.iter().enumerate().fold(image.clone(), |image, (axis, &side)| {
        let (n, m) = (image.shape()[axis] as i64, side as i64);
        let width = if antialias { n.max(m) } else { m };
        let weight = |i: i64, j: i64| match filter {
            ResizeFilter::Nearest => f64::from(j == (2 * i + 1) * n / (2 * m)),
            ResizeFilter::Area => {
                (((i + 1) * n).min((j + 1) * m) - (i * n).max(j * m)).max(0) as f64
            }
            _ => kernel(&name, ((2 * j + 1) * m - (2 * i + 1) * n) as f64 / (2 * width) as f64),
        };
        let mut sides = image.raw_dim();
        sides[axis] = side;
        let mut out = Image::zeros(sides);
        for (i, mut out) in (0..).zip(out.axis_iter_mut(Axis(axis))) {
            let (centre, reach) = (i * n / m, 4 * (n / m + 2));
            let taps = ((centre - reach).max(0)..(centre + reach).min(n))
                .map(|j| (j as usize, weight(i, j)));
            let taps: Vec<_> = taps.filter(|&(_, weight)| weight != 0.0).collect();
            let total: f64 = taps.iter().map(|(_, weight)| weight).sum();
            taps.iter().for_each(|&(j, weight)| {
                out.scaled_add(weight / total, &image.index_axis(Axis(axis), j))
            });
        }
        out
    })
}

/// The sum of each block and its count of pixels, kept apart so that integers stay exact.
fn block_sums(image: &Image, factor: &[usize]) -> (Image, Image) {
    let factor = |axis: usize| factor.get(axis).copied().unwrap_or(1);
    let shape: Vec<_> =
        image.shape().iter().enumerate().map(|(axis, side)| side.div_ceil(factor(axis))).collect();
    let block = |index: IxDyn| {
        image.slice_each_axis(move |axis| {
            let (start, factor) = (index[axis.axis.0] * factor(axis.axis.0), factor(axis.axis.0));
            Slice::from(start..axis.len.min(start.saturating_add(factor)))
        })
    };
    (
        Image::from_shape_fn(&*shape, |index| block(index).sum()),
        Image::from_shape_fn(&*shape, |index| block(index).len() as f64),
    )
}

pub fn downsample(image: &Image, factor: &[usize], alpha: bool) -> Image {
    let (sums, counts) = block_sums(image, factor);
    let mut means = with_alpha(alpha, image, |image| block_sums(image, factor).0);
    let last = image.shape()[image.ndim() - 1] - 1;
    for (index, mean) in means.indexed_iter_mut() {
        if !alpha || index[image.ndim() - 1] == last {
            *mean = sums[&index] / counts[&index];
        }
    }
    means
}

fn inside(index: i64, side: i64, border: Border) -> Option<usize> {
    let folded = match border {
        Border::Constant => index,
        Border::Edge => index.clamp(0, side - 1),
        Border::Wrap => index.rem_euclid(side),
        Border::Reflect => index.rem_euclid(2 * side).min((-1 - index).rem_euclid(2 * side)),
        Border::Mirror if side == 1 => 0,
        Border::Mirror => index.rem_euclid(2 * side - 2).min((-index).rem_euclid(2 * side - 2)),
    };
    (0..side).contains(&folded).then_some(folded as usize)
}

/// `out(q) = image(A q + b)`, where `look` is [A | b].
pub fn warp(
    image: &Image,
    look: &Array2<f64>,
    shape: &[usize],
    filter: WarpFilter,
    border: Border,
    fill: &[f64],
) -> Image {
    let (axes, name, channels) = (shape.len(), filter.to_string(), fill.len());
    let mut out = Image::zeros([shape, &[channels]].concat());
    for (point, mut pixel) in indices(shape).into_iter().zip(out.rows_mut()) {
        let point: Array1<f64> =
            point.slice().iter().map(|&index| index as f64).chain([1.0]).collect();
        let snap = |x: f64| {
            Some((2.0 * x).round() / 2.0)
                .filter(|half| (half - x).abs() <= 0.5_f64.powi(20))
                .unwrap_or(x)
        };
        let place = look.dot(&point).mapv(snap);
        // Along each axis: the pixels in reach, with their distances and separable weights.
        let near = |axis: usize| {
            let (x, side) = (place[axis], image.shape()[axis] as i64);
            let weight = |j: f64| match filter {
                WarpFilter::Nearest => f64::from(j == (x + 0.5).floor()),
                WarpFilter::Distance => f64::from((j - x).abs() < 1.0),
                _ => kernel(&name, j - x),
            };
            let taps = (-2..=3).map(|step| x.floor() + f64::from(step));
            taps.map(|j| (inside(j as i64, side, border), j - x, weight(j)))
                .filter(|tap| tap.2 != 0.0)
                .collect::<Vec<_>>()
        };
        let near: Vec<_> = (0..axes).map(near).collect();
        let mut total = 0.0;
        for choice in indices(near.iter().map(Vec::len).collect::<Vec<_>>()) {
            let taps = || (0..axes).map(|axis| near[axis][choice[axis]]);
            let distance = taps().map(|tap| tap.1 * tap.1).sum::<f64>().sqrt();
            let weight = match filter {
                WarpFilter::Distance if distance > 0.0 => (1.0 - distance).max(0.0) / distance,
                _ => taps().map(|tap| tap.2).product(),
            };
            let start = taps()
                .zip(image.shape())
                .try_fold(0, |start, (tap, side)| Some(start * side + tap.0?));
            let values = start
                .map_or(fill, |start| &image.as_slice().unwrap()[start * channels..][..channels]);
            if weight != 0.0 {
                pixel.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
                total += weight;
            }
        }
        pixel /= total;
    }
    out
}
