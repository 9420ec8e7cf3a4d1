//! Every shape, type and option against the reference.

use super::reference::Case;
use crate::support::{compare::require_close, golden, random, seeded};
use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayD, Axis, s};
use oxel::{
    AnyArray, Axes, DType, Device, DeviceArray, Operation,
    matching::{Combine, MatchTemplate, Mode},
    parse_name,
};
use rand::{Rng, seq::IndexedRandom};

tests!(on Cpu, Gpu: golden_files, bytes_around_tile_edges, both_sides_of_each_limit, every_pair_of_types, random_searches,
    small_transforms_of_each_kind, several_tiles_of_transforms, every_length_of_transform, every_depth_of_window_sums,
    long_thin_images, narrow_maps_side_by_side, any_layout_gives_the_same_scores, planar_channels);
tests!(on Gpu: device_arrays_stay_on_the_device);
tests!(on RealGpu: large_searches_equal_the_cpu, a_large_template_needs_little_memory, past_two_billion_pixels);

const TYPES: [DType; 3] = [DType::U8, DType::U16, DType::F32];

fn noise(dtype: DType, shape: &[usize], seed: u64) -> AnyArray {
    match dtype {
        DType::U8 => random::<u8>(shape, seed).into(),
        DType::U16 => random::<u16>(shape, seed).into(),
        _ => random::<f32>(shape, seed).into(),
    }
}

fn noise_case(dtype: DType, image: &[usize], template: &[usize]) -> Case {
    Case::new(noise(dtype, image, 1), noise(dtype, template, 2))
}

fn golden_files(device: &Device) -> Result<()> {
    golden::check("matching", &["match_template"], |case| {
        let name = |key: &str, default| case.params[key].as_str().unwrap_or(default);
        let mut matching = MatchTemplate::new(&case.inputs[1])
            .axes(case.axes())
            .mode(parse_name("mode", name("mode", "valid"))?)
            .combine(parse_name("combine", name("combine", "joint"))?);
        if let Some(rows) =
            serde_json::from_value::<Option<Vec<Vec<f64>>>>(case.params["mask"].clone())?
        {
            matching = matching
                .mask(ArrayD::from_shape_vec(vec![rows.len(), rows[0].len()], rows.concat())?);
        }
        Ok(matching.run(device, &case.inputs[0])?)
    })
}

fn bytes_around_tile_edges(device: &Device) -> Result<()> {
    let frames = device.gpu().map_or(2, |gpu| gpu.properties().multiprocessors);
    let maps = [[1, 1], [1, 127], [6, 128], [25, 129], [56, 3], [65, 257], [130, 1]];
    let templates = [[1, 1], [2, 1], [1, 2], [3, 17], [4, 18], [33, 33], [35, 5]];
    for (index, map) in maps.into_iter().enumerate() {
        for template in [templates[index], templates[(index + 3) % templates.len()]] {
            let image = [0, 1].map(|axis| map[axis] + template[axis] - 1);
            noise_case(DType::U8, &image, &template).check(device)?;
            Case { mode: Mode::Same, ..noise_case(DType::U8, &map, &template) }.check(device)?;
        }
    }
    // With more frames than multiprocessors, a GPU takes taller tiles.
    for (height, template) in [(15, [1, 3]), (58, [2, 18]), (44, [30, 2])] {
        Case {
            axes: Axes::GREY.batched(),
            ..noise_case(DType::U8, &[frames, height, 19], &template)
        }
        .check(device)?;
    }
    Ok(())
}

/// The tensor cores stop at a width, a height, a number of pixels, a number of products and the shared memory.
fn both_sides_of_each_limit(device: &Device) -> Result<()> {
    let bytes =
        [[3, 129], [3, 130], [2, 385], [2, 386], [256, 128], [256, 129], [256, 2], [257, 2]]
            .map(|sides| (DType::U8, sides));
    let wider = [
        (DType::U16, [50, 129]),
        (DType::U16, [51, 129]),
        (DType::F32, [32, 129]),
        (DType::F32, [33, 129]),
    ];
    for (dtype, [height, width]) in bytes.into_iter().chain(wider) {
        noise_case(dtype, &[height + 2, width + 130], &[height, width]).check(device)?;
    }
    // Nearly white arrays make the largest sums.
    let white = |shape: &[usize], seed| random::<u8>(shape, seed).mapv(|value| value | 254);
    Case::new(white(&[257, 130], 1), white(&[256, 128], 2)).check(device).map(drop)
}

fn every_pair_of_types(device: &Device) -> Result<()> {
    for (image, template) in
        TYPES.into_iter().flat_map(|image| TYPES.map(|template| (image, template)))
    {
        Case::new(noise(image, &[42, 140], 1), noise(template, &[7, 6], 2)).check(device)?;
    }
    Case::new(random::<i16>(&[20, 30], 1), random::<f64>(&[5, 4], 2)).check(device).map(drop)
}

fn random_searches(device: &Device) -> Result<()> {
    let mut generator = seeded(7);
    for seed in 0..60 {
        let (rank, batch, channels) = (
            generator.random_range(2..=3),
            generator.random_bool(0.3),
            generator.random_range(0..=3),
        );
        let mode = if generator.random() { Mode::Same } else { Mode::Valid };
        let longest = if rank == 2 { 24 } else { 7 };
        let mut image: Vec<usize> =
            (0..rank).map(|_| generator.random_range(1..=longest)).collect();
        let overhang = if mode == Mode::Same { 3 } else { 0 };
        let mut template: Vec<_> =
            image.iter().map(|side| generator.random_range(1..=side + overhang)).collect();
        let mut mask = random::<f64>(&template, seed).mapv(|weight| (weight - 0.3).max(0.0));
        mask.iter_mut().take(1).for_each(|weight| *weight = 0.5);
        let mut axes = if channels > 0 { Axes::CHANNELS_LAST } else { Axes::GREY };
        for shape in [&mut image, &mut template] {
            shape.extend((channels > 0).then_some(channels));
        }
        if batch {
            image.insert(0, generator.random_range(1..=3));
            axes = axes.batched();
        }
        let mut draw = |shape: &[usize], seed| {
            noise(TYPES[generator.random_range(0..TYPES.len())], shape, seed)
        };
        let (image, template) = (draw(&image, seed), draw(&template, seed + 100));
        let combine = [Combine::Joint, Combine::Mean, Combine::Product]
            .choose(&mut generator)
            .copied()
            .unwrap_or_default();
        Case {
            image,
            template,
            mode,
            mask: generator.random_bool(0.3).then_some(mask),
            axes,
            combine,
        }
        .check(device)?;
    }
    Ok(())
}

/// Small enough for a race detector: tiles that share a block, and one that takes three passes.
fn small_transforms_of_each_kind(device: &Device) -> Result<()> {
    let frames =
        Case { axes: Axes::GREY.batched(), ..noise_case(DType::F32, &[3, 12, 30], &[3, 17]) };
    Case { mask: Some(random(&[3, 17], 3)), ..frames }.check(device)?;
    noise_case(DType::U16, &[3, 52, 54], &[2, 50, 51]).check(device).map(drop)
}

/// A template nearly as large as its image makes one tile, here of 2^4 to 2^17 points.
fn every_length_of_transform(device: &Device) -> Result<()> {
    for bits in 4..=17 {
        let (height, width) = (1 << (bits / 2 - 1), 2 << (bits - bits / 2));
        let case = noise_case(DType::U16, &[2, height, width - 1], &[2, height - 1, width - 3]);
        case.check(device)?;
    }
    Ok(())
}

fn several_tiles_of_transforms(device: &Device) -> Result<()> {
    let mask = Some(random::<f64>(&[5, 6], 3));
    Case { mask, mode: Mode::Same, ..noise_case(DType::U16, &[150, 211], &[5, 6]) }
        .check(device)?;
    Case { axes: Axes::GREY.batched(), ..noise_case(DType::F32, &[2, 30, 41, 37], &[3, 4, 5]) }
        .check(device)?;
    noise_case(DType::U8, &[190, 330], &[70, 140]).check(device).map(drop)
}

/// A GPU sums windows in chunks of 8 pixels, then of 64, and so on.
fn every_depth_of_window_sums(device: &Device) -> Result<()> {
    for side in [7, 8, 9, 15, 16, 23, 24, 39, 40, 79, 80, 135, 327, 328, 1100] {
        for axis in 0..3 {
            let (mut image, mut template) = ([3, 3, 4], [2, 2, 2]);
            (image[axis], template[axis]) = (side + 18, side);
            noise_case(DType::U16, &image, &template).check(device)?;
        }
    }
    // A block holds eight rows of the first width, one of the second and none of the third.
    for width in [200, 1500, 6000] {
        Case { mode: Mode::Same, ..noise_case(DType::F32, &[10, 21], &[9, width]) }
            .check(device)?;
    }
    Ok(())
}

fn long_thin_images(device: &Device) -> Result<()> {
    let length = if crate::support::runner::is_emulated(device) { 1_000 } else { 70_000 };
    for shape in [[length, 4], [4, length]] {
        noise_case(DType::U8, &shape, &[3, 3]).check(device)?;
        Case { mask: Some(random(&[3, 3], 3)), ..noise_case(DType::F32, &shape, &[3, 3]) }
            .check(device)?;
    }
    Ok(())
}

/// A tile of the tensor cores then holds windows from several frames, and from several heights in each.
fn narrow_maps_side_by_side(device: &Device) -> Result<()> {
    for (index, width) in [1, 9, 14, 15, 30, 44, 129, 150].into_iter().enumerate() {
        let (dtype, mode) = (TYPES[index % 3], [Mode::Valid, Mode::Same][index % 2]);
        for (dtype, template) in [(dtype, [4, 3]), (DType::U8, [3, 19])] {
            let case = noise_case(dtype, &[3, 70, width + template[1] - 1], &template);
            Case { axes: Axes::GREY.batched(), mode, ..case }.check(device)?;
        }
    }
    Ok(())
}

/// Channels that come first are read where they lie.
fn planar_channels(device: &Device) -> Result<()> {
    for (sides, is_masked) in [([4, 5], false), ([3, 20], false), ([4, 5], true), ([2, 400], false)]
    {
        let (image, template) =
            (random::<u8>(&[3, 30, 404], 1), random::<u8>(&[3, sides[0], sides[1]], 2));
        let last = |array: &ArrayD<u8>| array.clone().permuted_axes(vec![1, 2, 0]);
        let mask = is_masked.then(|| random(&sides, 3));
        let case =
            Case { axes: Axes::CHANNELS_LAST, mask, ..Case::new(last(&image), last(&template)) };
        let mut planar = MatchTemplate::new(&template).axes(Axes::channels_at(0));
        planar.mask = case.mask.clone();
        require_close(&planar.run(device, &image)?, &case.check(device)?, 0.0)?;
    }
    Ok(())
}

fn any_layout_gives_the_same_scores(device: &Device) -> Result<()> {
    let (image, template) = (random::<u8>(&[2, 20, 25, 3], 1), random::<u8>(&[4, 5, 3], 2));
    let expected =
        Case { axes: Axes::CHANNELS_LAST.batched(), ..Case::new(image.clone(), template.clone()) }
            .check(device)?;

    let planar = MatchTemplate::new(template.view().permuted_axes(vec![2, 0, 1]))
        .axes(Axes::channels_at(1).batched());
    let mut out = ArrayD::<f32>::zeros(vec![21, 17, 2]);
    planar.run_into(
        device,
        image.view().permuted_axes(vec![0, 3, 1, 2]),
        out.view_mut().reversed_axes(),
    )?;
    require_close(&out.reversed_axes(), &expected, 0.0)?;

    let mirrored = MatchTemplate::new(template.slice(s![.., ..;-1, ..])).axes(Axes::CHANNELS_LAST);
    let scores = mirrored.run(device, image.slice(s![1, .., ..;-1, ..]))?;
    require_close(
        &scores.slice(s![.., ..;-1]).to_owned(),
        &expected.index_axis(Axis(0), 1).to_owned(),
        1e-6,
    )
}

fn device_arrays_stay_on_the_device(device: &Device) -> Result<()> {
    let (image, template) = (random::<f32>(&[30, 40], 1), random::<f32>(&[5, 7], 2));
    let (on_device, sought) =
        (DeviceArray::upload(device, &image)?, DeviceArray::upload(device, &template)?);
    let scores = MatchTemplate::new(&sought).run(&Device::auto(), &on_device)?;
    require_close(&scores.download()?, &Case::new(image, template).check(device)?, 0.0)
}

/// These need each kind of strided pass, several groups of tiles, or windows measured in several parts.
fn large_searches_equal_the_cpu(device: &Device) -> Result<()> {
    let frames = |dtype| Case {
        axes: Axes::GREY.batched(),
        ..noise_case(dtype, &[700_000, 3, 3, 3], &[2; 3])
    };
    let volume =
        |dtype| Case { mode: Mode::Same, ..noise_case(dtype, &[270, 260, 250], &[5, 4, 3]) };
    let slabs = Case { mode: Mode::Same, ..noise_case(DType::U8, &[4300, 4100], &[150, 170]) };
    let whole =
        [1400, 2040, 2890, 2900].map(|side| noise_case(DType::U8, &[side; 2], &[side - 50; 2]));
    let small =
        [DType::U8, DType::U16].into_iter().flat_map(|dtype| [frames(dtype), volume(dtype)]);
    for case in small.chain(whole).chain([slabs]) {
        let scores = case.run(device)?;
        require_close(&scores, &case.run(&Device::cpu())?, 1e-5)?;
        ensure!(scores == case.run(device)?, "a second run gave other bits");
    }
    Ok(())
}

fn a_large_template_needs_little_memory(device: &Device) -> Result<()> {
    let case = noise_case(DType::F32, &[1080, 2400], &[768, 523]);
    let gpu = device.gpu()?;
    let before = gpu.memory_in_use()?;
    let taken = gpu.peak_memory(|| case.run(device).map(drop))? - before;
    ensure!(taken < 16 * 1080 * 2400 * size_of::<f32>(), "it took {taken} bytes");
    Ok(())
}

fn past_two_billion_pixels(device: &Device) -> Result<()> {
    let (side, corner) = (46_400, random::<u8>(&[40, 50], 1));
    let mut image = Array2::<u8>::zeros((side, side));
    image.slice_mut(s![-40.., -50..]).assign(&corner);
    let search = oxel::matching::FindMatches::new(MatchTemplate::new(corner.slice(s![-9.., -9..])));
    let found = search.run(device, &image)?.positions;
    ensure!(found == ndarray::array![[side as i64 - 9, side as i64 - 9]], "found {found}");
    Ok(())
}
