use super::*;
use crate::{
    DType, Device, Error, Operation,
    array::{Source, Target},
};
use schemes::fgp::{DUAL, EXTRAPOLATED};

method! {
    /// Total variation by fast gradient projection, which needs the fewest iterations.
    FgpTv(Fgp) = About::new("fgp_tv", 500, 1e-4).with_maps();
    /// Isotropic TV takes a gradient's 2-norm. Anisotropic TV takes its 1-norm, which favours
    /// edges along the axes.
    isotropic: bool = true,
    /// Keeps the result at or above 0.
    nonnegative: bool = false,
}

impl Solver for Fgp {
    fn solve(&self, mut job: Job) -> Result<Info> {
        job.weight_or_noise(SHARE_OF_NOISE)?;
        let floor = job.floor(self.nonnegative);
        if self.isotropic {
            job.run(schemes::fgp::Fgp::<true> { floor })
        } else {
            job.run(schemes::fgp::Fgp::<false> { floor })
        }
    }
}

impl FgpTv<'_> {
    /// As [`run_into`](Operation::run_into), but starts from the dual variable `dual` and leaves the
    /// last one there. A solver that calls this on slowly changing images needs few iterations.
    ///
    /// `dual` is `f32`, of the image's shape after one axis that counts the image's axes. Start
    /// with zeros. The image has no channels and is no batch.
    pub fn run_warm<'a, 'b, 'c>(
        &self,
        device: &Device,
        image: impl Into<Source<'a>>,
        out: impl Into<Target<'b>>,
        dual: impl Into<Target<'c>>,
    ) -> Result<Info> {
        let (image, out, dual) = (image.into(), out.into(), dual.into());
        out.require_shape(&self.output(&image)?.shape)?;
        let layout = self.axes.resolve("image", image.shape(), 2..=3)?;
        if layout.spatial != image.shape() {
            return Err(Error::argument(
                "dual",
                "given",
                "left out with `channel_axis` or `batch`",
            ));
        }
        let shape = [&[image.shape().len()], image.shape()].concat();
        if dual.shape() != shape {
            return Err(Error::shape("dual", dual.shape(), format!("of shape {shape:?}")));
        } else if dual.dtype() != DType::F32 {
            return Err(Error::argument("dual", dual.dtype(), DType::F32));
        }
        device.attempt_in_pieces(image, &mut [out, dual], |device, image, mut targets| {
            let job = Job::new(self, device, image, targets.remove(0))?;
            self.method.solve(job.warm(targets.remove(0), &[DUAL, EXTRAPOLATED]))
        })
    }
}
