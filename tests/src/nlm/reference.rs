//! Non-local means straight from its definition.

use ndarray::{ArrayD, Dimension, IxDyn, indices};
use oxel::nlm::Nlm;

fn mirror(mut index: isize, length: usize) -> usize {
    let last = length as isize - 1;
    while last > 0 && !(0..=last).contains(&index) {
        index = if index < 0 { -index } else { 2 * last - index };
    }
    index.clamp(0, last) as usize
}

fn cube(radius: usize, dimensions: usize) -> Vec<Vec<isize>> {
    let offset = |at: IxDyn| at.slice().iter().map(|&i| i as isize - radius as isize).collect();
    indices(vec![2 * radius + 1; dimensions]).into_iter().map(offset).collect()
}

/// Denoises an image whose first axis holds channels. `h` must be given.
pub fn nlm(image: &ArrayD<f64>, nlm: &Nlm) -> ArrayD<f64> {
    let (channels, sides) = (image.shape()[0], &image.shape()[1..]);
    let reach = nlm.search_radius + nlm.patch_radius;
    let padded_shape: Vec<_> =
        [channels].into_iter().chain(sides.iter().map(|side| side + 2 * reach)).collect();
    let padded = ArrayD::from_shape_fn(padded_shape, |mut at| {
        for (axis, &side) in sides.iter().enumerate() {
            at[axis + 1] = mirror(at[axis + 1] as isize - reach as isize, side);
        }
        image[at]
    });
    let flat = |offset: &[isize]| -> isize {
        offset.iter().zip(&padded.strides()[1..]).map(|(a, b)| a * b).sum()
    };
    let samples = padded.as_slice().expect("a new array is row-major");
    let sample =
        |channel: usize, at: isize| samples[channel * samples.len() / channels + at as usize];

    let width = nlm.patch_sigma.map_or(f64::INFINITY, f64::from);
    let gaussian = |t: &[isize]| {
        (-t.iter().map(|t| (t * t) as f64).sum::<f64>() / (2.0 * width * width)).exp()
    };
    let patch: Vec<_> =
        cube(nlm.patch_radius, sides.len()).iter().map(|t| (flat(t), gaussian(t))).collect();
    let patch_sum = patch.iter().map(|(_, g)| g).sum::<f64>() * channels as f64;
    let offsets: Vec<_> = cube(nlm.search_radius, sides.len()).iter().map(|o| flat(o)).collect();
    let (h, sigma) = (f64::from(nlm.h.expect("h is given")), f64::from(nlm.sigma.unwrap_or(0.0)));

    let mut result = image.clone();
    for pixel in indices(sides) {
        let x = flat(&pixel.slice().iter().map(|&i| (i + reach) as isize).collect::<Vec<_>>());
        let (mut total, mut pulls) = (f64::from(nlm.centre_weight), vec![0.0; channels]);
        for &o in offsets.iter().filter(|&&o| o != 0) {
            let squares = |c| {
                patch
                    .iter()
                    .map(|&(t, g)| g * (sample(c, x + t) - sample(c, x + o + t)).powi(2))
                    .sum::<f64>()
            };
            let distance = (0..channels).map(squares).sum::<f64>() / patch_sum;
            let weight = (-(distance - 2.0 * sigma * sigma).max(0.0) / (h * h)).exp();
            total += weight;
            for (channel, pull) in pulls.iter_mut().enumerate() {
                *pull += weight * (sample(channel, x + o) - sample(channel, x));
            }
        }
        for (channel, pull) in pulls.iter().enumerate().filter(|_| total >= 1e-30) {
            result[&[&[channel], pixel.slice()].concat()[..]] += pull / total;
        }
    }
    result
}
