use crate::support::compare::{require_close, require_error};
use anyhow::{Context, Result, ensure};
use ndarray::ArrayD;
use oxel::{
    Device,
    geometry::{Affine, Matrices},
};

tests!(on Cpu: builds_matrices, refuses_arrays_that_are_not_maps);

fn builds_matrices(_: &Device) -> Result<()> {
    let turn = Affine::rotation(450.0).about_centre(&[3, 5]);
    ensure!(turn == [[0.0, -1.0, 3.0], [1.0, 0.0, 1.0]].into(), "{turn}");
    ensure!(turn.expanded(&[3, 5])? == ([[0.0, -1.0, 4.0], [1.0, 0.0, 0.0]].into(), vec![5, 3]));
    ensure!(Affine::rotation(45.0).expanded(&[100, 100])?.1 == [142, 142]);
    let stretched = Affine::scaling([2.0, 0.25]).expanded(&[10, 32])?;
    ensure!(stretched == ([[2.0, 0.0, 0.5], [0.0, 0.25, -0.375]].into(), vec![20, 8]));
    let map = Affine::rotation(33.0)
        .then(Affine::scaling([1e160, 1e150]))
        .then(Affine::shift([4.0, 5.0]));
    require_close(
        &map.then(map.inverse().context("an inverse")?).to_array(),
        &Affine::identity().to_array(),
        1e-12,
    )
}

fn refuses_arrays_that_are_not_maps(_: &Device) -> Result<()> {
    require_error(
        Matrices::try_from(ArrayD::zeros(vec![2, 2]).view()),
        &["`matrix`", "[2, 2]", "2x3"],
    )?;
    require_error(Matrices::try_from(ArrayD::zeros(vec![6]).view()), &["`matrix`", "[6]"])?;
    require_error(Matrices::try_from(ArrayD::ones(vec![3, 3]).view()), &["`matrix`", "last row"])
}
