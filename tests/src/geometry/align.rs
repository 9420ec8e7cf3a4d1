use crate::support::{
    compare::{require_close, require_error},
    random,
};
use anyhow::{Result, ensure};
use ndarray::{Array2, Axis, array, s, stack};
use oxel::{
    Axes, Device, Operation,
    geometry::{Affine, Align, Downsample, Model, Order, WarpAffine, WarpFilter, estimate_affine},
};

tests!(
    on Cpu, Gpu: landmarks_land_on_targets, downsamples_first, each_face_has_its_own_factor,
    refuses_bad_input,
);
tests!(on Cpu: similarity_never_reflects);

fn fit(landmarks: &Array2<f64>, targets: &Array2<f64>, model: Model) -> oxel::Result<Array2<f64>> {
    let maps = estimate_affine(landmarks.view().into_dyn(), targets.view().into_dyn(), model)?;
    Ok(maps.as_slice()[0].to_array())
}

fn landmarks_land_on_targets(device: &Device) -> Result<()> {
    let image = random::<f32>(&[30, 40], 0);
    let (landmarks, targets) =
        (array![[7, 9], [11, 25], [24, 15]], array![[5, 4], [5, 16], [17, 10]]);
    for (model, count) in [(Model::Similarity, 2), (Model::Affine, 3)] {
        for (order, step) in [(Order::Yx, 1), (Order::Xy, -1)] {
            let points =
                |all: &Array2<usize>| all.slice(s![..count, ..;step]).mapv(|place| place as f64);
            let aligned = Align::new(points(&landmarks), points(&targets), order)
                .model(model)
                .shape([20, 21])
                .run(device, &image)?;
            for (from, to) in landmarks.outer_iter().zip(targets.outer_iter()).take(count) {
                ensure!(
                    aligned[[to[0], to[1]]] == image[[from[0], from[1]]],
                    "{model} in {order} misses {to}"
                );
            }
        }
    }
    Ok(())
}

fn similarity_never_reflects(_: &Device) -> Result<()> {
    let corner = array![[0.0, 0.0], [0.0, 2.0], [1.0, 0.0]];
    let map = fit(&corner, &(&corner * &array![-1.0, 1.0]), Model::Similarity)?;
    require_close(&map.slice(s![.., ..2]).to_owned(), &array![[0.6, 0.4], [-0.4, 0.6]], 1e-12)
}

/// The targets are the landmarks' blocks, so aligning is downsampling and nothing else.
fn downsamples_first(device: &Device) -> Result<()> {
    let image = random::<u8>(&[42, 63, 4], 0);
    let targets = array![[1.0, 2.0], [9.0, 7.0]];
    for (factor, alpha) in [(2, false), (3, true), (7, false)] {
        let landmarks = &targets * factor as f64 + (factor - 1) as f64 / 2.0;
        let expected =
            Downsample::new(factor).alpha(alpha).axes(Axes::CHANNELS_LAST).run(device, &image)?;
        let align = Align::new(landmarks, targets.clone(), Order::Yx)
            .shape(&expected.shape()[..2])
            .alpha(alpha)
            .axes(Axes::CHANNELS_LAST);
        require_close(&align.run(device, &image)?, &expected, 0.0)?;
    }
    // Neither a scale above 1/2, nor `antialias(false)`, nor the nearest filter downsamples.
    let (linear, nearest) = (WarpFilter::Linear, WarpFilter::Nearest);
    for (scale, antialias, filter) in
        [(0.51, true, linear), (0.2, false, linear), (0.2, true, nearest)]
    {
        let align = Align::new(&targets / scale, targets.clone(), Order::Yx)
            .antialias(antialias)
            .filter(filter)
            .axes(Axes::CHANNELS_LAST);
        let warp =
            WarpAffine::new(Affine::scaling([scale; 2])).filter(filter).axes(Axes::CHANNELS_LAST);
        require_close(&align.run(device, &image)?, &warp.run(device, &image)?, 0.0)?;
    }
    Ok(())
}

fn each_face_has_its_own_factor(device: &Device) -> Result<()> {
    let (images, targets) = (random::<u8>(&[5, 50, 61], 0), array![[3.0, 2.0], [3.0, 8.0]]);
    let faces =
        [7.0, 14.0, 15.0, 6.0, 25.0].map(|apart| array![[20.0, 15.0], [22.0, 15.0 + apart]]);
    let all = Align::new(
        stack(Axis(0), &faces.each_ref().map(|face| face.view()))?,
        targets.clone(),
        Order::Yx,
    )
    .shape([9, 11]);
    let of_one = all.run(device, images.index_axis(Axis(0), 0))?;
    let of_each = all.axes(Axes::GREY.batched()).run(device, &images)?;
    for (index, face) in faces.into_iter().enumerate() {
        let alone = Align::new(face, targets.clone(), Order::Yx).shape([9, 11]);
        ensure!(
            of_one.index_axis(Axis(0), index)
                == alone.run(device, images.index_axis(Axis(0), 0))?
        );
        ensure!(
            of_each.index_axis(Axis(0), index)
                == alone.run(device, images.index_axis(Axis(0), index))?
        );
    }
    Ok(())
}

fn refuses_bad_input(device: &Device) -> Result<()> {
    let (corner, line) =
        (array![[0.0, 0.0], [0.0, 2.0], [1.0, 0.0]], array![[0.1, 0.3], [0.2, 0.6], [0.7, 2.1]]);
    let (spot, pair) = (Array2::from_elem((3, 2), 0.1), corner.slice(s![..2, ..]).to_owned());
    require_error(fit(&spot, &corner, Model::Similarity), &["`landmarks`", "coincide"])?;
    require_error(fit(&line, &corner, Model::Affine), &["`landmarks`", "one line"])?;
    require_error(fit(&pair, &pair, Model::Affine), &["`targets`", "at least 3"])?;
    require_error(fit(&pair, &corner, Model::Similarity), &["`landmarks`", "[2, 2]", "(3, 2)"])?;
    require_error(fit(&(&corner / 0.0), &corner, Model::Similarity), &["`landmarks`", "NaN"])?;
    let image = Array2::<u8>::zeros((4, 5));
    require_error(
        Align::new(corner.clone(), spot, Order::Yx).run(device, &image),
        &["`targets`", "singular"],
    )?;
    require_error(
        Align::new(pair.clone(), pair, Order::Yx).run(device, &random::<u8>(&[5, 5, 5], 0)),
        &["`image`", "2 axes"],
    )
}
