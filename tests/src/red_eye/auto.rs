//! The auto method's promises: each eye once, only red pupils change, and no eyes means no change.

use super::scene::{SKINS, Scene};
use crate::support::{compare::require_close, random, seeded};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Axis, concatenate, indices, s};
use oxel::{
    AnyArray, Device, DeviceArray, Operation,
    noise::AddNoise,
    red_eye::{Eye, FindRedEyes, RemoveRedEye},
};
use rand::Rng;

tests!(
    on Cpu, Gpu: mends_an_eye_on_any_skin, changes_only_the_pupil, needs_more_on_a_ruddy_face, leaves_other_red_things_alone, skips_the_face_if_asked,
    keeps_to_its_limits, finds_a_pupil_cut_by_the_frame, takes_a_template, takes_every_type_and_alpha, takes_tiny_pictures
);
tests!(on Cpu, RealGpu: finds_each_eye_of_a_crowd_once, scores_alike_wherever_else_is_red);
tests!(on Gpu: equals_the_cpu);

/// Fails unless `found` has exactly one eye for each of `drawn`, as (centre, radius), and no other.
fn require_eyes(found: &[Eye], drawn: &[([f32; 2], f32)]) -> Result<()> {
    let fits = |eye: &Eye, &([y, x], radius): &([f32; 2], f32)| {
        (eye.y - y).hypot(eye.x - x) <= 1.0_f32.max(0.25 * radius)
            && (eye.radius / radius).ln().abs() < 0.25
    };
    let is_found = |drawn| found.iter().any(|eye| fits(eye, drawn));
    ensure!(
        found.len() == drawn.len() && drawn.iter().all(is_found),
        "found {found:?} for {drawn:?}"
    );
    ensure!(found.is_sorted_by(|a, b| a.score >= b.score), "{found:?} is not best first");
    Ok(())
}

/// Fails unless the pupil has lost its red, nothing else has changed, and nothing has turned green.
fn require_mended(
    before: &ArrayD<u8>,
    after: &ArrayD<u8>,
    centre: [f32; 2],
    radius: f32,
) -> Result<()> {
    for (y, x) in indices((before.shape()[0], before.shape()[1])) {
        let [old, new] =
            [before, after].map(|image| [0, 1, 2].map(|channel| image[[y, x, channel]]));
        let distance = (y as f32 - centre[0]).hypot(x as f32 - centre[1]);
        let is_right = if distance >= radius + 0.5 {
            new == old
        } else if old == [205, 30, 40] {
            new[0] <= 45
        } else {
            (0..3).all(|channel| new[channel] <= old[channel]) && new[1] <= new[0]
        };
        ensure!(is_right, "at ({y}, {x}) {old:?} became {new:?}");
    }
    Ok(())
}

fn mends_an_eye_on_any_skin(device: &Device) -> Result<()> {
    for (index, radius) in [3.0, 4.5, 6.0, 8.5, 11.5].into_iter().enumerate() {
        let side = (13.0 * radius) as usize;
        let centre = [side as f32 / 2.0 - 0.3, side as f32 / 2.0 + 0.6];
        let matt = Scene::new(side, side, SKINS[index]).eye(centre, radius);
        for image in [matt.bytes(), matt.glint(centre, radius).bytes()] {
            let (mended, eyes) = RemoveRedEye::new().run_with_info(device, &image)?;
            require_eyes(&eyes, &[(centre, radius)])?;
            require_mended(&image, &mended, centre, radius)
                .with_context(|| format!("radius {radius}"))?;
        }
    }
    Ok(())
}

fn changes_only_the_pupil(device: &Device) -> Result<()> {
    let image = Scene::new(70, 70, SKINS[1]).spot([35.0; 2], 5.0).glint([35.0; 2], 5.0).bytes();
    let mended = RemoveRedEye::new().run(device, &image)?;
    ensure!(mended.slice(s![34, 34, ..]).iter().all(|&sample| sample == 255), "the glint is gone");
    require_mended(&image, &mended, [35.0; 2], 5.0)
}

fn needs_more_on_a_ruddy_face(device: &Device) -> Result<()> {
    let (face, centre) = (Scene::new(70, 70, [200., 95., 90.]), [35.0; 2]);
    let eye = face.clone().eye(centre, 5.0).glint(centre, 5.0).bytes();
    require_mended(&eye, &RemoveRedEye::new().run(device, &eye)?, centre, 5.0)?;
    let pimple = face.spot(centre, 5.0).glint(centre, 5.0).bytes();
    require_eyes(&FindRedEyes::new().run(device, &pimple)?, &[])
}

fn leaves_other_red_things_alone(device: &Device) -> Result<()> {
    let grounds = [[255.; 3], [40., 150., 60.], [0.; 3], [50., 70., 200.], [128.; 3]];
    let beads = grounds.map(|ground| {
        Scene::new(50, 50, ground).spot([25.0; 2], 4.0).glint([25.0; 2], 4.0).bytes()
    });
    let blemish = Scene::new(50, 50, SKINS[1]).spot([25.0; 2], 4.0).bytes();
    let all_red = Scene::new(50, 50, [200., 20., 30.]).bytes();
    for image in beads.into_iter().chain([blemish, all_red, random(&[50, 50, 3], 1)]) {
        let (result, eyes) = RemoveRedEye::new().run_with_info(device, &image)?;
        require_eyes(&eyes, &[])?;
        require_close(&result, &image, 0.0)?;
    }
    Ok(())
}

fn skips_the_face_if_asked(device: &Device) -> Result<()> {
    let cat = Scene::new(60, 60, [90.; 3]).spot([30.0; 2], 4.0).bytes();
    require_eyes(&FindRedEyes::new().verify(false).run(device, &cat)?, &[([30.0; 2], 4.0)])?;
    require_mended(&cat, &RemoveRedEye::new().verify(false).run(device, &cat)?, [30.0; 2], 4.0)
}

fn keeps_to_its_limits(device: &Device) -> Result<()> {
    let image = Scene::new(80, 120, SKINS[1]).eye([40.0, 60.0], 12.7).bytes();
    require_eyes(&FindRedEyes::new().run(device, &image)?, &[])?;
    let any_size = FindRedEyes::new().max_radius(f32::MAX);
    require_eyes(&any_size.run(device, &image)?, &[([40.0, 60.0], 12.7)])?;
    require_eyes(&any_size.threshold(1.0).run(device, &image)?, &[])
}

/// The search skips places with too few red pixels, and the frame leaves these pupils few.
fn finds_a_pupil_cut_by_the_frame(device: &Device) -> Result<()> {
    let find = FindRedEyes::new().verify(false).max_radius(16.0);
    for radius in [2.0, 5.0, 10.0] {
        for (sides, centre) in
            [([65, 99], [0.0, 50.0]), ([66, 99], [65.0, 47.0]), ([80, 74], [40.0, 73.0])]
        {
            let image = Scene::new(sides[0], sides[1], [90.; 3]).spot(centre, radius).bytes();
            let found = find.run(device, &image)?;
            let is_near = |eye: &Eye| (eye.y - centre[0]).hypot(eye.x - centre[1]) <= radius;
            ensure!(found.iter().any(is_near), "found {found:?} for radius {radius} at {centre:?}");
        }
    }
    Ok(())
}

/// Red far from an eye changes which parts are searched, and where the pyramid starts.
fn scores_alike_wherever_else_is_red(device: &Device) -> Result<()> {
    for (centre, radius) in [([238.0, 241.0], 3.0), ([239.3, 470.6], 6.0), ([251.0, 333.0], 17.0)] {
        let scene = Scene::new(400, 620, SKINS[1]).eye(centre, radius).glint(centre, radius);
        let (alone, mut framed) = (scene.bytes(), scene.bytes());
        for edge in [s![..40, .., 1..], s![-40.., .., 1..], s![.., ..40, 1..], s![.., -40.., 1..]] {
            framed.slice_mut(edge).fill(20);
        }
        let find = FindRedEyes::new();
        let (expected, found) = (find.run(device, &alone)?, find.run(device, &framed)?);
        require_eyes(&found, &[(centre, radius)])?;
        let key = |eye: &Eye| (eye.y, eye.x, eye.radius);
        ensure!(
            key(&found[0]) == key(&expected[0])
                && (found[0].score - expected[0].score).abs() < 1e-5,
            "{found:?} is not {expected:?}"
        );
    }
    Ok(())
}

fn takes_a_template(device: &Device) -> Result<()> {
    let template =
        Scene::new(41, 45, SKINS[0]).eye([20.0, 22.0], 12.0).glint([20.0, 22.0], 12.0).bytes();
    let image =
        Scene::new(70, 70, SKINS[2]).eye([33.0, 36.0], 5.0).glint([33.0, 36.0], 5.0).bytes();
    let found = FindRedEyes::new().template(&template).run(device, &image)?;
    require_eyes(&found, &[([33.0, 36.0], 5.0)])?;
    let plain = FindRedEyes::new().run(device, &image)?;
    ensure!(found[0].score > plain[0].score, "a template with a glint should fit better");
    Ok(())
}

fn takes_every_type_and_alpha(device: &Device) -> Result<()> {
    let image = Scene::new(60, 70, SKINS[1]).eye([30.0, 33.0], 4.0).bytes();
    let remove = RemoveRedEye::new();
    let mended = remove.run(device, &image)?;
    require_mended(&image, &mended, [30.0, 33.0], 4.0)?;

    let words = |image: &ArrayD<u8>| image.mapv(|level| u16::from(level) * 257);
    require_close(&remove.run(device, &words(&image))?, &words(&mended), 129.0)?;
    let units = |image: &ArrayD<u8>| AnyArray::from(image.mapv(|level| f64::from(level) / 255.0));
    require_close(&remove.run(device, &units(&image))?, &units(&mended), 0.002)?;

    let alpha = random::<u8>(&[60, 70, 1], 1);
    let (with_alpha, expected) =
        (concatenate![Axis(2), image, alpha], concatenate![Axis(2), mended, alpha]);
    require_close(&remove.run(device, &with_alpha)?, &expected, 0.0)
}

fn takes_tiny_pictures(device: &Device) -> Result<()> {
    for shape in [[1, 1, 3], [1, 40, 4], [40, 1, 3], [5, 6, 3]] {
        let image = random::<u8>(&shape, 1);
        require_close(&RemoveRedEye::new().run(device, &image)?, &image, 0.0)?;
    }
    Ok(())
}

fn finds_each_eye_of_a_crowd_once(device: &Device) -> Result<()> {
    let mut generator = seeded(1);
    let mut drawn = vec![([200.0, 640.0], 30.0)];
    for (row, column) in indices((3, 3)) {
        let centre =
            [row, column].map(|index| 130.0 * index as f32 + generator.random_range(60.0..70.0));
        drawn.push((centre, generator.random_range(2.5..10.0)));
    }
    let scene = drawn.iter().fold(Scene::new(400, 850, SKINS[1]), |scene, &(centre, radius)| {
        scene.eye(centre, radius).glint(centre, radius)
    });
    let noisy = AddNoise::new(4.0).seed(1).run(&Device::cpu(), &scene.bytes())?;
    require_eyes(&FindRedEyes::new().run(device, &noisy)?, &drawn)
}

/// The two pupils are so close that their recolouring overlaps.
fn equals_the_cpu(device: &Device) -> Result<()> {
    let image =
        Scene::new(70, 80, SKINS[1]).spot([35.0, 35.0], 4.0).spot([35.0, 45.0], 4.0).bytes();
    let remove = RemoveRedEye::new().verify(false);
    let (result, eyes) = remove.run_with_info(device, &DeviceArray::upload(device, &image)?)?;
    require_eyes(&eyes, &[([35.0, 35.0], 4.0), ([35.0, 45.0], 4.0)])?;
    require_close(&result.download()?, &remove.run(&Device::cpu(), &image)?, 0.0)
}
