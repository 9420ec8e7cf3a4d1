//! One set of arguments, for the library and for the reference alike.

use super::reference::{Field, Objective};
use crate::support::{compare::to_f64, random, runner::is_emulated};
use ndarray::ArrayD;
use oxel::{
    Axes, Device, Operation,
    array::{Source, Target},
    regularise::{self, AnyRegulariser, FgpTv, Info, Penalty, Regulariser, Slot},
};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Rof,
    Fgp,
    Pd,
    Diffusion4,
    Sb,
    Tgv,
    Nonlinear,
    Llt,
    Dtv,
}

impl Method {
    /// The library's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rof => "rof_tv",
            Self::Fgp => "fgp_tv",
            Self::Pd => "pd_tv",
            Self::Diffusion4 => "diffusion4",
            Self::Sb => "sb_tv",
            Self::Tgv => "tgv",
            Self::Nonlinear => "nonlinear_diffusion",
            Self::Llt => "llt_rof",
            Self::Dtv => "fgp_dtv",
        }
    }
}

pub const METHODS: [Method; 9] = {
    use Method::*;
    [Rof, Fgp, Pd, Diffusion4, Sb, Tgv, Nonlinear, Llt, Dtv]
};

/// The methods to try on shape number `turn` of a long list. The emulator is too slow for all, so
/// there the last five take turns.
pub fn in_turn(device: &Device, turn: usize) -> impl Iterator<Item = Method> {
    let takes_all = !is_emulated(device);
    let is_due = move |&index: &usize| takes_all || index < 4 || index % 3 == turn % 3;
    (0..METHODS.len()).filter(is_due).map(|index| METHODS[index])
}

/// The methods that take a weight map.
pub const TV_METHODS: [Method; 3] = [Method::Rof, Method::Fgp, Method::Pd];

/// Short enough that no explicit method chatters, which would amplify rounding.
const STEP: f32 = 0.002;
const EDGE: f32 = 0.2;
const ETA: f32 = 0.5;
/// Small enough that both of TGV's projections act.
const ALPHAS: [f32; 2] = [0.3, 0.1];

#[derive(Clone, Debug)]
pub struct Case {
    pub method: Method,
    pub weight: f32,
    pub map: Option<ArrayD<f32>>,
    pub iterations: u32,
    pub tolerance: f32,
    pub isotropic: bool,
    pub nonnegative: bool,
    pub penalty: Penalty,
    /// The second differences' weight in LLT-ROF, as a share of the weight.
    pub llt_share: f32,
    pub ccpi: bool,
    pub axes: Axes,
    pub max_fused: u32,
}

/// Noise from -0.3 to 0.7.
pub fn noise(shape: &[usize], seed: u64) -> ArrayD<f32> {
    random::<f32>(shape, seed) - 0.3
}

/// The reference of directional TV. It follows each sample alone, so that it suits any crop.
pub fn guide(image: &ArrayD<f32>) -> ArrayD<f32> {
    image.mapv(|value| (7.0 * value).sin())
}

/// Sets each parameter of `method` that `values` names.
pub fn configure<M: regularise::Method>(method: &mut Regulariser<M>, values: &Value) {
    for parameter in method.parameters() {
        let value = &values[parameter.name];
        let number = value.as_f64().map(|number| number as f32);
        match parameter.value {
            _ if value.is_null() => {}
            Slot::Count(count) => *count = value.as_u64().expect("a count") as u32,
            Slot::Number(slot) => *slot = number.expect("a number"),
            Slot::Optional(slot) => *slot = number,
            Slot::Flag(flag) => *flag = *value == true,
            Slot::Penalty(penalty) => {
                *penalty = value.as_str().and_then(|name| name.parse().ok()).expect("a penalty");
            }
        }
    }
}

impl Case {
    pub fn new(method: Method, iterations: u32) -> Self {
        let weight = match method {
            Method::Rof => 0.01,
            // Rounding may flip the sign of a slope or a bend, and that must stay a small error.
            Method::Llt => 0.002,
            Method::Fgp | Method::Pd | Method::Sb | Method::Tgv | Method::Dtv => 0.08,
            Method::Diffusion4 | Method::Nonlinear => 0.8,
        };
        Self {
            method,
            weight,
            map: None,
            iterations,
            tolerance: 0.0,
            isotropic: true,
            nonnegative: false,
            penalty: Penalty::Huber,
            llt_share: 0.25,
            ccpi: false,
            axes: Axes::GREY,
            max_fused: u32::MAX,
        }
    }

    pub fn run(&self, device: &Device, image: &ArrayD<f32>) -> oxel::Result<ArrayD<f32>> {
        Ok(self.run_with_info(device, image)?.0)
    }

    pub fn run_with_info(
        &self,
        device: &Device,
        image: &ArrayD<f32>,
    ) -> oxel::Result<(ArrayD<f32>, Info)> {
        let mut out = ArrayD::from_elem(image.shape(), f32::NAN);
        let info = self.run_into(device, image.into(), (&mut out).into())?;
        Ok((out, info))
    }

    pub fn run_into(&self, device: &Device, image: Source, out: Target) -> oxel::Result<Info> {
        let reference = (self.method == Method::Dtv).then(|| image.to_array()).transpose()?;
        let reference = reference.as_ref().map(guide);
        let mut method = self.settings(AnyRegulariser::named(self.method.name())?);
        method.reference = reference.as_ref().map(Source::from);
        method.run_into(device, image, out)
    }

    pub fn fgp(&self) -> FgpTv<'_> {
        self.settings(FgpTv::default())
    }

    fn settings<'a, M: regularise::Method>(
        &'a self,
        mut method: Regulariser<'a, M>,
    ) -> Regulariser<'a, M> {
        let values = json!({
            "iterations": self.iterations, "tolerance": self.tolerance,
            "isotropic": self.isotropic, "nonnegative": self.nonnegative,
            "step": STEP, "edge": EDGE, "eta": ETA, "alpha1": ALPHAS[0], "alpha0": ALPHAS[1],
            "penalty": self.penalty.to_string(), "llt_weight": self.llt_share * self.weight,
        });
        configure(&mut method, &values);
        let method = method.axes(self.axes).max_fused(self.max_fused).ccpi(self.ccpi);
        match &self.map {
            Some(map) => method.weight(Source::from(map)),
            None => method.weight(self.weight),
        }
    }

    pub fn objective(&self, image: &ArrayD<f32>) -> Objective {
        let uniform = || ArrayD::from_elem(image.shape(), self.weight);
        let weight = to_f64(&self.map.clone().unwrap_or_else(uniform));
        let nonnegative =
            self.nonnegative && matches!(self.method, Method::Fgp | Method::Pd | Method::Dtv);
        Objective { input: to_f64(image), weight, isotropic: self.isotropic, nonnegative }
    }

    /// The reference's iterates, from the first on.
    pub fn iterates<'a>(&self, objective: &'a Objective) -> Box<dyn Iterator<Item = Field> + 'a> {
        match self.method {
            Method::Rof => Box::new(objective.rof(STEP.into())),
            Method::Fgp => Box::new(objective.fgp(objective.zero_dual()).map(|(primal, _)| primal)),
            Method::Pd => Box::new(objective.pd(8.0)),
            Method::Diffusion4 => Box::new(objective.diffusion4(EDGE.into(), STEP.into())),
            Method::Sb => Box::new(objective.sb().map(|[_, iterate]| iterate)),
            Method::Tgv => Box::new(objective.tgv(ALPHAS.map(f64::from), 12.0)),
            Method::Nonlinear => {
                Box::new(objective.nonlinear(self.penalty.to_string(), EDGE.into(), STEP.into()))
            }
            Method::Llt => {
                Box::new(objective.llt((self.llt_share * self.weight).into(), STEP.into()))
            }
            Method::Dtv => {
                let reference = guide(&objective.input.mapv(|value| value as f32));
                Box::new(objective.dtv(&to_f64(&reference), ETA.into()))
            }
        }
    }

    /// The reference's result after all the iterations.
    pub fn expected(&self, image: &ArrayD<f32>) -> Field {
        let objective = self.objective(image);
        objective.clamp(
            self.iterates(&objective).nth(self.iterations as usize - 1).expect("endless iterates"),
        )
    }
}
