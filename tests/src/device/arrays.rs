//! Strides, types and transfers. Noise of strength 0 is the identity, so it shows each route.

use crate::support::{
    compare::{require_close, require_error},
    random, seeded,
};
use anyhow::{Context, Result, ensure};
use ndarray::{Array, ArrayD, ArrayViewD, Axis, Slice, array};
use oxel::{
    Axes, ChannelAxis, Device, DeviceArray, Element, Operation,
    array::{Source, Target},
    noise::AddNoise,
};
use rand::{Rng, seq::SliceRandom};

tests!(on Cpu, Gpu: any_strides_read_and_write_alike, planes_and_pixels_change_places, turned_and_stepped_arrays_of_any_type, other_types_become_f32, integer_outputs_round_and_saturate, a_wrong_out_is_refused_untouched);
tests!(on Gpu: views_of_device_data_keep_every_bit, four_planes_keep_every_bit, transfers_keep_every_byte, transfers_on_several_threads_stay_apart, device_data_can_run_on_the_cpu, too_much_memory_is_an_error);
tests!(on Cpu: axes_are_resolved_and_never_guessed);

/// A view of `shape` with shuffled, stepped and reversed axes, into a larger array.
fn scrambled(shape: &[usize], random_source: &mut impl Rng) -> ArrayD<f32> {
    let mut order: Vec<_> = (0..shape.len()).collect();
    order.shuffle(random_source);
    let steps: Vec<isize> =
        order.iter().map(|_| [1, 1, 1, -1, 2, -3][random_source.random_range(..6_usize)]).collect();
    let stored: Vec<_> =
        order.iter().zip(&steps).map(|(&axis, step)| shape[axis] * step.unsigned_abs()).collect();
    let mut array = random::<f32>(&stored, random_source.random());
    for (axis, &step) in steps.iter().enumerate() {
        array.slice_axis_inplace(Axis(axis), Slice::new(0, None, step));
    }
    let position = |axis| order.iter().position(|&stored| stored == axis).unwrap_or(0);
    array.permuted_axes((0..shape.len()).map(position).collect::<Vec<_>>())
}

fn any_strides_read_and_write_alike(device: &Device) -> Result<()> {
    let mut generator = seeded(1);
    for shape in [&[1][..], &[1500], &[7, 1, 9], &[33, 40, 3], &[2, 3, 4, 5, 3]].repeat(12) {
        let (image, mut out) = (scrambled(shape, &mut generator), scrambled(shape, &mut generator));
        AddNoise::new(0.0).run_into(device, &image, &mut out)?;
        require_close(&out, &image, 0.0)
            .with_context(|| format!("strides {:?} to {:?}", image.strides(), out.strides()))?;
    }
    Ok(())
}

fn planes_and_pixels_change_places(device: &Device) -> Result<()> {
    fn there_and_back<T: Element>(device: &Device, planes: ArrayD<T>) -> Result<()> {
        let copy = AddNoise::new(0.0);
        let moved = planes.view().permuted_axes(vec![0, 2, 3, 1]);
        let mut pixels = planes.mapv(|_| planes[[0; 4]]).into_shape_with_order(moved.shape())?;
        copy.run_into(device, moved.view(), pixels.view_mut())?;
        let mut again = planes.mapv(|_| planes[[0; 4]]);
        copy.run_into(device, pixels.view().permuted_axes(vec![0, 3, 1, 2]), again.view_mut())?;
        ensure!(pixels == moved && again == planes, "{:?}", planes.shape());
        Ok(())
    }
    (1..=5).try_for_each(|channels| {
        let shape = [2, channels, 31, 67];
        there_and_back(device, random::<u8>(&shape, 1))?;
        there_and_back(device, random::<u16>(&shape, 2))?;
        there_and_back(device, random::<f32>(&shape, 3))
    })
}

/// Four narrow channels have a kernel of their own, which must leave every near miss alone.
fn four_planes_keep_every_bit(device: &Device) -> Result<()> {
    fn check<T: Element>(device: &Device, stored: ArrayD<T>) -> Result<()> {
        let resident = DeviceArray::upload(device, &stored)?;
        let cuts = [Slice::from(..), Slice::from(1..), Slice::from(..4), Slice::new(0, None, -1)];
        for (axis, cut) in (0..3).flat_map(|axis| cuts.map(|cut| (Axis(axis), cut))) {
            let cut = if stored.len_of(axis) < 4 && cut.end.is_some() { cuts[0] } else { cut };
            let view = stored.slice_axis(axis, cut).permuted_axes(vec![0, 2, 1]);
            require_same_view(&stored, &resident, view)?;
        }
        Ok(())
    }
    for (images, len) in [(2, 1024), (3, 2051), (5, 4)] {
        for shape in [[images, 4, len], [images, len, 4], [images, 5, len], [images, len, 5]] {
            check(device, random::<u8>(&shape, 1))?;
            check(device, random::<u16>(&shape, 2))?;
        }
    }
    Ok(())
}

/// Reads from `resident` what `view` shows of its twin `stored`.
fn require_same_view<T: Element>(
    stored: &ArrayD<T>,
    resident: &DeviceArray<T>,
    view: ArrayViewD<T>,
) -> Result<()> {
    let mut twin = Source::from(resident).strided().clone();
    twin.address += view.as_ptr().addr() - stored.as_ptr().addr();
    (twin.shape, twin.strides) = (view.shape().into(), view.strides().into());
    let mut out = ArrayD::<T>::default(view.shape());
    // SAFETY: the twin is to the resident array what the view is to the stored one.
    Target::from(&mut out).assign(&unsafe { Source::from_strided(twin) })?;
    ensure!(out == view, "{:?} by {:?}", view.shape(), view.strides());
    Ok(())
}

/// Either side of a tile, and each step that has a loop of its own.
fn turned_and_stepped_arrays_of_any_type(device: &Device) -> Result<()> {
    fn check<A: Element, B: Element>(device: &Device, stored: ArrayD<A>) -> Result<()> {
        let last = Axis(stored.ndim() - 1);
        let stepped =
            [-1, 2, 3, 4, 5, 6].map(|step| stored.slice_axis(last, Slice::new(0, None, step)));
        let mut swapped = stored.view();
        swapped.swap_axes(0, 1);
        for view in [stored.t(), swapped].into_iter().chain(stepped) {
            let mut out = ArrayD::<B>::default(view.shape());
            Target::from(&mut out).assign(&view.view().into())?;
            require_close(&out, &view.to_owned(), 0.0)?;
            let mut out = ArrayD::<B>::default(view.t().shape()).reversed_axes();
            AddNoise::new(0.0).run_into(device, view.view(), &mut out)?;
            require_close(&out, &view.to_owned(), 0.0)
                .with_context(|| format!("{:?}", view.strides()))?;
        }
        Ok(())
    }
    for shape in [&[64, 128][..], &[65, 191], &[9, 70], &[70, 67, 3], &[3, 130, 66], &[17, 20, 5]] {
        let (bytes, words) = (random::<u8>(shape, 1), random::<u16>(shape, 2));
        check::<u8, u8>(device, bytes.clone())?;
        check::<u8, f32>(device, bytes)?;
        check::<u16, u16>(device, words.clone())?;
        check::<f64, f64>(device, words.mapv(f64::from))?;
        check::<i64, u16>(device, words.mapv(i64::from))?;
        check::<f32, f32>(device, random(shape, 3))?;
    }
    Ok(())
}

/// A GPU joins narrow neighbours into words and splits wide ones, as far as their alignment allows.
fn views_of_device_data_keep_every_bit(device: &Device) -> Result<()> {
    fn check<T: Element>(device: &Device, stored: ArrayD<T>) -> Result<()> {
        let (resident, mut generator) = (DeviceArray::upload(device, &stored)?, seeded(1));
        for _ in 0..40 {
            let mut window = stored.slice_each_axis(|axis| {
                let ends = [0, 1].map(|_| generator.random_range(0..axis.len));
                match generator.random_range(0..5) {
                    0 | 1 => (..).into(),
                    2 => Slice::new(0, None, -1),
                    _ => (ends[0].min(ends[1])..=ends[0].max(ends[1])).into(),
                }
            });
            window.swap_axes(0, generator.random_range(0..3));
            let repeats = [&[generator.random_range(1..3)], window.shape()].concat();
            let view = window.broadcast(repeats).context("a new first axis")?;
            require_same_view(&stored, &resident, view)?;
        }
        Ok(())
    }
    for shape in [[37, 130, 4], [6, 50, 72]] {
        check(device, random::<u8>(&shape, 1))?;
        check(device, random::<u16>(&shape, 2).mapv(|word| word as i16))?;
        check(device, random::<u32>(&shape, 3))?;
        check(device, random::<u64>(&shape, 4))?;
    }
    Ok(())
}

fn other_types_become_f32(device: &Device) -> Result<()> {
    let (copy, expected) = (AddNoise::new(0.0), array![-128.0_f32, 0.0, 127.0].into_dyn());
    ensure!(copy.run(device, &array![-128_i8, 0, 127])? == expected);
    ensure!(copy.run(device, &array![-128_i16, 0, 127])? == expected);
    ensure!(copy.run(device, &array![-128_i32, 0, 127])? == expected);
    ensure!(copy.run(device, &array![-128_i64, 0, 127])? == expected);
    ensure!(copy.run(device, &array![-128.0_f64, 0.0, 127.0])? == expected);
    ensure!(copy.run(device, &array![u32::MAX])? == array![4_294_967_296.0].into_dyn());
    ensure!(copy.run(device, &array![1_u64 << 40])? == array![1_099_511_627_776.0].into_dyn());
    Ok(())
}

fn integer_outputs_round_and_saturate(device: &Device) -> Result<()> {
    let (copy, values) = (AddNoise::new(0.0), array![-1e9_f32, -1.5, 0.49, 2.5, 300.0, 1e9]);
    let (mut bytes, mut words, mut longs) =
        (Array::<u8, _>::zeros(6), Array::<i16, _>::zeros(6), Array::<i64, _>::zeros(6));
    copy.run_into(device, &values, &mut bytes)?;
    copy.run_into(device, &values, &mut words)?;
    copy.run_into(device, &values, &mut longs)?;
    ensure!(
        bytes == array![0, 0, 0, 3, 255, 255] && words == array![i16::MIN, -1, 0, 3, 300, i16::MAX]
    );
    ensure!(longs == array![-1_000_000_000, -1, 0, 3, 300, 1_000_000_000]);
    Ok(())
}

fn a_wrong_out_is_refused_untouched(device: &Device) -> Result<()> {
    let mut out = Array::from_elem((3, 2), 7_u8);
    require_error(
        AddNoise::new(1.0).run_into(device, &random::<u8>(&[2, 3], 1), &mut out),
        &["out", "[3, 2]", "[2, 3]"],
    )?;
    ensure!(out.iter().all(|&value| value == 7));
    Ok(())
}

fn transfers_keep_every_byte(device: &Device) -> Result<()> {
    // Both sides of the direct copy's limit, of a piece, of a chunk and of a large array.
    let edges = [0, 8192, 32_768, 262_144, (8 << 20) - 1].map(|len| [len, len + 1]);
    edges.as_flattened().iter().try_for_each(|&len| round_trip(device, len))
}

fn transfers_on_several_threads_stay_apart(device: &Device) -> Result<()> {
    std::thread::scope(|scope| {
        let repeat =
            |len: usize| move || (0..5).try_for_each(|turn| round_trip(device, len + turn));
        let threads = [40_000, 300_000, 700_000, 2_500_000].map(|len| scope.spawn(repeat(len)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
    })
}

/// Sends `len` values to the GPU, and back into the middle of a longer array.
fn round_trip(device: &Device, len: usize) -> Result<()> {
    let (values, mut back) =
        (random::<u64>(&[len], len as u64), ArrayD::<u64>::zeros(vec![len + 2]));
    let (resident, middle) = (DeviceArray::upload(device, &values)?, Slice::from(1..len + 1));
    Target::from(back.slice_axis_mut(Axis(0), middle)).assign(&(&resident).into())?;
    ensure!(back.slice_axis(Axis(0), middle) == values, "{len} values");
    ensure!([back[0], back[len + 1]] == [0; 2], "{len} values spill");
    Ok(())
}

fn device_data_can_run_on_the_cpu(device: &Device) -> Result<()> {
    let (image, noise) = (random::<u16>(&[20, 30], 1), AddNoise::new(50.0).seed(1));
    let resident = DeviceArray::upload(device, &image)?;
    for named in [Device::cpu(), Device::auto()] {
        ensure!(noise.run(&named, &resident)?.download()? == noise.run(&named, &image)?);
    }
    Ok(())
}

fn too_much_memory_is_an_error(device: &Device) -> Result<()> {
    let gpu = device.gpu()?;
    require_error(
        DeviceArray::<f32>::new(&gpu, &[1 << 20, 1 << 20]),
        &["out of memory", "cuda:0", "4398046511104"],
    )?;
    require_error(DeviceArray::<f32>::new(&gpu, &[1 << 40, 1 << 40]), &["shape", "address"])
}

fn axes_are_resolved_and_never_guessed(_: &Device) -> Result<()> {
    let layout = Axes::channels_at(1).batched().resolve("image", &[5, 3, 20, 30], 2..=3)?;
    ensure!((layout.frames, layout.channels, &layout.spatial[..]) == (5, 3, &[20, 30][..]));
    ensure!(layout.shape() == [5, 3, 20, 30]);
    ensure!(Axes::GREY.resolve("image", &[20, 30, 3], 2..=3)?.spatial == [20, 30, 3]);
    ensure!(Axes::default().resolve("image", &[20, 3], 2..=3)?.spatial == [20, 3]);
    ensure!(Axes::default().channel_axis == ChannelAxis::Unstated);
    require_error(
        Axes::default().resolve("image", &[20, 30, 3], 2..=3),
        &["channel_axis=-1", "None"],
    )?;
    require_error(
        Axes::channels_at(-4).resolve("image", &[20, 30, 3], 2..=3),
        &["channel_axis", "-4"],
    )?;
    require_error(
        Axes::channels_at(0).batched().resolve("image", &[2, 20, 30], 1..=3),
        &["batch"],
    )?;
    require_error(Axes::GREY.resolve("image", &[20], 2..=3), &["image", "[20]", "2 to 3"])
}
