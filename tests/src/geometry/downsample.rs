use super::{Picture, TYPES, reference};
use crate::support::{
    compare::{require_close, require_error},
    in_every_order, random, seeded,
};
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, Array3, array};
use oxel::{
    Axes, ChannelAxis, Device, DeviceArray, Operation,
    geometry::{Downsample, Pyramid},
};
use rand::Rng;

tests!(
    on Cpu, Gpu: short_blocks_and_ties, random_cases, any_order_in_memory, halving, pairs, halving_alpha_and_long_pixels, small_blocks, blocks_past_any_buffer, large_blocks, tall_blocks, thin_shapes, every_tie, pyramid_levels, pyramids_of_any_shape,
    refuses_bad_input,
);
tests!(on Gpu: pyramid_stays_on_the_device);

fn check(device: &Device, picture: &Picture, factor: &[usize], alpha: bool) -> Result<()> {
    let downsample = Downsample::default().factor(factor).alpha(alpha).axes(picture.axes());
    let tolerance = if picture.white() == 1.0 { 1e-6 } else { 0.0 };
    let checked = picture
        .check(device, &downsample, tolerance, |image| reference::downsample(image, factor, alpha));
    checked.with_context(|| format!("{picture:?} {downsample:?}"))
}

fn short_blocks_and_ties(device: &Device) -> Result<()> {
    require_close(
        &Downsample::default().run(device, &array![1_u8, 2, 3, 4, 9])?,
        &array![2, 4, 9],
        0.0,
    )?;
    let half =
        Downsample::default().run(device, &array![[0_u8, 1, 255], [0, 1, 254], [7, 8, 3]])?;
    require_close(&half, &array![[1, 255], [8, 3]], 0.0)?;
    let clear = Downsample::default()
        .alpha(true)
        .axes(Axes::CHANNELS_LAST)
        .run(device, &array![[9_u8, 0], [7, 0]])?;
    require_close(&clear, &array![[0, 0]], 0.0)
}

fn random_cases(device: &Device) -> Result<()> {
    let mut random = seeded(2);
    for case in 0..90 {
        let rank = [2, 1, 2, 3][case % 4];
        let sides: Vec<_> =
            (0..rank).map(|_| random.random_range(1..[300, 40, 12][rank - 1])).collect();
        let factor: Vec<_> = (0..rank).map(|_| random.random_range(1..6)).collect();
        let mut picture = Picture::new(TYPES[case % 3], &sides, random.random_range(1..=5));
        picture.channel_axis = random.random_range(0..=rank);
        check(device, &picture, &factor, picture.channels > 1 && random.random())?;
    }
    Ok(())
}

fn any_order_in_memory(device: &Device) -> Result<()> {
    let image = random::<u8>(&[4, 7, 9, 5], 3);
    for (axes, factor) in [
        (Axes::CHANNELS_LAST, &[2, 3, 4][..]),
        (Axes::channels_at(1), &[3, 1, 2]),
        (Axes::GREY.batched(), &[2, 3, 4]),
        (Axes::CHANNELS_LAST.batched(), &[2, 3]),
    ] {
        let downsample = Downsample::default().factor(factor).axes(axes);
        let expected = downsample.run(device, &image)?;
        for stored in in_every_order(&image) {
            require_close(&downsample.run(device, &stored)?, &expected, 0.0)
                .with_context(|| format!("{axes:?}, strides {:?}", stored.strides()))?;
        }
    }
    Ok(())
}

fn halving(device: &Device) -> Result<()> {
    for (case, sides) in
        [[2, 2], [3, 3], [36, 1056], [35, 521], [17, 128]].iter().cycle().take(60).enumerate()
    {
        check(device, &Picture::new(TYPES[case % 3], sides, 1 + case % 4), &[2, 2], false)?;
    }
    check(device, &Picture::new(TYPES[0], &[3, 19, 20], 1), &[1, 2, 2], false)
}

fn pairs(device: &Device) -> Result<()> {
    for (case, sides) in [[3, 9001], [36, 128], [35, 521]].iter().cycle().take(18).enumerate() {
        let picture = Picture::new(TYPES[case / 3 % 3], sides, [1, 4, 3, 2, 5, 1, 2, 1][case % 8]);
        check(device, &picture, &[[1, 2], [2, 1]][case / 9], case % 8 == 1)?;
    }
    Ok(())
}

fn halving_alpha_and_long_pixels(device: &Device) -> Result<()> {
    let cases = [(2, 67), (4, 32), (4, 131), (5, 33), (5, 1701), (16, 40), (17, 35)];
    for (case, (channels, width)) in cases.into_iter().enumerate() {
        for dtype in TYPES {
            let picture = Picture::new(dtype, &[4 + case % 2, width], channels);
            check(device, &picture, &[2, 2], channels <= 4)?;
        }
    }
    Ok(())
}

/// Blocks that are wider, or have more rows, than are summed at once.
fn blocks_past_any_buffer(device: &Device) -> Result<()> {
    let cases: [(&[usize], &[usize], usize); 4] = [
        (&[3, 9001], &[2, 4200], 1),
        (&[5, 3100], &[3, 1500], 3),
        (&[70, 71, 9], &[70, 65, 8], 1),
        (&[190, 400], &[185, 180], 4),
    ];
    for (case, (sides, factor, channels)) in cases.into_iter().enumerate() {
        check(device, &Picture::new(TYPES[case % 3], sides, channels), factor, channels > 1)?;
    }
    Ok(())
}

/// Rows that are aligned and rows that are not, past several tiles.
fn small_blocks(device: &Device) -> Result<()> {
    for case in 0..24 {
        let (channels, factor) =
            ([1, 3, 4, 2][case % 4], [[3, 3], [4, 4], [1, 2], [5, 7], [2, 1]][case % 5]);
        let picture = Picture::new(TYPES[case % 3], &[37, 1200 / channels + case / 12], channels);
        check(device, &picture, &factor, channels == 4)?;
    }
    TYPES
        .into_iter()
        .try_for_each(|dtype| check(device, &Picture::new(dtype, &[5, 19, 44], 1), &[2; 3], false))
}

/// Either side of the height from which a block's rows are split, with last blocks of few rows.
fn tall_blocks(device: &Device) -> Result<()> {
    for (case, height) in [11, 12, 13, 50].into_iter().enumerate() {
        for (index, dtype) in TYPES.into_iter().enumerate() {
            let channels = [1, 4, 3][(case + index) % 3];
            let picture = Picture::new(dtype, &[2 * height + 1 + index, 150 + case], channels);
            check(device, &picture, &[height, 7], channels == 4)?;
        }
    }
    check(device, &Picture::new(TYPES[0], &[5, 30, 9], 1), &[2, 13, 2], false)
}

/// Short rows that are averaged together, and long ones that are cut across.
fn thin_shapes(device: &Device) -> Result<()> {
    let shapes = [[701, 31], [701, 32], [300, 37], [90, 65], [3, 8195], [5, 9000]];
    for (case, sides) in shapes.iter().enumerate() {
        for factor in [2, 3] {
            let picture = Picture::new(TYPES[(case + factor) % 3], sides, [1, 2, 5][case % 3]);
            check(device, &picture, &[factor; 2], false)?;
        }
    }
    Ok(())
}

/// Means that are just below, at and just above half-way, up to the largest values.
fn every_tie(device: &Device) -> Result<()> {
    for count in [3, 6, 7, 50, 510, 1000] {
        let level = |row: usize| u16::MAX - 1 - (row / 3 * 331) as u16;
        let raised = |row: usize| count / 2 - 1 + row % 3;
        let image =
            Array2::from_shape_fn((594, count), |(row, x)| level(row) + u16::from(x < raised(row)));
        let means = Array2::from_shape_fn((594, 1), |(row, _)| {
            level(row) + u16::from(2 * raised(row) >= count)
        });
        require_close(&Downsample::default().factor([1, count]).run(device, &image)?, &means, 0.0)?;
    }
    Ok(())
}

/// Either side of the sizes at which threads share a block, and blocks beyond the image.
fn large_blocks(device: &Device) -> Result<()> {
    let factors =
        [[128, 3], [129, 3], [1, 256], [1, 257], [128, 256], [128, 257], [40, 51], [usize::MAX; 2]];
    for (case, factor) in factors.iter().enumerate() {
        for alpha in [false, true] {
            check(device, &Picture::new(TYPES[case % 3], &[131, 300], 2), factor, alpha)?;
        }
    }
    let opaque = Downsample::default().factor([256, 128]).alpha(true).axes(Axes::CHANNELS_LAST);
    let image = Array3::from_elem((256, 128, 4), u8::MAX);
    require_close(&opaque.run(device, &image)?, &Array3::from_elem((1, 1, 4), u8::MAX), 0.0)?;
    let white = Downsample::new(300).run(device, &Array2::from_elem((300, 300), u16::MAX))?;
    require_close(&white, &array![[u16::MAX]], 0.0)
}

fn pyramid_levels(device: &Device) -> Result<()> {
    let image = random::<u8>(&[5, 11], 0);
    let levels = Pyramid::default().run(device, &image)?;
    let shapes: Vec<_> = levels.iter().map(|level| level.shape()).collect();
    ensure!(
        shapes == [[5, 11], [3, 6], [2, 3], [1, 2], [1, 1]] && levels[0] == image,
        "{levels:?}"
    );
    for pair in levels.windows(2) {
        require_close(&pair[1], &Downsample::default().run(device, &pair[0])?, 0.0)?;
    }
    ensure!(Pyramid::default().levels(2).run(device, &image)? == levels[..2]);
    ensure!(
        Pyramid::default().levels(usize::MAX).step(Downsample::new(1)).run(device, &image)?
            == levels[..1]
    );
    // A level is made from the one before as it was rounded, whatever type receives it.
    let mut floats: Vec<_> = levels.iter().map(|level| level.mapv(|_| 0.0_f32)).collect();
    Pyramid::default().run_into(device, &image, floats.iter_mut().map(Into::into).collect())?;
    floats.iter().zip(&levels).try_for_each(|(floats, level)| require_close(floats, level, 0.0))?;
    // The levels of this volume pass through shapes that look like colour pictures'.
    ensure!(Pyramid::default().run(device, &random::<f32>(&[8, 8, 8], 0))?.len() == 4);
    Ok(())
}

/// Each level is exactly the one before downsampled, however many a launch makes.
fn pyramids_of_any_shape(device: &Device) -> Result<()> {
    let cases: [(&[usize], &[usize], usize); 8] = [
        (&[131, 77], &[2], 1),
        (&[3, 1100], &[2], 3),
        (&[19, 21, 35], &[2], 1),
        (&[85, 29], &[3], 4),
        (&[7, 300], &[1, 2], 2),
        (&[70, 45], &[6, 5], 1),
        (&[9, 6], &[2], 70),
        (&[1030, 1031], &[2], 1),
    ];
    for (case, (sides, factor, channels)) in cases.into_iter().enumerate() {
        let picture = Picture::new(TYPES[(case + 2) % 3], sides, channels);
        let step =
            Downsample::default().factor(factor).alpha(channels % 2 == 0).axes(picture.axes());
        let levels = Pyramid::default().step(step.clone()).run(device, &picture.samples())?;
        let tolerance = if picture.white() == 1.0 { 1e-6 } else { 0.0 };
        for pair in levels.windows(2) {
            require_close(&pair[1], &step.run(&Device::cpu(), &pair[0])?, tolerance)
                .with_context(|| format!("{picture:?} {step:?}"))?;
        }
    }
    // Two frames of three planes, with and without alpha among them.
    for alpha in [false, true] {
        let step = Downsample::default()
            .alpha(alpha)
            .axes(Axes { channel_axis: ChannelAxis::At(1), batch: true });
        let levels =
            Pyramid::default().step(step.clone()).run(device, &random::<u8>(&[2, 3, 37, 22], 0))?;
        levels
            .windows(2)
            .try_for_each(|pair| require_close(&pair[1], &step.run(device, &pair[0])?, 0.0))?;
    }
    Ok(())
}

fn pyramid_stays_on_the_device(device: &Device) -> Result<()> {
    let image = random::<u16>(&[20, 9, 4], 0);
    let pyramid = Pyramid::default().step(Downsample::new(3).alpha(true).axes(Axes::CHANNELS_LAST));
    let levels = pyramid.run(device, &DeviceArray::upload(device, &image)?)?;
    let levels = levels.iter().map(DeviceArray::download).collect::<Result<Vec<_>, _>>()?;
    ensure!(levels == pyramid.run(&Device::cpu(), &image)?);
    Ok(())
}

fn refuses_bad_input(device: &Device) -> Result<()> {
    let image = Array2::<u8>::zeros((4, 5));
    require_error(Downsample::new(0).run(device, &image), &["`factor`", "[0]", "at least 1"])?;
    require_error(
        Downsample::default().factor([2; 3]).run(device, &image),
        &["`factor`", "2 spatial"],
    )?;
    require_error(Pyramid::default().levels(0).run(device, &image), &["`levels`", "at least 1"])?;
    require_error(Pyramid::default().run_into(device, &image, Vec::new()), &["`out`", "each level"])
}
