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

/// `start` plus `share` of `more`, component by component.
fn add(start: &[Field], share: f64, more: &[Field]) -> Vec<Field> {
    start.iter().zip(more).map(|(start, more)| start + share * more).collect()
}

/// `parts` scaled into the ball of `radius`, at each point.
fn into_ball(parts: &[Field], radius: f64) -> Vec<Field> {
    let length = sum(parts.iter().map(|part| part.pow2())).sqrt();
    let scale = length.mapv(|length| if length > radius { radius / length } else { 1.0 });
    parts.iter().map(|part| part * &scale).collect()
}

/// The divergence of the unit normals of `image`, whose lengths `epsilon` keeps from zero.
fn curvature(image: &Field, epsilon: f64) -> Field {
    let minmod = |&a: &f64, &b: &f64| if a * b > 0.0 { a.abs().min(b.abs()) } else { 0.0 };
    let (slopes, axes) = (gradient(image), 0..image.ndim());
    let limited = |axis: usize| {
        Zip::from(&slopes[axis]).and(&before(&slopes[axis], axis)).map_collect(minmod)
    };
    let normal = |axis: usize| {
        let parts = axes
            .clone()
            .map(|other| if other == axis { slopes[axis].pow2() } else { limited(other).pow2() });
        &slopes[axis] / (sum(parts) + epsilon).sqrt()
    };
    divergence(&axes.clone().map(normal).collect::<Vec<_>>())
}

/// The flow of nonlinear diffusion for a difference `z`.
fn flow(penalty: &str, z: f64, k: f64) -> f64 {
    match penalty {
        "huber" => (z / k).clamp(-1.0, 1.0),
        "perona_malik" => z / (1.0 + (z / k).powi(2)),
        "tukey" if z.abs() <= k => z * (1.0 - (z / k).powi(2)).powi(2),
        "threshold" if z.abs() <= k => z,
        "truncated_huber" if z.abs() <= 2.0 * k => flow("huber", z, k),
        "linear" => z,
        _ => 0.0,
    }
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

    fn ascend(&self, dual: &[Field], slopes: &[Field], step: f64) -> Vec<Field> {
        self.project(&add(dual, step, slopes), &self.weight)
    }

    fn project(&self, moved: &[Field], radius: &Field) -> Vec<Field> {
        let length = sum(moved.iter().map(|part| part.pow2())).sqrt();
        let project = |&part: &f64, &length: &f64, &radius: &f64| match self.isotropic {
            true if length > radius => part * radius / length,
            true => part,
            false => part.clamp(-radius, radius),
        };
        moved
            .iter()
            .map(|part| Zip::from(part).and(&length).and(radius).map_collect(project))
            .collect()
    }

    /// Each iterate of FGP-TV from `dual`, with the dual variable after it.
    pub fn fgp(&self, dual: Vec<Field>) -> impl Iterator<Item = (Field, Vec<Field>)> {
        self.damped_fgp(dual, <[Field]>::to_vec)
    }

    /// Each iterate of FGP-dTV.
    pub fn dtv(&self, reference: &Field, eta: f64) -> impl Iterator<Item = Field> + use<'_> {
        let slopes = gradient(reference);
        let length = (sum(slopes.iter().map(|slope| slope.pow2())) + eta * eta).sqrt();
        let edge: Vec<Field> = slopes.iter().map(|slope| slope / &length).collect();
        let damp = move |vector: &[Field]| {
            let along = sum(vector.iter().zip(&edge).map(|(part, edge)| part * edge));
            vector.iter().zip(&edge).map(|(part, edge)| part - edge * &along).collect()
        };
        self.damped_fgp(self.zero_dual(), damp).map(|(primal, _)| primal)
    }

    fn damped_fgp(
        &self,
        mut dual: Vec<Field>,
        damp: impl Fn(&[Field]) -> Vec<Field>,
    ) -> impl Iterator<Item = (Field, Vec<Field>)> {
        let (mut ahead, mut t) = (dual.clone(), 1.0_f64);
        std::iter::repeat_with(move || {
            ahead = damp(&ahead);
            let primal = self.clamp(&self.input + divergence(&ahead));
            let next =
                self.ascend(&ahead, &damp(&gradient(&primal)), 1.0 / (4 * primal.ndim()) as f64);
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
            dual = self.ascend(&dual, &gradient(&primal), 10.0 / lipschitz);
            let clamped = self.clamp(primal.clone());
            primal = &clamped + 2.0 / 11.0 * (divergence(&dual) + &self.input - &clamped);
            primal.clone()
        })
    }

    /// Each iterate of SB-TV, after what its first sweep gave.
    pub fn sb(&self) -> impl Iterator<Item = [Field; 2]> {
        let (mut image, mut total) = (self.input.clone(), self.zero_dual());
        std::iter::repeat_with(move || {
            let bregman = self.project(&total, &(&self.weight / 2.0));
            let sweeps = [(); 2].map(|()| {
                let flux = add(&add(&gradient(&image), -1.0, &total), 2.0, &bregman);
                let residual = &self.input - &image + 2.0 * divergence(&flux);
                image = &image + residual / (1 + 4 * image.ndim()) as f64;
                image.clone()
            });
            total = add(&gradient(&image), 1.0, &bregman);
            sweeps
        })
    }

    /// Each iterate of TGV. The tensor is kept whole, row after row.
    pub fn tgv(&self, [alpha1, alpha0]: [f64; 2], lipschitz: f64) -> impl Iterator<Item = Field> {
        let (mut image, axes, step) = (self.input.clone(), self.input.ndim(), lipschitz.powf(-0.5));
        let (mut slope, mut dual) = (self.zero_dual(), self.zero_dual());
        let mut tensor = vec![&self.input * 0.0; axes * axes];
        std::iter::repeat_with(move || {
            dual = into_ball(&add(&dual, step, &add(&gradient(&image), -1.0, &slope)), alpha1);
            let slopes: Vec<Vec<Field>> = slope.iter().map(gradient).collect();
            let entry =
                |at: usize| (&slopes[at / axes][at % axes] + &slopes[at % axes][at / axes]) / 2.0;
            let strain: Vec<Field> = (0..axes * axes).map(entry).collect();
            tensor = into_ball(&add(&tensor, step, &strain), alpha0);
            let residual = &self.weight * divergence(&dual) + &self.input - &image;
            image = &image + 2.0 * step / (&self.weight + step) * residual;
            let rows: Vec<Field> = tensor.chunks(axes).map(divergence).collect();
            slope = add(&slope, 2.0 * step, &add(&dual, 1.0, &rows));
            image.clone()
        })
    }

    /// Each iterate of an explicit method that follows `smoothing` and the pull of the input.
    fn descend(
        &self,
        step: f64,
        smoothing: impl Fn(&Field) -> Field,
    ) -> impl Iterator<Item = Field> {
        let mut image = self.input.clone();
        std::iter::repeat_with(move || {
            image = &image + step * (smoothing(&image) - (&image - &self.input));
            image.clone()
        })
    }

    /// Each iterate of ROF-TV.
    pub fn rof(&self, step: f64) -> impl Iterator<Item = Field> {
        self.descend(step, |image| &self.weight * curvature(image, 1e-8))
    }

    /// Each iterate of LLT-ROF.
    pub fn llt(&self, llt_weight: f64, step: f64) -> impl Iterator<Item = Field> {
        self.descend(step, move |image| {
            let sign = |axis| second(image, axis).mapv(|bend| bend / (bend.abs() + 1e-12));
            let bending = sum((0..image.ndim()).map(|axis| second(&sign(axis), axis)));
            &self.weight * curvature(image, 1e-12) - llt_weight * bending
        })
    }

    /// Each iterate of nonlinear diffusion.
    pub fn nonlinear(&self, penalty: String, edge: f64, step: f64) -> impl Iterator<Item = Field> {
        self.descend(step, move |image| {
            let flow =
                |differences: Field| differences.mapv(|z| flow(&penalty, z, edge / 2_f64.sqrt()));
            let net = |axis| {
                flow(mirrored(image, axis, 1) - image) - flow(image - mirrored(image, axis, -1))
            };
            &self.weight * sum((0..image.ndim()).map(net))
        })
    }

    /// Each iterate of fourth-order diffusion.
    pub fn diffusion4(&self, edge: f64, step: f64) -> impl Iterator<Item = Field> {
        self.descend(step, move |image| {
            let axes = 0..image.ndim();
            let laplacian = |field: &Field| sum(axes.clone().map(|axis| second(field, axis)));
            let slopes: Vec<Field> = axes.clone().map(|axis| central(image, axis)).collect();
            let squares = sum(slopes.iter().map(|slope| slope.pow2()));
            let conductance = 1.0 / (1.0 + &squares / (edge * edge));
            let hessian = |a: usize, b: usize| {
                if a == b { second(image, a) } else { central(&slopes[b], a) }
            };
            let across = sum(axes
                .clone()
                .flat_map(|a| axes.clone().map(move |b| (a, b)))
                .map(|(a, b)| &slopes[a] * &slopes[b] * hessian(a, b)));
            let along = &squares * laplacian(image) - &across;
            let bending = (conductance.pow2() * across + conductance * along)
                / squares.mapv(|squares| squares.max(1e-7));
            -(&self.weight * laplacian(&bending))
        })
    }
}
