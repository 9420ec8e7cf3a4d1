use own_kernels::{despeckle::despeckle, stabilise::stabilise};
use oxel::{Device, DeviceArray, Result, ndarray::Array2};

fn main() -> anyhow::Result<()> {
    let device = Device::cuda(0)?;
    let gpu = device.gpu()?;
    let side = if gpu.properties().name.contains("emulator") { 64 } else { 4096 };
    let ramp = Array2::from_shape_fn((side, side), |(y, x)| (y + x) as f32);
    let image = DeviceArray::upload(&device, &ramp)?;

    let report = |name: &str, work: &dyn Fn() -> Result<DeviceArray<f32>>| -> Result<()> {
        let runs = (0..11).map(|_| gpu.time(|| work().map(drop)));
        let mut seconds = runs.collect::<Result<Vec<_>>>()?;
        seconds.sort_by(f64::total_cmp);
        let (median, bytes) = (seconds[5], 2 * side * side * size_of::<f32>());
        println!("{name:9} {:8.3} ms {:6.0} GB/s", median * 1e3, bytes as f64 / median / 1e9);
        Ok(())
    };
    println!("{side} x {side} on {}", gpu.properties().name);
    report("copy", &|| DeviceArray::upload(&device, &image))?;
    report("stabilise", &|| stabilise(&image))?;
    report("despeckle", &|| despeckle(&image))?;
    Ok(())
}
