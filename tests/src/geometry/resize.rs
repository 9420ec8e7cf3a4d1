use super::{Picture, TYPES, reference, with_holes};
use crate::support::{
    compare::{require_close, require_error, to_f64},
    random, seeded,
};
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, Array3, ArrayD, Axis, array, s};
use oxel::{
    Axes, DType, Device, DeviceArray, Element, Operation,
    geometry::{MAX_SIDE, Resize, ResizeFilter, ResizeFilter::*},
};
use rand::Rng;

tests!(
    on Cpu, Gpu: centres_pixels, antialiases_unless_told_not_to, random_cases, past_several_tiles,
    every_width_of_enlargement, skipping_inputs, narrow_slices, long_thin_images, extreme_ratios, weights_colour_by_alpha,
    zero_weights_do_not_spread_nan, batches_are_separate, other_types_and_strides,
    refuses_bad_input,
);
tests!(on Gpu: equals_the_cpu);
tests!(on RealGpu: more_than_2_to_the_32_samples);

pub(super) const FILTERS: [ResizeFilter; 5] = [Nearest, Linear, Cubic, Lanczos, Area];

pub(super) fn check(device: &Device, picture: &Picture, resize: Resize) -> Result<()> {
    let resize = resize.axes(picture.axes());
    let filter =
        |image: &_| reference::resize(image, &resize.shape, resize.filter, resize.antialias);
    let (alpha, tolerance) =
        if resize.filter == Nearest { (false, 0.0) } else { (resize.alpha, 1e-5) };
    let checked = picture
        .check(device, &resize, tolerance, |image| reference::with_alpha(alpha, image, filter));
    checked.with_context(|| format!("{picture:?} {resize:?}"))
}

fn centres_pixels(device: &Device) -> Result<()> {
    let longer = Resize::new([6]).run(device, &array![0.0_f32, 2.0, 4.0])?;
    require_close(&longer, &array![0.0, 0.5, 1.5, 2.5, 3.5, 4.0], 0.0)?;
    require_close(
        &Resize::new([6]).run(device, &array![0_u8, 2, 4])?,
        &array![0, 1, 2, 3, 4, 4],
        0.0,
    )?;
    let picked = Resize::new([3]).filter(Nearest).run(device, &array![0_u8, 1, 2, 3, 4])?;
    require_close(&picked, &array![0, 2, 4], 0.0)?;
    let mut square = Array2::<f32>::zeros((4, 4));
    square.slice_mut(s![1..3, 1..3]).fill(1.0);
    for filter in [Linear, Cubic, Lanczos, Area] {
        let half = Resize::new([2, 2]).filter(filter).run(device, &square)?;
        require_close(&half, &Array2::from_elem((2, 2), half[[0, 0]]), 1e-7)?;
    }
    Ok(())
}

fn antialiases_unless_told_not_to(device: &Device) -> Result<()> {
    let stripes = Array2::from_shape_fn((16, 128), |(_, x)| if x % 8 == 0 { 255_u8 } else { 0 });
    for (antialias, grey) in [(true, 32), (false, 0)] {
        let small = Resize::new([2, 16]).antialias(antialias).run(device, &stripes)?;
        require_close(
            &small.slice(s![.., 1..15]).to_owned(),
            &Array2::from_elem((2, 14), grey),
            0.0,
        )?;
    }
    Ok(())
}

fn random_cases(device: &Device) -> Result<()> {
    let mut random = seeded(1);
    for case in 0..180 {
        let rank = [2, 1, 2, 3][case % 4];
        let mut sides = || {
            (0..rank).map(|_| random.random_range(1..[300, 40, 12][rank - 1])).collect::<Vec<_>>()
        };
        let (input, output) = (sides(), sides());
        let mut picture = Picture::new(TYPES[case % 3], &input, random.random_range(1..=5));
        picture.channel_axis = random.random_range(0..=2 * rank).min(rank);
        check(
            device,
            &picture,
            Resize::new(output).filter(FILTERS[case % 5]).antialias(random.random_bool(0.7)),
        )?;
    }
    Ok(())
}

/// Rows that are aligned and rows that are not, in each kernel.
fn past_several_tiles(device: &Device) -> Result<()> {
    let shapes = [
        ([37, 700], [150, 1100]),
        ([37, 701], [70, 1103]),
        ([70, 1400], [23, 467]),
        ([71, 1401], [19, 333]),
        ([20, 1200], [33, 401]),
        ([50, 300], [13, 1301]),
        ([18, 1030], [9, 515]),
    ];
    for (case, (input, output)) in shapes.into_iter().enumerate() {
        for (index, dtype) in TYPES.into_iter().enumerate() {
            let channels = [1, 3, 1, 4][(case + index) % 4];
            let filter = if case == 6 { Area } else { FILTERS[1 + (case + index) % 3] };
            check(
                device,
                &Picture::new(dtype, &input, channels),
                Resize::new(output).filter(filter),
            )?;
        }
    }
    Ok(())
}

/// Nearest and unfiltered reductions. On long axes, an estimate of the first tap is often one short.
fn skipping_inputs(device: &Device) -> Result<()> {
    let shapes = [
        ([45, 900], [15, 300]),
        ([70, 1300], [19, 277]),
        ([3, 99_999], [2, 6_666]),
        ([50_001, 3], [2_381, 2]),
    ];
    for (case, (input, output)) in shapes.into_iter().enumerate() {
        for (index, filter) in [Nearest, Linear].into_iter().enumerate() {
            let picture = Picture::new(TYPES[(case + index) % 3], &input, [3, 2, 1, 1][case]);
            check(device, &picture, Resize::new(output).filter(filter).antialias(false))?;
        }
    }
    Ok(())
}

/// Several tiles share a block, in teams of every size.
fn narrow_slices(device: &Device) -> Result<()> {
    for (case, width) in
        [4, 13, 16, 36, 63, 64, 68, 128, 132, 255, 256, 260].into_iter().enumerate()
    {
        for (index, dtype) in TYPES.into_iter().enumerate() {
            let shape = [[23, width / 3], [90, width * 2 / 3], [75, width + 9]][(case + index) % 3];
            check(device, &Picture::new(dtype, &[67, width], 1), Resize::new(shape))?;
        }
    }
    Ok(())
}

/// Tables that several threads build, and bands that are cut across.
fn long_thin_images(device: &Device) -> Result<()> {
    for (case, (long, longer)) in [(14_001, 18_203), (20_000, 7_411)].into_iter().enumerate() {
        let resize = |shape: [usize; 2]| Resize::new(shape).filter(FILTERS[1 + case]);
        check(device, &Picture::new(TYPES[case], &[3, long], 1), resize([4, longer]))?;
        check(device, &Picture::new(TYPES[2 * case], &[long, 5], 1), resize([longer, 6]))?;
    }
    Ok(())
}

fn extreme_ratios(device: &Device) -> Result<()> {
    let shapes = [
        ([1, 1], [1, 1]),
        ([1, 1], [40, 600]),
        ([90, 700], [1, 1]),
        ([4, 70_000], [3, 5]),
        ([9000, 2], [3, 7]),
        ([2, 3], [1, 9001]),
        // Either side of the most taps that one pass takes, across and down.
        ([5, 252], [4, 4]),
        ([5, 260], [4, 4]),
        ([200, 5], [8, 4]),
        ([206, 5], [8, 4]),
    ];
    for (case, (input, output)) in shapes.into_iter().enumerate() {
        for filter in [Linear, FILTERS[case % 5]] {
            check(
                device,
                &Picture::new(TYPES[case % 3], &input, 1),
                Resize::new(output).filter(filter),
            )?;
        }
    }
    check(device, &Picture::new(DType::U8, &[9, 11], 300), Resize::new([4, 5]))?;
    check(device, &Picture::new(DType::U8, &[9, 11], 300), Resize::new([10, 12]))?;
    // A sum this long would drift in f32.
    let mean =
        Resize::new([1]).filter(Area).run(device, &ArrayD::from_elem(vec![1 << 20], 0.7_f32))?;
    require_close(&mean, &array![0.7], 1e-5)
}

fn weights_colour_by_alpha(device: &Device) -> Result<()> {
    let merge = Resize::new([1, 1]).alpha(true).axes(Axes::CHANNELS_LAST);
    let white = merge.run(device, &array![[[255_u8, 255, 255, 255], [0, 0, 0, 0]]])?;
    require_close(&white, &array![[[255, 255, 255, 128]]], 0.0)?;
    require_close(&merge.run(device, &array![[[9_u8, 0], [7, 0]]])?, &array![[[0, 0]]], 0.0)?;
    for case in 0..18 {
        let mut picture = Picture::new(TYPES[case % 3], &[23, 31], [4, 2][case % 2]);
        picture.channel_axis = case / 6;
        let (shape, filter) = [
            ([9, 14], Linear),
            ([30, 50], Linear),
            ([7, 9], Area),
            ([5, 40], Nearest),
            ([7, 8], Lanczos),
        ][case % 5];
        check(device, &picture, Resize::new(shape).filter(filter).alpha(true))?;
    }
    // Past several tiles, too strong for one pass, in a volume, and by whole factors.
    let cases: [(&[usize], &[usize], _); 5] = [
        (&[40, 400], &[13, 131], Cubic),
        (&[9, 150], &[20, 333], Linear),
        (&[200, 130], &[4, 3], Linear),
        (&[12, 9, 10], &[5, 7, 8], Linear),
        (&[12, 20], &[4, 5], Area),
    ];
    for (input, output, filter) in cases {
        for dtype in TYPES {
            let resize = Resize::new(output).filter(filter).alpha(true);
            check(device, &Picture::new(dtype, input, 4), resize)?;
        }
    }
    Ok(())
}

fn zero_weights_do_not_spread_nan(device: &Device) -> Result<()> {
    let image = with_holes(random(&[27, 36], 0));
    for filter in FILTERS {
        for shape in [[27, 36], [81, 36], [27, 108], [9, 12], [27, 12], [40, 17]] {
            let got = Resize::new(shape).filter(filter).run(device, &image)?;
            let tolerance = if shape == [27, 36] { 0.0 } else { 1e-5 };
            require_close(
                &got,
                &reference::resize(&to_f64(&image), &shape, filter, true),
                tolerance,
            )
            .with_context(|| format!("{filter} to {shape:?}"))?;
        }
    }
    Ok(())
}

fn batches_are_separate(device: &Device) -> Result<()> {
    let batch = random::<u8>(&[3, 13, 17, 2], 0);
    for shape in [[5, 7], [20, 31], [15, 101]] {
        let all = Resize::new(shape).axes(Axes::CHANNELS_LAST.batched()).run(device, &batch)?;
        for (got, image) in all.outer_iter().zip(batch.outer_iter()) {
            require_close(
                &got.to_owned(),
                &Resize::new(shape).axes(Axes::CHANNELS_LAST).run(device, image)?,
                0.0,
            )?;
        }
    }
    Ok(())
}

fn other_types_and_strides(device: &Device) -> Result<()> {
    let image = random::<i16>(&[20, 30], 0);
    let view = image.slice(s![..;-2, 1..]).reversed_axes();
    let got: ArrayD<f32> = Resize::new([11, 13]).run(device, view)?;
    require_close(
        &got,
        &Resize::new([11, 13]).run(device, &view.as_standard_layout().mapv(f32::from))?,
        0.0,
    )
}

fn equals_the_cpu(device: &Device) -> Result<()> {
    fn compare<T: Element>(device: &Device, image: ArrayD<T>) -> Result<()> {
        for filter in FILTERS {
            for shape in [[13, 21], [5, 7], [100, 92], [91, 129], [20, 90]] {
                let resize = Resize::new(shape).filter(filter).axes(Axes::CHANNELS_LAST);
                let on_device = resize.run(device, &DeviceArray::upload(device, &image)?)?;
                require_close(&on_device.download()?, &resize.run(&Device::cpu(), &image)?, 0.0)?;
            }
        }
        Ok(())
    }
    compare(device, random::<u8>(&[45, 63, 3], 0))?;
    compare(device, random::<u16>(&[45, 64, 4], 0))?;
    compare(device, random::<f32>(&[45, 64, 1], 0))
}

/// Each place that a row can end at in a group of four, round the ends of warps and tiles.
fn every_width_of_enlargement(device: &Device) -> Result<()> {
    for (case, width) in [120, 492, 988].into_iter().flat_map(|least| least..least + 9).enumerate()
    {
        for dtype in TYPES {
            let resize = Resize::new([9, width]).filter(FILTERS[1 + case % 2]);
            check(device, &Picture::new(dtype, &[5, width - case], 1), resize)?;
        }
    }
    Ok(())
}

/// Enlarging by the nearest pixel and shrinking back returns every value, however far in it lay.
fn more_than_2_to_the_32_samples(device: &Device) -> Result<()> {
    let image = random::<u8>(&[264, 256], 0);
    let huge = Resize::new([264 * 256, 256 * 256])
        .filter(Nearest)
        .run(device, &DeviceArray::upload(device, &image)?)?;
    let turned = oxel::geometry::WarpAffine::new([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]])
        .shape([256 * 256, 264 * 256])
        .run(device, &huge)?;
    drop(huge);
    let half = oxel::geometry::Downsample::new(2).run(device, &turned)?;
    let eighth = Resize::new([256 * 32, 264 * 32]).filter(Area).run(device, &half)?;
    let back = oxel::geometry::Downsample::new(32).run(device, &eighth)?;
    require_close(&back.download()?, &image.reversed_axes(), 0.0)
}

fn refuses_bad_input(device: &Device) -> Result<()> {
    let (grey, colour) = (Array2::<u8>::zeros((4, 5)), Array3::<u8>::zeros((4, 5, 3)));
    require_error(Resize::new([2]).run(device, &grey), &["`shape`", "[2]", "2 side"])?;
    require_error(Resize::new([2, 0]).run(device, &grey), &["`shape`", "[2, 0]", "from 1"])?;
    require_error(Resize::new([usize::MAX; 2]).run(device, &grey), &["`shape`"])?;
    require_error(
        Resize::new([MAX_SIDE; 3]).axes(Axes::GREY).run(device, &colour),
        &["`shape`", "small enough"],
    )?;
    require_error(
        Resize::new([2, 2]).run(device, grey.slice(s![..0, ..])),
        &["`image`", "not empty"],
    )?;
    require_error(Resize::new([2, 2]).run(device, &colour), &["`channel_axis`"])?;
    require_error(
        Resize::new([2, 2]).alpha(true).run(device, &grey),
        &["`alpha`", "`channel_axis`"],
    )?;
    let five_axes = colour.view().insert_axis(Axis(0)).insert_axis(Axis(0));
    require_error(
        Resize::new([1; 5]).axes(Axes::GREY).run(device, five_axes),
        &["`image`", "1 to 3"],
    )?;
    require_error(oxel::parse_name::<ResizeFilter>("filter", "box"), &["\"box\"", "area"])?;
    ensure!(Resize::new([2, 2]).run_into(device, &grey, &mut Array2::<u8>::zeros((2, 3))).is_err());
    Ok(())
}
