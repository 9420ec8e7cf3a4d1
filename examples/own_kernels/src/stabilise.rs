use oxel::{DeviceArray, Result};

/// Gives photon counts the same noise at any brightness.
pub fn stabilise(counts: &DeviceArray<f32>) -> Result<DeviceArray<f32>> {
    let (gpu, len) = (counts.gpu(), counts.buffer().len());
    let mut out = DeviceArray::<f32>::new(gpu, counts.shape())?;
    let kernel = kernels::stabilise::stabilise();
    let blocks = len.div_ceil(kernel.threads as usize);
    // SAFETY: both arrays have `len` values, and the blocks cover them.
    unsafe { gpu.launch(kernel, blocks, (counts.as_ptr(), out.as_mut_ptr(), len))? };
    Ok(out)
}

#[test]
fn follows_the_formula() -> anyhow::Result<()> {
    let device = oxel::Device::cuda(0)?;
    for len in [1, 255, 256, 257, 1000] {
        let counts = oxel::ndarray::Array1::from_shape_fn(len, |index| index as f32 - 3.0);
        let got = stabilise(&DeviceArray::upload(&device, &counts)?)?.download()?;
        for (&count, &got) in counts.iter().zip(&got) {
            let expected = (4.0 * f64::from(count).max(0.0) + 1.5).sqrt();
            assert!((f64::from(got) - expected).abs() < 1e-5, "{count} gives {got}");
        }
    }
    Ok(())
}
