//! Bands against the original program's and against the definition.

use super::{band, reference, require_everywhere, require_overall};
use crate::support::{
    compare::{require_close, to_f64},
    golden, random,
};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Axis, s};
use oxel::{Axes, Device, DeviceArray, Element, Operation, array::Source, sfego::Sfego};

tests!(on Cpu, Gpu:
    match_the_golden_files,
    lone_pixels_have_their_known_values,
    images_match_across_tiles,
    images_match_at_every_kind_of_radius,
    ties_go_to_the_earliest_direction,
    neighbouring_levels_are_told_apart,
    floats_stay_accurate_on_an_offset,
    an_outlier_spoils_nothing_beyond_its_reach,
    volumes_match_across_tiles,
    volumes_match_at_large_radii,
    ratios_resize_on_both_sides,
);
tests!(on Cpu, RealGpu: long_thin_images_match_to_the_far_end, a_large_image_has_no_seams);
tests!(on RealGpu: large_arrays_equal_the_cpu, agree_with_a_crop_past_two_billion_samples);

fn match_the_golden_files(device: &Device) -> Result<()> {
    golden::check("sfego", &["sfego"], |case| {
        let sfego = Sfego::new(case.number("radius").context("a radius")? as usize)
            .ratio(case.number("ratio").unwrap_or(1.0))
            .axes(case.axes());
        Ok(sfego.run(device, &case.inputs[0])?)
    })
}

fn lone_pixels_have_their_known_values(device: &Device) -> Result<()> {
    for (rank, expected) in [(2, 0.2), (3, 0.077_423_5)] {
        let (mut image, centre) = (ArrayD::<u8>::zeros(vec![7; rank]), vec![3; rank]);
        image[&centre[..]] = 1;
        for got in [band(device, &image, 1)?, band(device, &image.mapv(f32::from), 1)?] {
            ensure!((got[&centre[..]] - expected).abs() < 1e-7, "{} in {rank}D", got[&centre[..]]);
        }
    }
    Ok(())
}

/// Compares with the definition by the largest error, or for a volume of floats overall.
fn require_definition<T: Element>(device: &Device, image: &ArrayD<T>, radius: usize) -> Result<()> {
    let (got, expected) = (band(device, image, radius)?, reference::band(&to_f64(image), radius));
    let rounds = image.ndim() == 3 && T::DTYPE != u8::DTYPE;
    (if rounds { require_overall } else { require_everywhere })(&got, &expected)
        .with_context(|| format!("{} {:?}, radius {radius}", T::DTYPE, image.shape()))
}

fn require_for_every_type(device: &Device, shape: &[usize], radius: usize) -> Result<()> {
    let seed = (shape.iter().sum::<usize>() + radius) as u64;
    require_definition(device, &random::<u8>(shape, seed), radius)?;
    require_definition(device, &random::<u16>(shape, seed), radius)?;
    require_definition(device, &(random::<f32>(shape, seed) - 0.5), radius)
}

fn images_match_across_tiles(device: &Device) -> Result<()> {
    for shape in [[1, 1], [1, 2], [2, 1], [1, 300], [70, 1], [8, 64], [16, 65], [17, 63], [67, 131]]
    {
        require_for_every_type(device, &shape, 2)?;
    }
    require_for_every_type(device, &[37, 53], 1)
}

/// A quarter of the ring passes a stretch of the byte vote at radius 9. Tables hold the rows of four
/// radii an entry, and the integral's ring turns at 8. From 12 up, one kernel after another outgrows
/// the shared memory of one card after another.
fn images_match_at_every_kind_of_radius(device: &Device) -> Result<()> {
    for radius in [3, 4, 5, 7, 8, 9, 13] {
        require_for_every_type(device, &[2 * radius + 5, 2 * radius + 9], radius)?;
    }
    require_for_every_type(device, &[7, 55], 36)?;
    require_for_every_type(device, &[9, 50], 50)?;
    require_for_every_type(device, &[3, 70], 64)?;
    // On a small card, these tiles take more than one launch.
    require_definition(device, &random::<f32>(&[1, 1600], 1), 28)
}

fn ties_go_to_the_earliest_direction(device: &Device) -> Result<()> {
    for (shape, radius) in
        [(&[21, 40][..], 1), (&[21, 40], 4), (&[30, 33], 12), (&[6, 7, 9], 1), (&[6, 7, 9], 2)]
    {
        for rarity in [2, 40] {
            let spots =
                random::<u8>(shape, rarity.into()).mapv(|value| u8::from(value % rarity == 0));
            require_definition(device, &spots, radius)?;
            require_definition(device, &spots.mapv(|spot| 255 - spot), radius)?;
            require_definition(device, &spots.mapv(|spot| -f32::from(spot)), radius)?;
            // Candidates that hold the same spots tie, whatever their values.
            let uneven = spots.mapv(f32::from) * random::<f32>(shape, 1);
            require_definition(device, &uneven, radius)?;
        }
    }
    Ok(())
}

/// The byte vote compares rounded differences, which must still part every level from the next.
fn neighbouring_levels_are_told_apart(device: &Device) -> Result<()> {
    let noise = random::<u8>(&[12, 512], 3);
    let ramp = ArrayD::from_shape_fn(noise.shape(), |at| {
        let level = ((at[1] / 2) as u8).saturating_add(noise[&at] % 2);
        if noise[&at] < 40 { level / (2 + noise[&at]) } else { level }
    });
    require_definition(device, &ramp, 2)
}

fn floats_stay_accurate_on_an_offset(device: &Device) -> Result<()> {
    require_definition(device, &(random::<f32>(&[9, 400], 1) + 30_000.0), 3)?;
    let ramp = ArrayD::from_shape_fn(vec![6, 900], |at| 0.37 * at[1] as f32 + 0.11 * at[0] as f32);
    require_definition(device, &ramp, 1)?;
    require_definition(device, &(random::<f32>(&[7, 9, 11], 1) + 1000.0), 3)
}

fn an_outlier_spoils_nothing_beyond_its_reach(device: &Device) -> Result<()> {
    for shape in [&[9, 40][..], &[5, 9, 40]] {
        let mut image = random::<f32>(shape, 1);
        let expected = reference::band(&to_f64(&image), 2);
        *image.first_mut().unwrap() = -9999.0;
        let (got, x) = (band(device, &image, 2)?, Axis(shape.len() - 1));
        let [got, expected] =
            [to_f64(&got), expected].map(|band| band.slice_axis(x, (5..).into()).to_owned());
        require_overall(&got.mapv(|value| value as f32), &expected)?;
    }
    Ok(())
}

fn volumes_match_across_tiles(device: &Device) -> Result<()> {
    for (shape, radius) in
        [([1, 1, 1], 1), ([1, 9, 12], 2), ([5, 7, 9], 3), ([9, 17, 67], 1), ([6, 66, 5], 2)]
    {
        require_for_every_type(device, &shape, radius)?;
    }
    require_definition(device, &random::<u8>(&[10, 11, 35], 0), 4)
}

/// The tile passes 64 KB at radius 7.
fn volumes_match_at_large_radii(device: &Device) -> Result<()> {
    for (shape, radius) in [([4, 3, 15], 6), ([9, 2, 8], 7), ([2, 12, 3], 10)] {
        require_for_every_type(device, &shape, radius)?;
    }
    // The brightest bytes fill the 16 bits that two of them are summed in.
    require_definition(device, &random::<u8>(&[9, 9, 9], 1).mapv(|value| value | 0xfe), 6)
}

fn ratios_resize_on_both_sides(device: &Device) -> Result<()> {
    let cases: [(&[usize], f64, Option<bool>); 8] = [
        (&[19, 23], 0.25, None),
        (&[19, 23], 0.7, None),
        (&[3, 4], 0.0625, None),
        (&[50, 61], 3.0, None),
        (&[50, 61], 3.0, Some(true)),
        (&[2, 90], 4.0, None),
        (&[14, 15, 19], 2.0, None),
        (&[14, 15, 19], 2.0, Some(false)),
    ];
    for (shape, ratio, antialias) in cases {
        let image = random::<f32>(shape, 5);
        let mut sfego = Sfego::new(2).ratio(ratio).axes(Axes::GREY);
        sfego.antialias = antialias;
        let sides: Vec<_> = shape.iter().map(|&n| ((n as f64 / ratio) as usize).max(1)).collect();
        let working =
            reference::resize(&to_f64(&image), &sides, antialias.unwrap_or(shape.len() == 3));
        // Enlarging repeats the edge exactly, which rounding to the input's type restores.
        let working = working.mapv(|value| f64::from(value as f32));
        let expected = reference::resize(&reference::band(&working, 2), shape, false);
        require_overall(&sfego.run(device, &image)?, &expected)
            .with_context(|| format!("{shape:?}, ratio {ratio}, antialias {antialias:?}"))?;
    }
    Ok(())
}

fn long_thin_images_match_to_the_far_end(device: &Device) -> Result<()> {
    require_definition(device, &random::<u16>(&[4, 70_000], 1), 1)?;
    require_definition(device, &random::<u8>(&[70_000, 4], 2), 1)
}

/// The CPU cuts an image this large into blocks of about 256 pixels a side.
fn a_large_image_has_no_seams(device: &Device) -> Result<()> {
    let image = random::<u8>(&[1400, 1500], 1);
    let whole = band(device, &image, 3)?;
    for [y, x] in [[200, 200], [1200, 1210]] {
        // With twice the radius to spare, a crop has the same band.
        let crop = band(
            device,
            &image.slice(s![y.., x..]).slice(s![..200, ..290]).to_owned().into_dyn(),
            3,
        )?;
        ensure!(crop.slice(s![6..194, 6..284]) == whole.slice(s![y + 6..y + 194, x + 6..x + 284]));
    }
    Ok(())
}

fn large_arrays_equal_the_cpu(device: &Device) -> Result<()> {
    fn require_equal<T: Element>(device: &Device, image: ArrayD<T>, radius: usize) -> Result<()> {
        let (got, expected) =
            (band(device, &image, radius)?, band(&Device::cpu(), &image, radius)?);
        require_everywhere(&got, &to_f64(&expected))
            .with_context(|| format!("{} {:?}, radius {radius}", T::DTYPE, image.shape()))
    }
    for (shape, radius) in [(&[300, 333][..], 31), (&[150, 200], 64), (&[30, 35, 70], 10)] {
        require_equal(device, random::<u8>(shape, 1), radius)?;
        require_equal(device, random::<u16>(shape, 2), radius)?;
        require_equal(device, random::<f32>(shape, 3), radius)?;
    }
    Ok(())
}

fn agree_with_a_crop_past_two_billion_samples(device: &Device) -> Result<()> {
    let gpu = device.gpu()?;
    if gpu.properties().memory < 60 << 30 {
        return Ok(());
    }
    for shape in [&[47_000, 47_000][..], &[1300, 1300, 1300]] {
        // Noise in the last 3 rows or slices. With twice the radius to spare, a crop has its band.
        let (mut image, mut band_there) =
            (ArrayD::<u8>::zeros(shape), DeviceArray::<f32>::new(&gpu, shape)?);
        let mut last = image.slice_axis_mut(Axis(0), (-3..).into());
        let noise = random::<u8>(last.shape(), 1);
        last.assign(&noise);
        let expected = band(device, &image.slice_axis(Axis(0), (-8..).into()).to_owned(), 2)?;
        Sfego::new(2).run_into(device, &image, &mut band_there)?;
        let mut tail = Source::from(&band_there).strided().clone();
        tail.address += (image.len() - expected.len()) * size_of::<f32>();
        tail.shape[0] = 8;
        // SAFETY: these are the last rows or slices of the band.
        require_close(&unsafe { Source::from_strided(tail) }.to_array::<f32>()?, &expected, 0.0)?;
    }
    Ok(())
}
