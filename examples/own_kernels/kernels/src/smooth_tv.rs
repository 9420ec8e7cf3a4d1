use cuda_std::math::{approx_recip, approx_rsqrt};
use kernels_gpu::regularise::{
    calculus::{add_divergence, add_squares, gradient},
    scheme::{Field, Fields, Point, Scheme, Stage},
};

const FLUX: Field = Field::own(0);

/// Total variation that treats slopes below `edge` as noise to diffuse, and so makes no steps.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SmoothTv {
    /// Above 0, in the image's units.
    pub edge: f32,
}

impl<const D: usize> Scheme<D> for SmoothTv {
    const STATE: Fields = Fields::scalar(Field::ITERATE);
    const STAGES: &'static [Stage<D>] = &[
        Stage::writing(Fields::vector(FLUX, D)).with_gradient(Field::ITERATE),
        Stage::writing(Fields::scalar(Field::ITERATE)).with_divergence(FLUX),
    ];

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        if stage == 0 {
            let slope = gradient(at, Field::ITERATE);
            let scale = approx_rsqrt(add_squares(self.edge * self.edge, slope));
            at.set_vector(FLUX, slope.map(|component| component * scale));
        } else {
            let (iterate, weight) = (at.get(Field::ITERATE), at.get(Field::WEIGHT));
            let descent = at.get(Field::INPUT) - iterate + weight * add_divergence(0.0, at, FLUX);
            // Half of the longest step that is stable.
            let step = self.edge * approx_recip(self.edge + 4.0 * D as f32 * weight);
            at.set(Field::ITERATE, iterate + step * descent);
        }
    }
}

kernels_gpu::sweep_kernels!(SmoothTv);
