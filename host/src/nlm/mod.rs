//! Non-local means: each pixel becomes a mean of the pixels whose surroundings look like its own.

mod cpu;
mod gpu;
mod job;

use crate::{
    Axes, DType, Device, Element, Operation, Result,
    array::{Layout, Source, Spec, Target},
    device::Backend,
    error::{require, require_nonnegative, require_positive},
    large::{Halo, Pieces},
    noise::EstimateNoise,
    operation::Checked,
};
use derive_setters::Setters;
use job::Job;
use kernels_gpu::nlm::passes::MAX_RADIUS as MAX_PATCH_RADIUS;

/// The default `h`, as a share of the noise's standard deviation.
const H_OVER_SIGMA: f32 = 0.8;

/// The input and the result of a piece, and a padded copy of each.
const BYTES_A_SAMPLE: usize = 24;

/// The greatest `search_radius` in an image, and in a volume.
const MAX_SEARCH_RADIUS: [usize; 2] = [100, 20];

/// Denoises an image or a volume by non-local means. The result is `f32`, in the input's units.
///
/// With `d` the mean squared difference between the patches round two pixels, each weighs
/// `exp(-max(d - 2 sigma², 0) / h²)` in the other's mean. All channels share that weight. The image
/// is mirrored at its borders.
///
/// ```
/// use oxel::{Device, Operation, ndarray::Array2, nlm::Nlm, noise::AddNoise};
///
/// let device = Device::auto();
/// let noisy = AddNoise::new(10.0).seed(1).run(&device, &Array2::from_elem((64, 64), 100_u8))?;
/// let (clean, used) = Nlm::new().run_with_info(&device, &noisy)?;
/// assert!((used.sigma - 10.0).abs() < 1.0 && clean.std(0.0) < 3.0);
/// # Ok::<(), oxel::Error>(())
/// ```
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Nlm {
    /// The strength, in the image's units. By default it is 0.8 of the estimated noise.
    pub h: Option<f32>,
    /// How far to look along each axis: at most 100, or 20 in a volume.
    pub search_radius: usize,
    /// How far a patch reaches along each axis: at most 20.
    pub patch_radius: usize,
    /// The noise's standard deviation. By default it is estimated, but it is 0 if `h` is given.
    pub sigma: Option<f32>,
    /// Weighs a patch by a Gaussian of this standard deviation, in pixels, instead of evenly.
    pub patch_sigma: Option<f32>,
    /// The weight of a pixel in its own mean. A patch just like its own has weight 1.
    pub centre_weight: f32,
    /// Whether NaN or infinite input is an error. A call on float data on a GPU then waits for its
    /// first pass, and an error may leave a result on that GPU overwritten. Without the check, such
    /// samples keep their values and do not spread.
    pub check_finite: bool,
    /// The roles of the axes.
    pub axes: Axes,
}

/// The values that a run of [`Nlm`] used.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct NlmInfo {
    /// The strength.
    pub h: f32,
    /// The noise's standard deviation.
    pub sigma: f32,
}

impl Default for Nlm {
    fn default() -> Self {
        Self {
            h: None,
            search_radius: 5,
            patch_radius: 2,
            sigma: None,
            patch_sigma: None,
            centre_weight: 1.0,
            check_finite: true,
            axes: Axes::default(),
        }
    }
}

impl Nlm {
    /// Non-local means whose strength follows the noise.
    pub fn new() -> Self {
        Self::default()
    }

    fn layout(&self, image: &Source) -> Result<Layout> {
        self.axes.resolve("image", image.shape(), 2..=3)
    }

    /// Looks for NaN and infinity on the host, if they are an error.
    fn require_finite(&self, image: &Source) -> Result<()> {
        if self.check_finite { image.require_finite("image") } else { Ok(()) }
    }

    /// `h` and `sigma`, from the noise in `planar` where they are not given.
    fn strength(&self, device: &Device, planar: Source, layout: &Layout) -> Result<NlmInfo> {
        if let Some(h) = self.h {
            return Ok(NlmInfo { h, sigma: self.sigma.unwrap_or(0.0) });
        }
        let noise = EstimateNoise::new().axes(layout.planar_axes()).run(device, planar)?;
        Ok(NlmInfo { h: H_OVER_SIGMA * noise, sigma: self.sigma.unwrap_or(noise) })
    }
}

impl Operation for Nlm {
    type Output<T: Element> = f32;
    type Info = NlmInfo;
    const GOES_IN_PIECES: bool = true;

    fn output(&self, image: &Source) -> Result<Spec> {
        require_nonnegative("h", self.h.unwrap_or(0.0))?;
        require_nonnegative("sigma", self.sigma.unwrap_or(0.0))?;
        require_nonnegative("centre_weight", self.centre_weight)?;
        require_positive("patch_sigma", self.patch_sigma)?;
        let most_search = MAX_SEARCH_RADIUS[job::dimensions(&self.layout(image)?) - 2];
        for (name, radius, most) in [
            ("search_radius", self.search_radius, most_search),
            ("patch_radius", self.patch_radius, MAX_PATCH_RADIUS),
        ] {
            require(radius <= most, name, radius, &format!("at most {most}"))?;
        }
        Ok(Spec { dtype: DType::F32, shape: image.shape().to_vec() })
    }

    fn execute(&self, device: &Device, image: Source, out: Target, _: Checked) -> Result<NlmInfo> {
        let layout = self.layout(&image)?;
        let (planar, mut out) = (image.planar(&layout), out.planar(&layout));
        let backend = device.backend(&planar, Some(&out), Job::new(self, &layout).cost())?;
        let arrays = [planar.strided(), out.strided()].map(|array| (array.clone(), DType::F32));
        let whole = || self.denoise(backend.clone(), &layout, &image, out.reborrow());
        let outcome = backend.unless_too_large(&arrays, 0, whole)?;
        outcome
            .or_else(|work| work.instead(|| self.denoise_in_pieces(&backend, &layout, &image, out)))
    }
}

impl Nlm {
    /// `out` is planar, and `image` is as the caller holds it.
    fn denoise_in_pieces(
        &self,
        backend: &Backend,
        layout: &Layout,
        image: &Source,
        out: Target,
    ) -> Result<NlmInfo> {
        self.require_finite(image)?;
        let planar = image.planar(layout);
        let used = self.strength(&Device::cpu(), planar.clone(), layout)?;
        let settled =
            self.clone().h(used.h).sigma(used.sigma).check_finite(false).axes(layout.planar_axes());
        let first = planar.shape().len() - layout.spatial.len();
        let halo = |axis| match axis {
            0 if layout.batch => Halo::even(0, 0),
            _ if axis < first => None,
            _ => Halo::even(axis, self.search_radius + self.patch_radius),
        };
        let work = &|device: &Device, piece: Source, out: Target| {
            let layout = settled.layout(&piece)?;
            let backend = device.backend(&piece, Some(&out), Job::new(self, &layout).cost())?;
            settled.denoise(backend, &layout, &piece, out).map(drop)
        };
        let halos = (0..planar.shape().len()).map(halo).collect();
        Pieces { halos, bytes_a_sample: BYTES_A_SAMPLE, work }
            .run(backend, &planar, out)
            .map(|()| used)
    }

    /// `out` is planar, and `image` is as the caller holds it.
    fn denoise(
        &self,
        backend: Backend,
        layout: &Layout,
        image: &Source,
        out: Target,
    ) -> Result<NlmInfo> {
        let (job, planar) = (Job::new(self, layout), image.planar(layout));
        match backend {
            Backend::Cpu(on) => {
                self.require_finite(image)?;
                let samples = planar.on_cpu::<f32>(&on.unwatched())?;
                let dense = ndarray::ArrayView::from_shape(planar.shape(), &samples[..])
                    .expect("a dense copy has its array's length");
                let used = self.strength(&on.clone().into(), dense.view().into(), layout)?;
                match job.weighting(used) {
                    Some(weighting) => out.fill_on_cpu(&on.unwatched(), |out| {
                        cpu::denoise(&on, &samples, out, &job, weighting)
                    }),
                    None => out.assign(&dense.into()),
                }
                .map(|()| used)
            }
            Backend::Gpu(on) => {
                let samples = planar.on_gpu::<f32>(&on)?;
                let dense = samples.as_source(planar.shape());
                let used = self.strength(&on.clone().into(), dense.clone(), layout)?;
                let checks = self.check_finite && image.dtype().is_float();
                match job.weighting(used) {
                    Some(weighting) => out.fill_on_gpu(&on, |out| {
                        let are_finite =
                            gpu::denoise(&on, (&samples, out), &job, weighting, checks)?;
                        // Only the host can say how many are not, and where.
                        if are_finite { Ok(()) } else { self.require_finite(image) }
                    }),
                    None => self.require_finite(image).and_then(|()| out.assign(&dense)),
                }
                .map(|()| used)
            }
        }
    }
}
