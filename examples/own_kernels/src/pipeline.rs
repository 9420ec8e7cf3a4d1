use crate::{despeckle::despeckle, stabilise::stabilise};
use kernels::smooth_tv::SmoothTv;
use oxel::{Device, DeviceArray, Operation, Result, geometry::Resize, regularise::Regulariser};

/// A denoised preview of a photon-counting camera's frame. Nothing leaves the GPU on the way.
pub fn preview(counts: &DeviceArray<f32>, shape: [usize; 2]) -> Result<DeviceArray<f32>> {
    let device = Device::auto();
    let even = stabilise(&despeckle(counts)?)?;
    let clean = Regulariser::custom(SmoothTv { edge: 0.5 }).weight(2.0).run(&device, &even)?;
    Resize::new(shape).run(&device, &clean)
}

#[cfg(test)]
mod tests {
    use super::*;
    use oxel::{ndarray::Array2, noise::AddNoise};

    #[test]
    fn the_scheme_finds_the_minimum_on_both_devices() -> anyhow::Result<()> {
        let (edge, weight, shape) = (0.5, 0.25, (20, 70));
        let noisy = AddNoise::new(1.0).run(&Device::cpu(), &Array2::<f32>::zeros(shape))?;
        let smooth = Regulariser::custom(SmoothTv { edge }).weight(weight).tolerance(1e-6);
        for device in [Device::cpu(), Device::cuda(0)?] {
            let u = smooth.run(&device, &noisy)?.mapv(f64::from);
            let flux = |y: usize, x: usize| {
                let down = u[[(y + 1).min(shape.0 - 1), x]] - u[[y, x]];
                let right = u[[y, (x + 1).min(shape.1 - 1)]] - u[[y, x]];
                [down, right].map(|slope| slope / down.hypot(right).hypot(edge.into()))
            };
            for (y, x) in oxel::ndarray::indices(shape) {
                let from_above = if y > 0 { flux(y - 1, x)[0] } else { 0.0 };
                let from_left = if x > 0 { flux(y, x - 1)[1] } else { 0.0 };
                let divergence = flux(y, x)[0] - from_above + flux(y, x)[1] - from_left;
                let slope = u[[y, x]] - f64::from(noisy[[y, x]]) - f64::from(weight) * divergence;
                assert!(slope.abs() < 1e-4, "the energy slopes by {slope} at ({y}, {x})");
            }
        }
        Ok(())
    }

    #[test]
    fn a_preview_loses_the_noise_and_a_hot_pixel() -> anyhow::Result<()> {
        let device = Device::cuda(0)?;
        let mut frame = Array2::from_elem((32, 48), 100.0_f32);
        frame[[9, 9]] = 60_000.0;
        let counts = AddNoise::new(10.0).run(&device, &DeviceArray::upload(&device, &frame)?)?;
        let small = preview(&counts, [16, 24])?.download()?;
        assert_eq!(small.shape(), [16, 24]);
        assert!(small.iter().all(|value| (value - 20.04).abs() < 0.8), "{small}");
        Ok(())
    }
}
