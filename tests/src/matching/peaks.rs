//! Lists of matches against a naive search of the same scores.

use super::reference::Case;
use crate::support::{compare::require_close, random, seeded};
use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayD, Dimension, array, s};
use oxel::{
    Axes, Device,
    matching::{FindMatches, MatchTemplate, Mode},
};
use rand::Rng;

tests!(on Cpu, Gpu: finds_planted_copies, a_threshold_of_one_finds_exact_copies, random_searches, ties_go_to_the_first, every_score_can_be_a_match, refines_to_a_fraction_of_a_pixel);

/// The positions that `search` should give on `scores`, whose first axis counts frames.
fn naive(scores: &ArrayD<f32>, search: &FindMatches, distances: &[usize]) -> Vec<Vec<usize>> {
    let all: Vec<_> =
        scores.indexed_iter().map(|(at, &score)| (at.slice().to_vec(), score)).collect();
    let is_near = |a: &[usize], b: &[usize]| {
        a[0] == b[0] && (1..a.len()).all(|axis| a[axis].abs_diff(b[axis]) <= distances[axis - 1])
    };
    let is_peak = |(at, score): &&(Vec<usize>, f32)| {
        let loses = |(other, rival): &(Vec<usize>, f32)| {
            (rival > score || (rival == score && other < at)) && is_near(at, other)
        };
        *score >= search.threshold && !all.iter().any(loses)
    };
    let mut peaks: Vec<_> = all.iter().filter(is_peak).collect();
    peaks.sort_by(|a, b| {
        a.0[0].cmp(&b.0[0]).then(b.1.partial_cmp(&a.1).expect("scores are numbers"))
    });
    let frames = peaks.chunk_by(|a, b| a.0[0] == b.0[0]);
    frames
        .flat_map(|peaks| peaks.iter().take(search.count.unwrap_or(usize::MAX)))
        .map(|peak| peak.0.clone())
        .collect()
}

fn finds_planted_copies(device: &Device) -> Result<()> {
    let (mut image, template) = (random::<u8>(&[70, 200], 1), random::<u8>(&[9, 12], 2));
    image.slice_mut(s![61.., 188..]).assign(&template);
    image.slice_mut(s![5..14, 7..19]).assign(&template.mapv(|value| value / 64));
    let search = FindMatches::new(MatchTemplate::new(&template));
    let found = search.run(device, &image)?;
    ensure!(found.positions == array![[61, 188], [5, 7]], "found {}", found.positions);
    ensure!(found.scores[0] > 0.99999 && found.scores[1] < 0.99, "the scores are {}", found.scores);
    ensure!(search.clone().count(0).run(device, &image)?.positions.shape() == [0, 2]);
    ensure!(search.run(device, &random::<u8>(&[20, 20], 3))?.positions.shape() == [0, 2]);

    let centred = FindMatches::new(MatchTemplate::new(&template).mode(Mode::Same))
        .count(1)
        .run(device, &image)?;
    ensure!(centred.positions == array![[65, 194]], "found {}", centred.positions);
    Ok(())
}

fn random_searches(device: &Device) -> Result<()> {
    let mut generator = seeded(3);
    for seed in 0..24 {
        let (sides, template) = if seed % 3 == 0 {
            (vec![7, 9, 8], vec![1 + seed as usize % 2, 3, 2])
        } else {
            (vec![21, 26], vec![3, 4])
        };
        // Few levels make equal scores.
        let coarse = |shape: &[usize], seed| random::<u8>(shape, seed).mapv(|value| value / 128);
        let case = Case {
            axes: Axes::GREY.batched(),
            ..Case::new(coarse(&[&[2], &sides[..]].concat(), seed), coarse(&template, seed + 50))
        };
        let mut search =
            FindMatches::new(case.matching()).threshold(generator.random_range(-1.0..0.6));
        let mut distances: Vec<_> = template.iter().map(|side| side / 2).collect();
        if seed % 4 > 0 {
            distances.fill_with(|| [0, 1, 2, 3, 5, 9, usize::MAX][generator.random_range(0..7)]);
            search = search.min_distance(distances.clone());
        }
        search.count = generator.random_bool(0.5).then(|| generator.random_range(0..9));

        let (scores, found) = (case.run(device)?, search.run(device, &case.image)?);
        let positions: Vec<Vec<_>> = found
            .positions
            .rows()
            .into_iter()
            .map(|row| row.iter().map(|&at| at as usize).collect())
            .collect();
        ensure!(
            positions == naive(&scores, &search, &distances),
            "search {seed} found {positions:?}"
        );
        ensure!(
            positions.iter().map(|at| scores[&at[..]]).eq(found.scores),
            "search {seed} has other scores"
        );
        let refined = Array2::from_shape_fn(found.positions.dim(), |(row, axis)| {
            refine(&scores, &positions[row], axis)
        });
        require_close(&found.subpixel_positions, &refined, 1e-12)?;
    }
    Ok(())
}

/// The top of the parabola round `at` along `axis`, unless that is the frames' or there is none.
fn refine(scores: &ArrayD<f32>, at: &[usize], axis: usize) -> f64 {
    let beside = |step: isize| {
        let mut at = at.to_vec();
        at[axis] = at[axis].checked_add_signed(step)?;
        scores.get(&at[..]).map(|&score| f64::from(score))
    };
    match (beside(-1), beside(0), beside(1)) {
        (Some(a), Some(b), Some(c)) if axis > 0 && a - 2.0 * b + c < 0.0 => {
            at[axis] as f64 + ((a - c) / (2.0 * (a - 2.0 * b + c))).clamp(-0.5, 0.5)
        }
        _ => at[axis] as f64,
    }
}

fn ties_go_to_the_first(device: &Device) -> Result<()> {
    let template = random::<u8>(&[3, 3], 1);
    let search = FindMatches::new(MatchTemplate::new(&template)).threshold(0.0).min_distance([2]);
    let found = search.run(device, &Array2::<u8>::zeros((30, 50)))?.positions;
    ensure!(found == array![[0, 0]], "found {found}");
    Ok(())
}

/// There are more than a GPU's first list has room for.
fn every_score_can_be_a_match(device: &Device) -> Result<()> {
    let template = random::<u8>(&[3, 3], 1);
    let search = FindMatches::new(MatchTemplate::new(&template)).threshold(-1.0).min_distance([0]);
    let found = search.run(device, &random::<u8>(&[262, 258], 2))?;
    let mut indices: Vec<_> =
        found.positions.rows().into_iter().map(|at| at[0] * 256 + at[1]).collect();
    indices.sort_unstable();
    ensure!(indices.into_iter().eq(0..260 * 256), "some windows are missing");
    ensure!(found.scores.iter().is_sorted_by(|a, b| a >= b), "the best do not come first");
    Ok(())
}

fn refines_to_a_fraction_of_a_pixel(device: &Device) -> Result<()> {
    let blob = |side: usize, y: f32, x: f32| {
        Array2::from_shape_fn((side, side), |(j, i)| {
            (-((j as f32 - y).powi(2) + (i as f32 - x).powi(2)) / 18.0).exp() + 1.0
        })
    };
    let template = blob(21, 10.0, 10.0);
    let found = FindMatches::new(MatchTemplate::new(&template).mode(Mode::Same))
        .run(device, &blob(40, 17.3, 21.6))?;
    require_close(&found.subpixel_positions, &array![[17.3, 21.6]], 0.02)
}

fn a_threshold_of_one_finds_exact_copies(device: &Device) -> Result<()> {
    let image = random::<u8>(&[30, 40], 1);
    for (y, x) in (0..20).zip(5..) {
        let search = FindMatches::new(MatchTemplate::new(image.slice(s![y..y + 9, x..x + 9])));
        ensure!(
            search.threshold(1.0).run(device, &image)?.positions == array![[y as i64, x as i64]]
        );
    }
    Ok(())
}
