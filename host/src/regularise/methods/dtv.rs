use super::*;
use crate::{array::Source, sort::TopK};
use ndarray::arr1;

method! {
    /// Directional total variation: [`FgpTv`] that spares the edges of a
    /// [`reference`](crate::regularise::Regulariser::reference) image.
    FgpDtv(Directional) = About { needs_reference: true, ..About::new("fgp_dtv", 500, 1e-4) };
    /// The reference's slope from which an edge counts. Without one, it is 0.2 of its range.
    eta: Option<f32> = None,
    /// Isotropic TV takes a gradient's 2-norm. Anisotropic TV takes its 1-norm, which favours
    /// edges along the axes.
    isotropic: bool = true,
    /// Keeps the result at or above 0.
    nonnegative: bool = false,
}

const SHARE_OF_RANGE: f32 = 0.2;

impl Solver for Directional {
    fn check(&self) -> Result<()> {
        require_positive("eta", self.eta)
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.weight_or_noise(SHARE_OF_NOISE)?;
        let eta = match (self.eta, job.reference()) {
            (None, Some(reference)) => {
                let [least, greatest] = extremes(reference)?.map(|value| SHARE_OF_RANGE * value);
                (greatest - least).max(f32::MIN_POSITIVE)
            }
            (eta, _) => eta.unwrap_or_default(),
        };
        let (eta, floor) = (job.note("eta", eta), job.floor(self.nonnegative));
        job.run(schemes::dtv::FgpDtv::new(eta, self.isotropic, floor))
    }
}

/// The least and the greatest value of `array`, found where it lies.
fn extremes(array: &Source) -> Result<[f32; 2]> {
    let Some(gpu) = array.gpu() else {
        let none = [f32::INFINITY, f32::NEG_INFINITY];
        let widen = |[least, greatest]: [f32; 2], [low, high]: [f32; 2]| {
            [least.min(low), greatest.max(high)]
        };
        let parts = array
            .scan(|_, values| Ok(Some(values.iter().map(|&value| [value; 2]).fold(none, widen))))?;
        return Ok(parts.into_iter().fold(none, widen));
    };
    let (device, values) = (gpu.clone().into(), array.on_gpu::<f32>(gpu)?);
    let extreme = |descending| {
        let (mut value, mut index) = (arr1(&[0.0_f32]), arr1(&[0_i64]));
        let (keys, out) =
            (values.as_source(&[array.len()]), vec![(&mut value).into(), (&mut index).into()]);
        TopK::new(1).descending(descending).run_into(&device, keys, out).map(|()| value[0])
    };
    Ok([extreme(false)?, extreme(true)?])
}
