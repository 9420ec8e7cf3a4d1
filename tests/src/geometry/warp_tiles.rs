//! Warps that span several tiles, in each kernel.

use super::{
    Picture, TYPES,
    warp::{BORDERS, FILTERS, check},
};
use crate::support::{compare::require_close, seeded};
use anyhow::{Context, Result};
use ndarray::Array2;
use oxel::{
    DType, Device, Operation,
    geometry::{Affine, WarpAffine, WarpFilter::*},
};
use rand::Rng;

tests!(on Cpu, Gpu: past_several_tiles, any_channels, with_alpha, thin_shapes, strong_reductions, volumes, volumes_past_several_tiles, ragged_volumes_in_a_fill, slices_that_stay_in_place, short_filters);
tests!(on Cpu: every_short_cut);
tests!(on Gpu: stacks_of_any_matrices_equal_the_cpu, large_outputs_equal_the_cpu);

fn turn(degrees: f64, step: f64, picture: &Picture) -> WarpAffine {
    WarpAffine::new(
        Affine::rotation(degrees).then(Affine::scaling([step; 2])).about_centre(&picture.sides),
    )
}

/// Either side of the most that are staged, and of those from which threads share a pixel.
fn any_channels(device: &Device) -> Result<()> {
    for (case, channels) in [2, 5, 7, 8, 16, 17, 32, 33, 64, 65].into_iter().enumerate() {
        for (index, filter) in [FILTERS[case % 3], Distance].into_iter().enumerate() {
            let picture = Picture::new(TYPES[[0, 1, 2, 1, 0][case / 2]], &[21, 40], channels);
            let warp = turn(25.0, 0.8, &picture).filter(filter);
            check(device, &picture, warp.border(BORDERS[(case + index) % 5]))?;
        }
    }
    Ok(())
}

/// The CPU has a loop of its own for most of these. The last tile of a row is narrow.
fn every_short_cut(device: &Device) -> Result<()> {
    let choices = ndarray::indices((TYPES.len(), 4, FILTERS.len(), 2));
    for (case, (dtype, more, filter, alpha)) in choices.into_iter().enumerate() {
        let mut picture = Picture::new(TYPES[dtype], &[12, 71], 1 + more);
        picture.is_solid = alpha > 0 && matches!(FILTERS[filter], Cubic | Lanczos);
        let warp = turn(7.0, 1.1, &picture).filter(FILTERS[filter]).border(BORDERS[case / 3 % 5]);
        check(device, &picture, warp.alpha(alpha * more > 0))?;
    }
    Ok(())
}

fn with_alpha(device: &Device) -> Result<()> {
    for case in 0..18 {
        let mut picture = Picture::new(TYPES[case % 3], &[40, 70 + case % 2], [4, 3][case / 9]);
        picture.is_solid = case % 9 >= 3;
        let warp = turn(40.0 * case as f64, 0.9, &picture).filter(FILTERS[1 + case / 3 % 3]);
        check(device, &picture, warp.alpha(true))?;
    }
    Ok(())
}

/// Tiles are reshaped to suit the output.
fn thin_shapes(device: &Device) -> Result<()> {
    for (case, sides) in
        [[900, 1], [700, 7], [300, 16], [1, 1500], [5, 700]].into_iter().enumerate()
    {
        for (index, degrees) in [0.3, 20.0].into_iter().enumerate() {
            let picture = Picture::new(TYPES[(case + index) % 3], &sides, 1 + (case + index) % 3);
            check(device, &picture, turn(degrees, 1.0, &picture).border(BORDERS[case]))?;
        }
    }
    Ok(())
}

/// Either side of the steps from which windows are split, and then not copied at all.
fn strong_reductions(device: &Device) -> Result<()> {
    for (case, step) in [1.9, 2.6, 3.9, 4.1, 7.0].into_iter().enumerate() {
        for (index, filter) in [Linear, FILTERS[case]].into_iter().enumerate() {
            let picture = Picture::new(TYPES[index * case % 3], &[300, 320], 1);
            let look = Affine::rotation(10.0).then(Affine::scaling([step; 2]));
            check(device, &picture, WarpAffine::new(look).filter(filter).shape([66, 70]))?;
        }
    }
    Ok(())
}

fn volumes(device: &Device) -> Result<()> {
    let look = [[0.9, 0.2, -0.1, 0.3], [-0.2, 0.9, 0.1, 1.7], [0.1, -0.3, 1.1, -0.6]];
    for case in 0..6 {
        let sides = [[10, 17, 32], [2, 35, 21], [40, 5, 6]][case / 2];
        let picture = Picture::new(TYPES[case % 3], &sides, 1 + case % 2);
        let warp = WarpAffine::new(look).filter([Linear, Cubic][case / 3]).alpha(case == 1);
        check(device, &picture, warp.border(BORDERS[case % 5]))?;
    }
    Ok(())
}

/// Steps at which a tile's window is copied whole, in parts and not at all.
fn volumes_past_several_tiles(device: &Device) -> Result<()> {
    let tilt = [[0.8, -0.3, 0.5], [0.5, 0.8, -0.3], [-0.3, 0.5, 0.8]];
    for case in 0..12 {
        let (channels, filter) = [(1, Linear), (1, Nearest), (3, Linear), (1, Linear)][case / 3];
        let picture = Picture::new(TYPES[case % 3], &[25, 37, 41], channels);
        let step = [1.01, 0.71, 1.43, 3.07][case % 4];
        let look = Affine::from(tilt.map(|[z, y, x]| [z * step, y * step, x * step, 0.013]));
        let warp = WarpAffine::new(look.about_centre(&picture.sides)).inverse(true).filter(filter);
        check(device, &picture, warp.shape([19, 35, 36]).border(BORDERS[case % 5]))?;
    }
    Ok(())
}

/// Rows begin and end inside the chunks that are copied, and the output sees past both ends.
fn ragged_volumes_in_a_fill(device: &Device) -> Result<()> {
    let look = [[0.96, -0.2, 0.11, 0.3], [0.2, 0.93, -0.17, -0.2], [-0.1, 0.19, 0.97, -5.3]];
    for (case, width) in [3, 5, 15, 17, 18, 33, 47, 70, 71].into_iter().enumerate() {
        for dtype in [TYPES[0], TYPES[1 + case % 2]] {
            let warp = WarpAffine::new(look).inverse(true).filter([Linear, Cubic][case % 2]);
            let warp = warp.shape([12, 20, width + 11]).fill([9.0]);
            check(device, &Picture::new(dtype, &[10, 18, width], 1), warp)?;
        }
    }
    Ok(())
}

fn slices_that_stay_in_place(device: &Device) -> Result<()> {
    let turn = [[1.0, 0.0, 0.0, 0.0], [0.0, 0.9, 0.4, -3.3], [0.0, -0.4, 0.9, 5.1]];
    for case in 0..10 {
        let mut picture = Picture::new(TYPES[case % 3], &[2, 50, 77], 2);
        picture.channel_axis = [0, 3][case % 2];
        let warp = WarpAffine::new(turn).filter(FILTERS[case / 2]);
        check(device, &picture, warp.shape([2 + case / 9, 64, 66]))?;
    }
    Ok(())
}

/// The nearest and distance filters in grey, round a constant border, on rows that are not aligned.
fn short_filters(device: &Device) -> Result<()> {
    for case in 0..6 {
        let picture = Picture::new(TYPES[case % 3], &[70, 131], 1);
        let warp = turn(33.0, 0.8, &picture).filter([Nearest, Distance][case / 3]);
        check(device, &picture, warp.fill([1.0]))?;
    }
    let look = [[0.9, 0.2, -0.1, -2.3], [-0.2, 0.9, 0.1, 1.7], [0.1, -0.3, 1.1, -9.6]];
    let picture = Picture::new(DType::U8, &[19, 21, 75], 1);
    check(device, &picture, WarpAffine::new(look).fill([7.0]))
}

/// Every alignment of the rows, with tiles inside, outside and across the edge.
fn past_several_tiles(device: &Device) -> Result<()> {
    for case in 0..18 {
        let picture = Picture::new(TYPES[case % 3], &[90, 128 + case], [1, 3, 4][case / 3 % 3]);
        let look = Affine::rotation(37.0 * case as f64)
            .then(Affine::scaling([[1.0, 0.6, 2.2][case / 2 % 3]; 2]));
        let warp = WarpAffine::new(look.about_centre(&picture.sides)).shape([70, 135]);
        check(
            device,
            &picture,
            warp.filter(FILTERS[1 + case % 4 % 3]).border(BORDERS[(case % 8).saturating_sub(3)]),
        )?;
    }
    Ok(())
}

/// Enough blocks for the largest tiles, with windows of many sizes.
fn stacks_of_any_matrices_equal_the_cpu(device: &Device) -> Result<()> {
    let (mut random, count) = (seeded(4), 2 * device.gpu()?.properties().multiprocessors + 8);
    for case in 0..16 {
        let rank = if case < 12 { 2 } else { 3 };
        let (picture, shape, filter) = match rank {
            2 => (
                Picture::new(TYPES[case % 3], &[150, 160 + case % 2], [1, 3, 1, 4][case / 3]),
                vec![70, 75],
                FILTERS[1 + case / 3 % 3],
            ),
            _ => (
                Picture::new(TYPES[1 + case / 2 % 2], &[40, 29 + case, 44 + case % 2], 1),
                vec![18, 17, 19],
                Linear,
            ),
        };
        let mut look = |index: usize| {
            let reach =
                [0.5, 0.9, if rank == 2 { 1.4 } else { 0.7 }][index % (1 + case % 4).min(3)];
            // Zeros make faces that lie along an axis, and singular matrices.
            let look =
                Array2::from_shape_fn((rank, rank + 1), |(row, column)| match column == rank {
                    true => random.random_range(0.0..picture.sides[row] as f64),
                    false => {
                        random.random_range(-reach..reach) * f64::from(random.random_bool(0.8))
                    }
                });
            Affine::try_from(look.view())
        };
        let looks = (0..count).map(&mut look).collect::<Result<Vec<_>, _>>()?;

        let warp = WarpAffine::new(looks)
            .inverse(true)
            .shape(shape)
            .filter(filter)
            .border(BORDERS[(case % 7).saturating_sub(2)]);
        equals_the_cpu(device, &picture, warp.fill([1.0]))?;
    }
    Ok(())
}

/// From a million samples on, the copy in shared memory is padded to suit the matrix.
fn large_outputs_equal_the_cpu(device: &Device) -> Result<()> {
    let turn = WarpAffine::new(Affine::rotation(30.0).about_centre(&[600, 601]));
    equals_the_cpu(device, &Picture::new(DType::U8, &[600, 601], 3), turn)?;
    let tilt = Affine::from([[0.9, -0.2, 0.3, 0.0], [0.3, 0.9, -0.2, 0.0], [-0.2, 0.3, 0.9, 0.0]]);
    equals_the_cpu(
        device,
        &Picture::new(DType::F32, &[102; 3], 1),
        WarpAffine::new(tilt.about_centre(&[102; 3])),
    )
}

fn equals_the_cpu(device: &Device, picture: &Picture, warp: WarpAffine) -> Result<()> {
    let (warp, image) = (warp.axes(picture.axes()), picture.samples());
    let tolerance = if picture.dtype == DType::F32 { 1e-5 } else { 1.0 };
    require_close(&warp.run(device, &image)?, &warp.run(&Device::cpu(), &image)?, tolerance)
        .with_context(|| format!("{picture:?} {} {}", warp.filter, warp.border))
}
