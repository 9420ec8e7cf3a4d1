use crate::support::{
    compare::{require_error, to_f64},
    random,
};
use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayD, Axis, IxDyn, s};
use oxel::{
    Axes, Device, DeviceArray, Operation,
    geometry::{Resize, ResizeFilter},
    noise::{AddNoise, EstimateNoise},
};

tests!(
    on Cpu, Gpu: follows_the_definition, finds_the_noise_in_a_large_image, ignores_flat_and_missing_regions,
    ignores_what_resampling_leaves_in_a_background, keeps_faint_noise_among_high_edges,
    takes_the_exact_middle, is_zero_without_noise, refuses_bad_input
);
tests!(on Gpu: equals_the_cpu);
tests!(on Cpu: samples_a_view_where_it_lies);

fn reference(mut values: ArrayD<f64>, spatial_axes: &[usize]) -> f64 {
    for &axis in spatial_axes {
        values = values.diff(1, Axis(axis)) / 2_f64.sqrt();
    }
    let mut sizes: Vec<_> =
        values.iter().map(|value| value.abs()).filter(|&size| size > 1e-9).collect();
    sizes.sort_by(f64::total_cmp);
    1.4826 * (sizes[(sizes.len() - 1) / 2] + sizes[sizes.len() / 2]) / 2.0
}

fn require_near(got: f32, expected: f64, share: f64) -> Result<()> {
    ensure!((f64::from(got) - expected).abs() <= share * expected, "{got} is not {expected}");
    Ok(())
}

fn follows_the_definition(device: &Device) -> Result<()> {
    let cases: [(&[usize], Axes, &[usize]); 8] = [
        (&[2, 2], Axes::GREY, &[0, 1]),
        (&[1, 9], Axes::GREY, &[1]),
        (&[38, 54], Axes::GREY, &[0, 1]),
        (&[5, 7, 9], Axes::GREY, &[0, 1, 2]),
        (&[12, 1, 9], Axes::GREY, &[0, 2]),
        (&[11, 13, 3], Axes::CHANNELS_LAST, &[0, 1]),
        (&[3, 11, 13], Axes::GREY.batched(), &[1, 2]),
        (&[2, 5, 3, 6, 7], Axes::channels_at(2).batched(), &[1, 3, 4]),
    ];
    for (shape, axes, differenced) in cases {
        let estimate = EstimateNoise::new().axes(axes);
        let (bytes, words, floats) =
            (random::<u8>(shape, 1), random::<u16>(shape, 2), random::<f32>(shape, 3));
        require_near(estimate.run(device, &bytes)?, reference(to_f64(&bytes), differenced), 1e-6)?;
        require_near(estimate.run(device, &words)?, reference(to_f64(&words), differenced), 1e-6)?;
        require_near(
            estimate.run(device, &floats)?,
            reference(to_f64(&floats), differenced),
            1e-5,
        )?;
    }
    Ok(())
}

fn samples_a_view_where_it_lies(device: &Device) -> Result<()> {
    let cases: [(&[usize], Axes); 6] = [
        (&[3, 1300, 1100], Axes::CHANNELS_LAST),
        (&[170, 160, 165], Axes::GREY),
        (&[300, 41], Axes::GREY),
        (&[3, 41, 30], Axes::CHANNELS_LAST),
        (&[20, 1, 19], Axes::GREY),
        (&[17, 3, 2, 5, 4], Axes::channels_at(2).batched()),
    ];
    for (shape, axes) in cases {
        let stored = random::<i16>(shape, 1);
        let mut view = stored.t();
        view.invert_axis(Axis(1));
        let estimate = EstimateNoise::new().axes(axes);
        let dense = view.as_standard_layout().mapv(f32::from);
        ensure!(estimate.run(device, view.view())? == estimate.run(device, &dense)?, "{shape:?}");
    }
    Ok(())
}

/// The top quarter is noisier, so only an even sample finds the median of the whole.
fn finds_the_noise_in_a_large_image(device: &Device) -> Result<()> {
    let ramp = Array2::from_shape_fn((1300, 1100), |(y, x)| (3 * y + 2 * x) as f32);
    let mut image = AddNoise::new(2.0).seed(1).run(&Device::cpu(), &ramp)?;
    let top = AddNoise::new(9.0).seed(2).run(&Device::cpu(), ramp.slice(s![..325, ..]))?;
    image.slice_mut(s![..325, ..]).assign(&top);
    require_near(
        EstimateNoise::new().run(device, &image)?,
        reference(to_f64(&image), &[0, 1]),
        5e-3,
    )
}

fn ignores_flat_and_missing_regions(device: &Device) -> Result<()> {
    let mut image =
        AddNoise::new(0.01).seed(1).run(&Device::cpu(), &Array2::<f32>::ones((200, 200)))?;
    image.slice_mut(s![..80, ..]).fill(0.0);
    image.slice_mut(s![80..120, ..]).fill(f32::NAN);
    image.slice_mut(s![120..130, ..]).fill(f32::INFINITY);
    image[[150, 150]] = 1e30;
    require_near(EstimateNoise::new().run(device, &image)?, 0.01, 0.03)
}

fn from_centre(at: &IxDyn) -> f64 {
    (at[0] as f64 - 120.0).hypot(at[1] as f64 - 120.0)
}

/// Noise of `sigma` on a disc of `radius`, in the `background`.
fn specimen(radius: f64, background: f32, sigma: f32) -> Result<ArrayD<f32>> {
    let level = Array2::from_elem((240, 240), background + 20.0 * sigma);
    let mut image = AddNoise::new(sigma).seed(1).run(&Device::cpu(), &level)?;
    let outside = image.indexed_iter_mut().filter(|(at, _)| from_centre(at) > radius);
    outside.for_each(|(_, value)| *value = background);
    Ok(image)
}

fn ignores_what_resampling_leaves_in_a_background(device: &Device) -> Result<()> {
    let (estimate, cpu) = (EstimateNoise::new(), Device::cpu());
    let shrink = Resize::new([171, 171]).filter(ResizeFilter::Cubic);
    for radius in [50.0, 80.0, 105.0] {
        for (background, sigma) in [(-1000.0, 10.0), (0.9, 0.003), (60_000.0, 80.0)] {
            let image = shrink.run(&cpu, &specimen(radius, background, sigma)?)?;
            // Resampling zeros is exact.
            let plain = shrink.run(&cpu, &specimen(radius, 0.0, sigma)?)?;
            let got = estimate.run(device, &image)?;
            require_near(got, reference(to_f64(&plain), &[0, 1]), 0.05)?;
            ensure!(got == estimate.run(&cpu, &image)?);
        }
    }
    Ok(())
}

/// Its differences are far below the edges', as a residue's are, and quantised ones tie as much.
fn keeps_faint_noise_among_high_edges(device: &Device) -> Result<()> {
    let squares =
        Array2::from_shape_fn((90, 90), |(y, x)| (9.0 + 7919.0 * (y / 4 * (x / 4)) as f32) % 6e4);
    for sigma in [0.7, 1.5, 4.0] {
        let noisy: ArrayD<f32> = AddNoise::new(sigma).seed(1).run(&Device::cpu(), &squares)?;
        for range in [1.0, 65_535.0, 65_536.0] {
            for image in [noisy.round() / range, &noisy / range] {
                let expected = reference(to_f64(&image), &[0, 1]);
                require_near(EstimateNoise::new().run(device, &image)?, expected, 1e-2)?;
            }
        }
    }
    Ok(())
}

/// Differences of whole numbers are exact, and with few levels most of them tie.
fn takes_the_exact_middle(device: &Device) -> Result<()> {
    for levels in [2, 3, 40, 60_000] {
        for shape in [[5, 6], [6, 6], [90, 201], [91, 200]] {
            let image = random::<u16>(&shape, levels.into()).mapv(|level| level % levels);
            let expected = reference(to_f64(&image), &[0, 1]);
            require_near(EstimateNoise::new().run(device, &image)?, expected, 1e-6)?;
        }
    }
    Ok(())
}

fn is_zero_without_noise(device: &Device) -> Result<()> {
    let ramp = Array2::from_shape_fn((20, 30), |(y, x)| (y + 2 * x) as u8);
    for image in [ramp, Array2::from_elem((9, 9), 7), Array2::from_elem((1, 1), 7)] {
        ensure!(EstimateNoise::new().run(device, &image)? == 0.0);
    }
    Ok(())
}

fn refuses_bad_input(device: &Device) -> Result<()> {
    let run = |shape: &[usize]| EstimateNoise::new().run(device, &random::<f32>(shape, 1));
    require_error(run(&[0, 5]), &["image", "not empty"])?;
    require_error(run(&[9]), &["image", "2 to 3"])?;
    require_error(run(&[8, 8, 3]), &["channel_axis"])
}

fn equals_the_cpu(device: &Device) -> Result<()> {
    let (estimate, cpu) = (EstimateNoise::new(), Device::cpu());
    let resampled = Resize::new([171, 171]).run(&cpu, &specimen(50.0, -1000.0, 10.0)?)?;
    // The second has more places than are chosen.
    for image in [random::<f32>(&[31, 45, 50], 4), random::<f32>(&[1100, 1001], 5), resampled] {
        let on_gpu = estimate.run(device, &DeviceArray::upload(device, &image)?)?;
        ensure!(on_gpu == estimate.run(&cpu, &image)?);
    }
    Ok(())
}
