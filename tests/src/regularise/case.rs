//! One set of arguments, for the library and for the reference alike.

use super::reference::{Field, Objective};
use crate::support::{compare::to_f64, random};
use ndarray::ArrayD;
use oxel::{
    Axes, Device, Operation,
    array::{Source, Target},
    regularise::{self, Diffusion4, FgpTv, Info, PdTv, Regulariser, RofTv},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Rof,
    Fgp,
    Pd,
    Diffusion4,
}

pub const METHODS: [Method; 4] = [Method::Rof, Method::Fgp, Method::Pd, Method::Diffusion4];
pub const TV_METHODS: [Method; 3] = [Method::Rof, Method::Fgp, Method::Pd];

/// Short enough that neither explicit method chatters, which would amplify rounding.
const STEP: f32 = 0.002;
const EDGE: f32 = 0.2;

#[derive(Clone, Debug)]
pub struct Case {
    pub method: Method,
    pub weight: f32,
    pub map: Option<ArrayD<f32>>,
    pub iterations: u32,
    pub tolerance: f32,
    pub isotropic: bool,
    pub nonnegative: bool,
    pub axes: Axes,
    pub max_fused: u32,
}

/// Noise from -0.3 to 0.7.
pub fn noise(shape: &[usize], seed: u64) -> ArrayD<f32> {
    random::<f32>(shape, seed) - 0.3
}

impl Case {
    pub fn new(method: Method, iterations: u32) -> Self {
        let weight = match method {
            Method::Rof => 0.01,
            Method::Fgp | Method::Pd => 0.08,
            Method::Diffusion4 => 0.8,
        };
        Self {
            method,
            weight,
            map: None,
            iterations,
            tolerance: 0.0,
            isotropic: true,
            nonnegative: false,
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
        match self.method {
            Method::Rof => self.settings(RofTv::default().step(STEP)).run_into(device, image, out),
            Method::Fgp => self.fgp().run_into(device, image, out),
            Method::Pd => {
                let method =
                    PdTv::default().isotropic(self.isotropic).nonnegative(self.nonnegative);
                self.settings(method).run_into(device, image, out)
            }
            Method::Diffusion4 => self
                .settings(Diffusion4::default().step(STEP).edge(EDGE))
                .run_into(device, image, out),
        }
    }

    pub fn fgp(&self) -> FgpTv<'_> {
        self.settings(FgpTv::default().isotropic(self.isotropic).nonnegative(self.nonnegative))
    }

    fn settings<'a, M: regularise::Method>(
        &'a self,
        method: Regulariser<'a, M>,
    ) -> Regulariser<'a, M> {
        let method = method
            .iterations(self.iterations)
            .tolerance(self.tolerance)
            .axes(self.axes)
            .max_fused(self.max_fused);
        match &self.map {
            Some(map) => method.weight(Source::from(map)),
            None => method.weight(self.weight),
        }
    }

    pub fn objective(&self, image: &ArrayD<f32>) -> Objective {
        let uniform = || ArrayD::from_elem(image.shape(), self.weight);
        let weight = to_f64(&self.map.clone().unwrap_or_else(uniform));
        let nonnegative = self.nonnegative && matches!(self.method, Method::Fgp | Method::Pd);
        Objective { input: to_f64(image), weight, isotropic: self.isotropic, nonnegative }
    }

    /// The reference's iterates, from the first on.
    pub fn iterates<'a>(&self, objective: &'a Objective) -> Box<dyn Iterator<Item = Field> + 'a> {
        match self.method {
            Method::Rof => Box::new(objective.rof(STEP.into())),
            Method::Fgp => Box::new(objective.fgp(objective.zero_dual()).map(|(primal, _)| primal)),
            Method::Pd => Box::new(objective.pd(8.0)),
            Method::Diffusion4 => Box::new(objective.diffusion4(EDGE.into(), STEP.into())),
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
