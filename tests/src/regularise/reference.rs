//! Each method as whole-array arithmetic in `f64`.

use ndarray::{ArrayD, Axis, Zip};

pub type Field = ArrayD<f64>;

/// `field` read `by` samples on along `axis`, mirrored at the ends.
fn mirrored(field: &Field, axis: usize, by: isize) -> Field {
    let last = field.shape()[axis] as isize - 1;
    let index = |i: isize| (last - (last - (i + by).abs()).abs()).max(0) as usize;
    field.select(Axis(axis), &(0..=last).map(index).collect::<Vec<_>>())
}

fn central(field: &Field, axis: usize) -> Field {
    (mirrored(field, axis, 1) - mirrored(field, axis, -1)) / 2.0
}

fn second(field: &Field, axis: usize) -> Field {
    mirrored(field, axis, 1) - 2.0 * field + mirrored(field, axis, -1)
}

fn zero_last(mut field: Field, axis: usize) -> Field {
    let last = field.shape()[axis] - 1;
    field.index_axis_mut(Axis(axis), last).fill(0.0);
    field
}

/// `field` read one sample back along `axis`, and zero at the start.
fn before(field: &Field, axis: usize) -> Field {
    let mut shifted = mirrored(field, axis, -1);
    shifted.index_axis_mut(Axis(axis), 0).fill(0.0);
    shifted
}

fn gradient(field: &Field) -> Vec<Field> {
    (0..field.ndim()).map(|axis| zero_last(mirrored(field, axis, 1) - field, axis)).collect()
}

fn sum(fields: impl Iterator<Item = Field>) -> Field {
    fields.reduce(|a, b| a + b).expect("at least one field")
}

pub fn divergence(flux: &[Field]) -> Field {
    let closed = flux.iter().enumerate().map(|(axis, flow)| (axis, zero_last(flow.clone(), axis)));
    sum(closed.map(|(axis, flow)| &flow - before(&flow, axis)))
}

pub fn total_variation(image: &Field, isotropic: bool) -> f64 {
    let slopes = gradient(image).into_iter();
    if isotropic {
        sum(slopes.map(|slope| slope.pow2())).sqrt().sum()
    } else {
        sum(slopes.map(|slope| slope.abs())).sum()
    }
}

/// What the total-variation methods minimise over.
pub struct Objective {
    pub input: Field,
    pub weight: Field,
    pub isotropic: bool,
    pub nonnegative: bool,
}

impl Objective {
    pub fn clamp(&self, field: Field) -> Field {
        if self.nonnegative { field.mapv(|value| value.max(0.0)) } else { field }
    }

    pub fn zero_dual(&self) -> Vec<Field> {
        vec![&self.input * 0.0; self.input.ndim()]
    }

    fn ascend(&self, dual: &[Field], primal: &Field, step: f64) -> Vec<Field> {
        let moved: Vec<Field> =
            dual.iter().zip(gradient(primal)).map(|(dual, slope)| dual + step * slope).collect();
        let length = sum(moved.iter().map(|part| part.pow2())).sqrt();
        let project = |&part: &f64, &length: &f64, &radius: &f64| match self.isotropic {
            true if length > radius => part * radius / length,
            true => part,
            false => part.clamp(-radius, radius),
        };
        moved
            .iter()
            .map(|part| Zip::from(part).and(&length).and(&self.weight).map_collect(project))
            .collect()
    }

    /// Each iterate of FGP-TV from `dual`, with the dual variable after it.
    pub fn fgp(&self, mut dual: Vec<Field>) -> impl Iterator<Item = (Field, Vec<Field>)> {
        let (mut ahead, mut t) = (dual.clone(), 1.0_f64);
        std::iter::repeat_with(move || {
            let primal = self.clamp(&self.input + divergence(&ahead));
            let next = self.ascend(&ahead, &primal, 1.0 / (4 * primal.ndim()) as f64);
            let next_t = (1.0 + (1.0 + 4.0 * t * t).sqrt()) / 2.0;
            ahead = next
                .iter()
                .zip(&dual)
                .map(|(next, old)| next + (t - 1.0) / next_t * (next - old))
                .collect();
            (dual, t) = (next, next_t);
            (primal, dual.clone())
        })
    }

    /// Each iterate of PD-TV, before its last clamp.
    pub fn pd(&self, lipschitz: f64) -> impl Iterator<Item = Field> {
        let (mut primal, mut dual) = (self.input.clone(), self.zero_dual());
        std::iter::repeat_with(move || {
            dual = self.ascend(&dual, &primal, 10.0 / lipschitz);
            let clamped = self.clamp(primal.clone());
            primal = &clamped + 2.0 / 11.0 * (divergence(&dual) + &self.input - &clamped);
            primal.clone()
        })
    }

    /// Each iterate of ROF-TV.
    pub fn rof(&self, step: f64) -> impl Iterator<Item = Field> {
        let mut image = self.input.clone();
        let minmod = |&a: &f64, &b: &f64| {
            if a * b <= 0.0 {
                0.0
            } else if a.abs() < b.abs() {
                a
            } else {
                b
            }
        };
        std::iter::repeat_with(move || {
            let (slopes, axes) = (gradient(&image), 0..image.ndim());
            let limited: Vec<Field> = axes
                .clone()
                .map(|axis| {
                    Zip::from(&slopes[axis]).and(&before(&slopes[axis], axis)).map_collect(minmod)
                })
                .collect();
            let normal = |axis: usize| {
                let parts = axes.clone().map(|other| {
                    if other == axis { slopes[axis].pow2() } else { limited[other].pow2() }
                });
                &slopes[axis] / (sum(parts) + 1e-8).sqrt()
            };
            let curvature = divergence(&axes.clone().map(normal).collect::<Vec<_>>());
            image = &image + step * (&self.weight * curvature - (&image - &self.input));
            image.clone()
        })
    }

    /// Each iterate of fourth-order diffusion.
    pub fn diffusion4(&self, edge: f64, step: f64) -> impl Iterator<Item = Field> {
        let (mut image, axes) = (self.input.clone(), 0..self.input.ndim());
        std::iter::repeat_with(move || {
            let laplacian = |field: &Field| sum(axes.clone().map(|axis| second(field, axis)));
            let slopes: Vec<Field> = axes.clone().map(|axis| central(&image, axis)).collect();
            let squares = sum(slopes.iter().map(|slope| slope.pow2()));
            let conductance = 1.0 / (1.0 + &squares / (edge * edge));
            let hessian = |a: usize, b: usize| {
                if a == b { second(&image, a) } else { central(&slopes[b], a) }
            };
            let across = sum(axes
                .clone()
                .flat_map(|a| axes.clone().map(move |b| (a, b)))
                .map(|(a, b)| &slopes[a] * &slopes[b] * hessian(a, b)));
            let along = &squares * laplacian(&image) - &across;
            let bending = (conductance.pow2() * across + conductance * along)
                / squares.mapv(|squares| squares.max(1e-7));
            image = &image - step * (&self.weight * laplacian(&bending) + (&image - &self.input));
            image.clone()
        })
    }
}
