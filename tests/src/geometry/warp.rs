use super::{Picture, TYPES, reference, with_holes};
use crate::support::{
    compare::{require_close, require_error, to_f64},
    random, seeded,
};
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, Array3, ArrayD, Axis, array, s};
use oxel::{
    Axes, DType, Device, Operation,
    geometry::{Affine, Border, Matrices, Order, WarpAffine, WarpFilter, WarpFilter::*},
};
use rand::Rng;

tests!(
    on Cpu, Gpu: random_images, random_volumes, whole_pixel_moves_copy,
    long_axes_stay_exact, snaps_to_half_pixels, far_off_coordinates, borders,
    outside_is_exactly_the_fill, nan_spreads_only_by_used_taps, weights_colour_by_alpha,
    forward_and_xy_matrices, batches, refuses_bad_input,
);

pub const FILTERS: [WarpFilter; 5] = [Nearest, Linear, Cubic, Lanczos, Distance];
pub const BORDERS: [Border; 5] =
    [Border::Constant, Border::Edge, Border::Reflect, Border::Mirror, Border::Wrap];

/// Checks `warp`, whose one matrix says where to look, with a different fill for each channel.
pub fn check(device: &Device, picture: &Picture, warp: WarpAffine) -> Result<()> {
    let fill: Vec<_> = (1..=picture.channels)
        .map(|channel| picture.white() * (channel % 5 + 1) as f64 / 5.0)
        .collect();
    let warp = warp
        .inverse(true)
        .axes(picture.axes())
        .fill(fill.iter().map(|&fill| fill as f32).collect::<Vec<_>>());
    let (look, shape) =
        (warp.matrix.as_slice()[0].to_array(), warp.shape.as_ref().unwrap_or(&picture.sides));
    let (alpha, tolerance) = if warp.filter == Nearest { (false, 0.0) } else { (warp.alpha, 1e-4) };
    let weight =
        |channel| if alpha && channel + 1 < fill.len() { fill[fill.len() - 1] } else { 1.0 };
    let fill: Vec<_> = (0..fill.len()).map(|channel| fill[channel] * weight(channel)).collect();
    let filter = |image: &_| reference::warp(image, &look, shape, warp.filter, warp.border, &fill);
    let checked = picture
        .check(device, &warp, tolerance, |image| reference::with_alpha(alpha, image, filter));
    checked.with_context(|| format!("{picture:?} {warp:?}"))
}

fn random_cases(device: &Device, rank: usize, count: usize, longest: usize) -> Result<()> {
    let mut random = seeded(3);
    for case in 0..count {
        let mut sides = || (0..rank).map(|_| random.random_range(1..longest)).collect::<Vec<_>>();
        let (input, output) = (sides(), sides());
        let mut picture = Picture::new(TYPES[case % 3], &input, random.random_range(1..=6));
        picture.channel_axis = random.random_range(0..=2 * rank).min(rank);
        let reach = [1.0, 0.3, 1.5, 5.0][case % 4];
        let mut entry = |(row, column)| {
            if column == rank {
                random.random_range(0.0..1.0) * input[row] as f64
            } else {
                random.random_range(-reach..reach)
            }
        };
        let look = Array2::from_shape_fn((rank, rank + 1), |index: (usize, usize)| entry(index));
        let warp = WarpAffine::new(Affine::try_from(look.view())?).shape(output);
        check(
            device,
            &picture,
            warp.filter(FILTERS[case % 5]).border(BORDERS[random.random_range(0..5)]),
        )?;
    }
    Ok(())
}

fn random_images(device: &Device) -> Result<()> {
    random_cases(device, 2, 180, 36)
}

fn random_volumes(device: &Device) -> Result<()> {
    random_cases(device, 3, 45, 11)?;
    let look = [[0.9, 0.2, -0.1, 0.3], [-0.2, 0.9, 0.1, 1.7], [0.1, -0.3, 1.1, -0.6]];
    check(device, &Picture::new(DType::F32, &[18, 19, 70], 1), WarpAffine::new(look))
}

fn whole_pixel_moves_copy(device: &Device) -> Result<()> {
    for (filter, [height, width]) in
        FILTERS.into_iter().flat_map(|filter| [(filter, [37, 41]), (filter, [36, 64])])
    {
        let image = with_holes(random(&[height, width], 0));
        let warp = |matrix: Affine| WarpAffine::new(matrix).filter(filter);
        require_close(&warp(Affine::identity()).run(device, &image)?, &image, 0.0)?;
        let mut moved = Array2::zeros((height, width));
        moved.slice_mut(s![2.., 5..]).assign(&image.slice(s![..-2, ..-5]));
        require_close(&warp(Affine::shift([2.0, 5.0])).run(device, &image)?, &moved, 0.0)?;
        let turn =
            warp([[0.0, -1.0, width as f64 - 1.0], [1.0, 0.0, 0.0]].into()).shape([width, height]);
        require_close(&turn.run(device, &image)?, &image.slice(s![.., ..;-1]).t().to_owned(), 0.0)?;
        // A quarter turn's matrix has rounding errors, and a zero keeps its sign.
        let signed =
            Array2::from_shape_fn((5, 5), |(y, x)| if (y + x) % 2 == 0 { -0.0_f32 } else { 1.0 });
        let turned = warp(Affine::rotation(90.0).about_centre(&[5, 5])).run(device, &signed)?;
        ensure!(turned.iter().zip(&signed).all(|(a, b)| a.to_bits() == b.to_bits()), "{filter}");
    }
    Ok(())
}

fn long_axes_stay_exact(device: &Device) -> Result<()> {
    let wide = random::<f32>(&[4, 70_000], 0);
    let moved = WarpAffine::new(Affine::shift([0.0, 1.0])).run(device, &wide)?;
    require_close(&moved.slice(s![.., 1..]).to_owned(), &wide.slice(s![.., ..-1]).to_owned(), 0.0)?;
    let moved = WarpAffine::new(Affine::shift([1.0, 0.0])).run(device, wide.t())?;
    require_close(
        &moved.slice(s![1.., ..]).to_owned(),
        &wide.slice(s![.., ..-1]).t().to_owned(),
        0.0,
    )?;
    check(
        device,
        &Picture::new(DType::F32, &[2, 70_000], 1),
        WarpAffine::new([[1.0, 1e-5, 0.1], [0.0, 0.999_91, 0.3]]),
    )
}

fn snaps_to_half_pixels(device: &Device) -> Result<()> {
    let look = |by: f64, filter| {
        WarpAffine::new(Affine::shift([0.0, by])).inverse(true).filter(filter).shape([1, 1])
    };
    let image = array![[f32::NAN, 5.0, f32::NAN]];
    for (by, expected) in
        [(1.0 - 9e-7, 5.0), (1.0 + 9e-7, 5.0), (1.0 - 2e-6, f32::NAN), (1.0 + 2e-6, f32::NAN)]
    {
        require_close(&look(by, Cubic).run(device, &image)?, &array![[expected]], 0.0)?;
    }
    for (by, expected) in [(0.5, 1), (0.5 - 9e-7, 1), (0.5 - 2e-6, 0)] {
        for filter in [Nearest, Linear] {
            require_close(
                &look(by, filter).run(device, &array![[0_u8, 1]])?,
                &array![[expected]],
                0.0,
            )?;
        }
    }
    Ok(())
}

fn far_off_coordinates(device: &Device) -> Result<()> {
    let picture = Picture::new(DType::F32, &[5, 7], 1);
    for border in BORDERS {
        for far in [2.0_f64.powi(29), 2.0_f64.powi(31), -(2.0_f64.powi(32)), 1e14] {
            for look in [
                [[1.0, 0.0, far + 0.25], [0.0, 1.0, -far]],
                [[far + 0.5, 0.0, 1.0], [0.25, -far, 2.0]],
            ] {
                check(device, &picture, WarpAffine::new(look).border(border))?;
            }
        }
        let beyond = WarpAffine::new([[f64::MAX, -f64::MAX, 0.0], [1e300, 0.0, -f64::MAX]])
            .inverse(true)
            .filter(Lanczos);
        let ones = beyond.border(border).fill([1.0]).run(device, &Array2::<f32>::ones((5, 7)))?;
        require_close(&ones, &Array2::<f32>::ones((5, 7)), 1e-6)?;
    }
    // Each step is within a period, but together they pass 2^32.
    let look = WarpAffine::new([[0.0, 0.0, 0.0], [0.0, 99_990.5, 3.0]])
        .border(Border::Wrap)
        .shape([1, 50_000]);
    check(device, &Picture::new(DType::F32, &[1, 100_000], 1), look)
}

fn borders(device: &Device) -> Result<()> {
    for (border, left) in
        BORDERS.into_iter().zip([[9, 9, 9], [1, 1, 1], [3, 2, 1], [4, 3, 2], [2, 3, 4]])
    {
        let warp =
            WarpAffine::new(Affine::shift([0.0, 3.0])).shape([1, 3]).border(border).fill([9.0]);
        require_close(&warp.run(device, &array![[1_u8, 2, 3, 4]])?, &ndarray::arr2(&[left]), 0.0)?;
    }
    let blended =
        WarpAffine::new(Affine::shift([0.0, 0.5])).fill([100.0]).run(device, &array![[0_u8, 0]])?;
    require_close(&blended, &array![[50, 0]], 0.0)
}

fn outside_is_exactly_the_fill(device: &Device) -> Result<()> {
    for filter in FILTERS {
        let warp =
            WarpAffine::new(Affine::rotation(10.0)).shape([40, 70]).filter(filter).fill([0.3]);
        let warped = warp.run(device, &Array2::<f32>::zeros((5, 5)))?;
        ensure!(warped.slice(s![.., 12..]).iter().all(|&value| value == 0.3), "{filter}");
        let warped =
            warp.axes(Axes::CHANNELS_LAST).run(device, &Array3::<f32>::zeros((5, 5, 3)))?;
        ensure!(warped.slice(s![.., 12.., ..]).iter().all(|&value| value == 0.3), "{filter}");
    }
    Ok(())
}

fn nan_spreads_only_by_used_taps(device: &Device) -> Result<()> {
    let look = Affine::from([[1.0, 0.0, -1.0], [0.5, 0.75, -2.0]]);
    for (filter, channels) in FILTERS.into_iter().flat_map(|filter| [(filter, 1), (filter, 3)]) {
        let image = with_holes(random(&[30, 33, channels], 0));
        let warp = WarpAffine::new(look)
            .inverse(true)
            .filter(filter)
            .fill([f32::NAN])
            .axes(Axes::CHANNELS_LAST);
        let expected = reference::warp(
            &to_f64(&image),
            &look.to_array(),
            &[30, 33],
            filter,
            Border::Constant,
            &vec![f64::NAN; channels],
        );
        require_close(&warp.run(device, &image)?, &expected, 1e-4).context(filter)?;
    }
    Ok(())
}

fn weights_colour_by_alpha(device: &Device) -> Result<()> {
    for case in 0..9 {
        let mut picture = Picture::new(TYPES[case % 3], &[23, 31], [4, 2][case % 2]);
        picture.channel_axis = 2 * (case / 2 % 2);
        let warp =
            WarpAffine::new(Affine::rotation(20.0)).filter([Linear, Distance, Nearest][case / 3]);
        check(device, &picture, warp.alpha(true))?;
    }
    // A transparent fill shows no colour, in tiles that meet the image and in those that do not.
    let away = WarpAffine::new(Affine::shift([0.5, 0.5]))
        .shape([3, 200])
        .alpha(true)
        .axes(Axes::CHANNELS_LAST);
    for filter in [Linear, Cubic, Lanczos, Distance] {
        let away = away.clone().filter(filter).fill([9.0, 9.0, 9.0, 0.0]);
        let bytes = away.run(device, &Array3::<u8>::ones((2, 2, 4)))?;
        let floats = away.run(device, &Array3::<f32>::ones((2, 2, 4)))?;
        let clear = Array3::<u8>::zeros((3, 190, 4));
        require_close(&bytes.slice(s![.., 10.., ..]).to_owned(), &clear, 0.0)?;
        require_close(&floats.slice(s![.., 10.., ..]).to_owned(), &clear, 0.0)?;
    }
    Ok(())
}

fn forward_and_xy_matrices(device: &Device) -> Result<()> {
    let image = random::<f32>(&[20, 30], 0);
    let expected =
        WarpAffine::new([[0.5, -0.25, 1.0], [0.0, 2.0, -6.0]]).inverse(true).run(device, &image)?;
    require_close(
        &WarpAffine::new([[2.0, 0.25, -0.5], [0.0, 0.5, 3.0]]).run(device, &image)?,
        &expected,
        0.0,
    )?;
    let square = array![[0.5, 0.0, 3.0], [0.25, 2.0, -0.5], [1e-10, 0.0, 1.0]];
    require_close(
        &WarpAffine::new(Affine::try_from(square.view())?).order(Order::Xy).run(device, &image)?,
        &expected,
        0.0,
    )?;
    let volume = random::<u8>(&[5, 6, 7], 0);
    let along_x =
        WarpAffine::new([[1.0, 0.0, 0.0, 2.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]])
            .order(Order::Xy);
    require_close(
        &along_x.run(device, &volume)?.slice(s![.., .., 2..]).to_owned(),
        &volume.slice(s![.., .., ..5]).to_owned(),
        0.0,
    )
}

fn batches(device: &Device) -> Result<()> {
    let maps: Vec<_> = [10.0, 50.0, -100.0]
        .map(|degrees| Affine::rotation(degrees).about_centre(&[21, 35]))
        .into();
    for (filter, channel_axis, shape) in [
        (Linear, -1, [3, 21, 35, 3]),
        (Cubic, -3, [3, 2, 21, 35]),
        (Nearest, -3, [3, 2, 21, 35]),
        (Linear, -2, [3, 21, 2, 35]),
    ] {
        let (images, axes) = (random::<u8>(&shape, 0), Axes::channels_at(channel_axis));
        let warp =
            |matrix: Matrices| WarpAffine::new(matrix).filter(filter).shape([18, 40]).axes(axes);
        let image = |index| images.index_axis(Axis(0), index);
        let stacked = |pairs: [(usize, usize); 3]| -> Result<ArrayD<u8>> {
            let each = pairs
                .into_iter()
                .map(|(index, map)| warp(maps[map].into()).run(device, image(index)));
            let each = each.collect::<Result<Vec<_>, _>>()?;
            Ok(ndarray::stack(Axis(0), &each.iter().map(|one| one.view()).collect::<Vec<_>>())?)
        };
        require_close(
            &warp(maps.clone().into()).run(device, image(1))?,
            &stacked([(1, 0), (1, 1), (1, 2)])?,
            0.0,
        )?;
        let one_each = warp(maps.clone().into()).axes(axes.batched()).run(device, &images)?;
        require_close(&one_each, &stacked([(0, 0), (1, 1), (2, 2)])?, 0.0)?;
        let one_for_all = warp(maps[1].into()).axes(axes.batched()).run(device, &images)?;
        require_close(&one_for_all, &stacked([(0, 1), (1, 1), (2, 1)])?, 0.0)?;
    }
    Ok(())
}

fn refuses_bad_input(device: &Device) -> Result<()> {
    let (image, same) = (Array2::<u8>::zeros((4, 5)), || WarpAffine::new(Affine::identity()));
    let flat = WarpAffine::new([[1.0, 2.0, 0.0], [2.0, 4.0 + 1e-12, 0.0]]);
    require_error(flat.run(device, &image), &["`matrix`", "singular", "`inverse`"])?;
    flat.inverse(true).run(device, &image)?;
    require_error(
        WarpAffine::new(Affine::shift([f64::NAN, 0.0])).run(device, &image),
        &["`matrix`", "NaN", "finite"],
    )?;
    require_error(WarpAffine::new([[1.0; 4]; 3]).run(device, &image), &["`matrix`", "2 spatial"])?;
    require_error(same().run(device, image.row(0)), &["`image`", "2 to 3"])?;
    require_error(same().shape([3]).run(device, &image), &["`shape`", "[3]"])?;
    for fill in [256.0, -1.0, f32::NAN] {
        require_error(same().fill([fill]).run(device, &image), &["`fill`", "0 to 255"])?;
    }
    require_error(same().fill([1.0, 2.0]).run(device, &image), &["`fill`", "1 channel"])?;
    require_error(WarpAffine::new(Vec::new()).run(device, &image), &["`matrix`", "at least 1"])?;
    let pair = WarpAffine::new(vec![Affine::identity(); 2]).axes(Axes::GREY.batched());
    require_error(
        pair.run(device, &Array3::<u8>::zeros((3, 4, 5))),
        &["`matrix`", "stack of 2", "3 images"],
    )
}
