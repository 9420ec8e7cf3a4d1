use kernels::despeckle::{COLUMNS, ROWS};
use oxel::{DeviceArray, Error, Result};

/// Brings each pixel within the range of its eight neighbours.
pub fn despeckle(image: &DeviceArray<f32>) -> Result<DeviceArray<f32>> {
    let &[height, width] = image.shape() else {
        return Err(Error::shape("image", image.shape(), "an array with two axes"));
    };
    let mut out = DeviceArray::<f32>::new(image.gpu(), image.shape())?;
    let blocks = [width.div_ceil(COLUMNS), height.div_ceil(ROWS)];
    let arguments = (image.as_ptr(), out.as_mut_ptr(), height, width);
    // SAFETY: both arrays have this shape, and there is a block for each tile.
    unsafe { image.gpu().launch(kernels::despeckle::despeckle(), blocks, arguments)? };
    Ok(out)
}

#[test]
fn matches_a_plain_loop() -> anyhow::Result<()> {
    use oxel::{Device, Operation, ndarray::Array2, noise::AddNoise};

    let device = Device::cuda(0)?;
    for (height, width) in [(1, 1), (ROWS, COLUMNS), (ROWS + 1, COLUMNS - 1), (67, 70)] {
        let image = AddNoise::new(1.0).run(&device, &Array2::<f32>::zeros((height, width)))?;
        let got = despeckle(&DeviceArray::upload(&device, &image)?)?.download()?;
        for (y, x) in oxel::ndarray::indices((height, width)) {
            let near = |at: usize, len: usize| [at.saturating_sub(1), at, (at + 1).min(len - 1)];
            let rows = near(y, height).map(|y| near(x, width).map(|x| image[[y, x]]));
            let mut ring = rows.concat();
            let middle = ring.remove(4);
            ring.sort_by(f32::total_cmp);
            assert_eq!(got[[y, x]], middle.clamp(ring[0], ring[7]), "at ({y}, {x})");
        }
    }
    Ok(())
}
