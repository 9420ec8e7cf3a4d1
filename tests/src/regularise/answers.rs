//! Results against other libraries, the references and known answers.

use super::case::{Case, METHODS, Method, TV_METHODS, configure, in_turn, noise};
use crate::support::{compare::require_close, golden, random};
use anyhow::{Context, Result};
use ndarray::{ArrayD, Axis, Slice};
use oxel::{
    Axes, Device, DeviceArray, Operation,
    array::Source,
    regularise::{AnyRegulariser, Penalty},
};

tests!(on Cpu, Gpu: match_golden_files, match_references_on_images, match_references_on_volumes);
tests!(on Cpu, Gpu: match_references_with_each_option, solve_channels_and_frames_apart, take_flat_volumes_as_images);
tests!(on Cpu, Gpu: match_references_with_each_penalty, match_references_with_strong_second_differences);
tests!(on Cpu, Gpu: let_nothing_cross_the_border, reach_the_far_end_of_long_images);
tests!(on Gpu: agree_with_the_cpu_on_many_tiles);
tests!(on Cpu: agree_with_crops_across_slabs, agree_with_crops_across_tiles);
tests!(on Cpu, RealGpu: converge_to_the_minimiser);
tests!(on RealGpu: agree_with_a_crop_past_two_billion_samples);

const TOLERANCE: f64 = 1e-5;

fn match_golden_files(device: &Device) -> Result<()> {
    golden::check("regularisers", &METHODS.map(Method::name), |case| {
        let weight = case.number("weight").context("a weight")? as f32;
        let mut method = AnyRegulariser::named(&case.op)?.weight(weight).axes(case.axes());
        method.reference = case.inputs.get(1).map(Source::from);
        configure(&mut method, &case.params);
        Ok(method.run(device, &case.inputs[0])?)
    })
}

fn converge_to_the_minimiser(device: &Device) -> Result<()> {
    for method in [Method::Fgp, Method::Pd, Method::Sb] {
        golden::check("regularisers", &["tv_minimiser"], |case| {
            let weight = case.number("weight").context("a weight")? as f32;
            let image = Source::from(&case.inputs[0]).to_array()?;
            Ok(Case { weight, ..Case::new(method, 3000) }.run(device, &image)?.into())
        })?;
    }
    Ok(())
}

fn require_reference(device: &Device, case: &Case, image: &ArrayD<f32>) -> Result<()> {
    require_close(&case.run(device, image)?, &case.expected(image), TOLERANCE).with_context(|| {
        format!("{:?}, {} iterations on {:?}", case.method, case.iterations, image.shape())
    })
}

fn require_references(
    device: &Device,
    shapes: &[&[usize]],
    iterations: impl Fn(u32) -> u32,
) -> Result<()> {
    for (seed, shape) in (0..).zip(shapes) {
        for method in in_turn(device, seed as usize) {
            require_reference(
                device,
                &Case::new(method, iterations(seed)),
                &noise(shape, seed.into()),
            )?;
        }
    }
    Ok(())
}

fn match_references_on_images(device: &Device) -> Result<()> {
    let shapes: [&[usize]; _] = [
        &[1, 1],
        &[1, 9],
        &[9, 1],
        &[2, 2],
        &[3, 5],
        &[37, 53],
        &[64, 64],
        &[65, 65],
        &[5, 128],
        &[4, 129],
        &[2, 241],
        &[7, 1500],
        &[600, 8],
        &[130, 116],
    ];
    require_references(device, &shapes, |seed| 14 - seed % 8)
}

fn match_references_on_volumes(device: &Device) -> Result<()> {
    let shapes: [&[usize]; _] = [
        &[2, 2, 2],
        &[5, 7, 9],
        &[3, 24, 64],
        &[4, 25, 65],
        &[3, 33, 5],
        &[2, 70, 121],
        &[6, 3, 200],
        &[140, 5, 8],
    ];
    require_references(device, &shapes, |seed| 9 - seed % 4)
}

fn match_references_with_each_option(device: &Device) -> Result<()> {
    for shape in [&[40, 50][..], &[6, 150], &[7, 26, 68]] {
        let image = noise(shape, 1);
        for method in [Method::Rof, Method::Fgp, Method::Pd, Method::Sb, Method::Dtv] {
            for (isotropic, nonnegative, has_map) in [
                (true, true, false),
                (false, false, false),
                (true, false, true),
                (false, true, true),
            ] {
                let case = Case { isotropic, nonnegative, ..Case::new(method, 7) };
                // A fifth of the map is zero.
                let map = (has_map && TV_METHODS.contains(&method)).then(|| {
                    random::<f32>(shape, 2).mapv(|share| (share - 0.2).max(0.0) * case.weight)
                });
                require_reference(device, &Case { map, ..case }, &image).with_context(|| {
                    format!("isotropic {isotropic}, nonnegative {nonnegative}, map {has_map}")
                })?;
            }
        }
    }
    Ok(())
}

fn match_references_with_each_penalty(device: &Device) -> Result<()> {
    use Penalty::*;
    for image in [noise(&[1, 9], 1), noise(&[13, 21], 2), noise(&[2, 5, 9], 3)] {
        for penalty in [PeronaMalik, Tukey, Threshold, TruncatedHuber, Linear] {
            let case = Case { penalty, weight: 2.0, ..Case::new(Method::Nonlinear, 9) };
            require_reference(device, &case, &image).context(penalty)?;
        }
    }
    Ok(())
}

/// These arrays are too small for a second difference to come within rounding of zero.
fn match_references_with_strong_second_differences(device: &Device) -> Result<()> {
    for image in [noise(&[1, 9], 1), noise(&[2, 2], 2), noise(&[9, 14], 3), noise(&[3, 5, 6], 4)] {
        require_reference(
            device,
            &Case { weight: 0.1, llt_share: 2.0, ..Case::new(Method::Llt, 7) },
            &image,
        )?;
    }
    Ok(())
}

fn solve_channels_and_frames_apart(device: &Device) -> Result<()> {
    for shape in [&[2, 9, 3, 140][..], &[2, 4, 3, 5, 8]] {
        let image = noise(shape, 3);
        for method in METHODS {
            let alone = Case::new(method, 8);
            let map = TV_METHODS.contains(&method).then(|| random::<f32>(shape, 4) * alone.weight);
            let together =
                Case { axes: Axes::channels_at(2).batched(), map: map.clone(), ..alone.clone() }
                    .run(device, &image)?;
            for (frame, channel) in [(0, 0), (0, 2), (1, 1), (1, 2)] {
                let part = |array: &ArrayD<f32>| {
                    array.index_axis(Axis(2), channel).index_axis(Axis(0), frame).to_owned()
                };
                let expected = Case { map: map.as_ref().map(part), ..alone.clone() }
                    .run(device, &part(&image))?;
                require_close(&part(&together), &expected, 0.0)
                    .with_context(|| format!("{method:?}"))?;
            }
        }
    }
    Ok(())
}

fn take_flat_volumes_as_images(device: &Device) -> Result<()> {
    for (method, axis) in
        METHODS.into_iter().flat_map(|method| [0, 1, 2].map(|axis| (method, axis)))
    {
        for image in [noise(&[6, 11], 5), noise(&[1, 11], 6)] {
            let case = Case::new(method, 5);
            let volume = case.run(device, &image.clone().insert_axis(Axis(axis)))?;
            require_close(&volume.remove_axis(Axis(axis)), &case.expected(&image), TOLERANCE)?;
        }
    }
    Ok(())
}

/// Each half moves by the weight times the area of the cut over its own volume.
fn let_nothing_cross_the_border(device: &Device) -> Result<()> {
    for shape in [&[8, 8][..], &[8, 4, 4]] {
        let halves = |low: f32, high: f32| {
            ArrayD::from_shape_fn(shape, |at| if at[0] < 4 { low } else { high })
        };
        for method in [Method::Fgp, Method::Pd, Method::Sb] {
            let case = Case { weight: 0.4, ..Case::new(method, 300) };
            require_close(&case.run(device, &halves(0.0, 1.0))?, &halves(0.1, 0.9), 1e-3)?;
        }
    }
    Ok(())
}

fn reach_the_far_end_of_long_images(device: &Device) -> Result<()> {
    for shape in [[70_000, 2], [2, 70_000]] {
        require_reference(device, &Case::new(Method::Pd, 2), &noise(&shape, 7))?;
    }
    Ok(())
}

/// On the emulator's few multiprocessors these shapes march in strips, and in slabs.
fn agree_with_the_cpu_on_many_tiles(device: &Device) -> Result<()> {
    let runs = [(&[420, 352][..], 13), (&[97, 35, 69], 7), (&[66, 34, 68], 4)];
    for (turn, (shape, iterations)) in runs.into_iter().enumerate() {
        let image = noise(shape, 8);
        for method in in_turn(device, turn) {
            let case = Case::new(method, iterations);
            require_close(
                &case.run(device, &image)?,
                &case.run(&Device::cpu(), &image)?,
                TOLERANCE,
            )
            .with_context(|| format!("{method:?} on {shape:?}"))?;
        }
    }
    Ok(())
}

/// A volume this wide goes in slabs, and its crop does not.
fn agree_with_crops_across_slabs(device: &Device) -> Result<()> {
    let (image, case) =
        (noise(&[64, 512, 512], 9), Case { max_fused: 1, ..Case::new(Method::Rof, 3) });
    let corner = |array: &ArrayD<f32>, side: usize| {
        array
            .slice_each_axis(|axis| {
                if axis.axis == Axis(0) { Slice::from(..) } else { Slice::from(..side) }
            })
            .to_owned()
    };
    require_close(
        &corner(&case.run(device, &image)?, 10),
        &corner(&case.run(device, &corner(&image, 13))?, 10),
        0.0,
    )
}

/// The CPU cuts each of these along the axis given with it, and does not cut a strip across that.
/// Of the images, the first marches and the second goes in patches, as the strips of both do.
fn agree_with_crops_across_tiles(device: &Device) -> Result<()> {
    let seams: [(&[usize], _, _); _] = [
        (&[4, 190, 100], 1, 95),
        (&[4, 30, 300], 2, 150),
        (&[30, 1200], 1, 600),
        (&[200, 127], 0, 40),
    ];
    for (shape, axis, middle) in seams {
        let image = noise(shape, 11);
        let strip = |array: &ArrayD<f32>, middle: usize, half: usize| {
            array.slice_axis(Axis(axis), Slice::from(middle - half..middle + half)).to_owned()
        };
        for case in METHODS.map(|method| Case::new(method, 9)) {
            let (whole, cropped) =
                (case.run(device, &image)?, case.run(device, &strip(&image, middle, 30))?);
            require_close(&strip(&whole, middle, 10), &strip(&cropped, 30, 10), 0.0)
                .with_context(|| format!("{:?} on {shape:?}", case.method))?;
        }
    }
    Ok(())
}

fn agree_with_a_crop_past_two_billion_samples(device: &Device) -> Result<()> {
    const SIDE: usize = 1300;
    let gpu = device.gpu()?;
    if gpu.properties().memory < 8 * SIDE.pow(3) * size_of::<f32>() {
        return Ok(());
    }
    // Every plane is the same, so the result's planes are too: those of a volume two planes deep.
    let (plane, case) = (noise(&[1, SIDE, SIDE], 10), Case::new(Method::Pd, 7));
    let stack = |depth: usize| plane.broadcast([depth, SIDE, SIDE]).context("a stack");
    let expected = case.run(device, &stack(2)?.to_owned().into_dyn())?;
    let (input, mut out) =
        (DeviceArray::upload(device, &plane)?, DeviceArray::<f32>::new(&gpu, &[SIDE; 3])?);
    let mut repeated = Source::from(&input).strided().clone();
    (repeated.shape[0], repeated.strides[0]) = (SIDE, 0);
    // SAFETY: with a stride of zero, every plane is the uploaded one.
    case.run_into(device, unsafe { Source::from_strided(repeated) }, (&mut out).into())?;
    let mut last = Source::from(&out).strided().clone();
    (last.address, last.shape[0]) = (last.address + (SIDE - 2) * SIDE * SIDE * size_of::<f32>(), 2);
    // SAFETY: these are the last two planes of `out`.
    require_close(&unsafe { Source::from_strided(last) }.to_array::<f32>()?, &expected, 0.0)
}
