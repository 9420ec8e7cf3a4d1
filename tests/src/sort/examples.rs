//! Golden files, known traps, kinds of array and bad input.

use super::reference::{require_indices, require_taken};
use crate::support::{compare::require_error, golden, random};
use anyhow::{Result, ensure};
use ndarray::{Array1, Array2, arr0, array, s};
use oxel::{
    AnyArray, Device, DeviceArray, Operation,
    sort::{Argsort, Sort, SortPairs, TopK},
};

tests!(on Cpu, Gpu: matches_golden_files, puts_every_nan_last, breaks_ties_by_index, takes_strided_arrays, refuses_bad_input);
tests!(on Gpu: leaves_device_inputs_untouched);

fn matches_golden_files(device: &Device) -> Result<()> {
    golden::check("matching", &["sort", "argsort"], |case| {
        let (keys, descending) = (&case.inputs[0], case.params["descending"] == true);
        Ok(match case.op.as_str() {
            "sort" => Sort::new().descending(descending).run(device, keys)?,
            _ => Argsort::new().descending(descending).run(device, keys)?,
        })
    })
}

fn puts_every_nan_last(device: &Device) -> Result<()> {
    let keys = array![3.0, f32::NAN, 1.0, -f32::NAN, f32::NEG_INFINITY].into();
    require_taken(&Sort::new().run(device, &keys)?, &keys, &[4, 2, 0, 1, 3])?;
    require_taken(&Sort::new().descending(true).run(device, &keys)?, &keys, &[0, 2, 4, 1, 3])?;
    require_indices(&TopK::new(5).run(device, &keys)?.1, &[0, 2, 4, 1, 3])
}

fn breaks_ties_by_index(device: &Device) -> Result<()> {
    let (zeros, equal): (AnyArray, AnyArray) =
        (array![0.0_f32, -0.0, 0.0, -0.0].into(), Array1::from_elem(1000, 0.5_f32).into());
    for descending in [false, true] {
        require_indices(
            &Argsort::new().descending(descending).run(device, &zeros)?,
            &[0, 1, 2, 3],
        )?;
        require_taken(
            &Sort::new().descending(descending).run(device, &zeros)?,
            &zeros,
            &[0, 1, 2, 3],
        )?;
        require_indices(&TopK::new(3).descending(descending).run(device, &equal)?.1, &[0, 1, 2])?;
    }
    Ok(())
}

fn takes_strided_arrays(device: &Device) -> Result<()> {
    // Neighbours this large would merge if a copy went by way of `f32`.
    let keys = array![i64::MAX, 0, i64::MAX - 2, 0, i64::MAX - 1];
    let (values, mut out) = (array![[1_u8, 2], [3, 4], [5, 6]], Array2::<i64>::zeros((3, 2)));
    let mut sorted_values = Array1::<u8>::zeros(3);
    let targets = vec![out.slice_mut(s![..;-1, 1]).into(), (&mut sorted_values).into()];
    SortPairs::new().run_into(device, keys.slice(s![..;-2]), values.column(1), targets)?;
    ensure!(
        out == array![[0, i64::MAX], [0, i64::MAX - 1], [0, i64::MAX - 2]],
        "the keys are {out}"
    );
    ensure!(sorted_values == array![4, 2, 6], "the values are {sorted_values}");
    Ok(())
}

fn leaves_device_inputs_untouched(device: &Device) -> Result<()> {
    let (keys, values) = (random::<f32>(&[3000], 1), random::<u16>(&[3000], 2));
    let on_gpu = (DeviceArray::upload(device, &keys)?, DeviceArray::upload(device, &values)?);
    let sorted = SortPairs::new().run(device, &on_gpu.0, &on_gpu.1)?;
    let expected = SortPairs::new().run(&Device::cpu(), &keys, &values)?;
    ensure!((sorted.0.download()?, sorted.1.download()?) == expected, "the devices disagree");
    ensure!((on_gpu.0.download()?, on_gpu.1.download()?) == (keys, values), "the inputs changed");
    Ok(())
}

fn refuses_bad_input(device: &Device) -> Result<()> {
    let (keys, square) = (array![3_i32, 1, 2], Array2::<i32>::zeros((3, 3)));
    require_error(Sort::new().run(device, &square), &["keys", "[3, 3]", "ravel"])?;
    require_error(Argsort::new().run(device, &arr0(1.0_f32)), &["keys", "one-dimensional"])?;
    require_error(TopK::new(1).run(device, &square), &["keys", "ravel"])?;
    require_error(TopK::new(4).run(device, &keys), &["`k` is 4", "3"])?;
    require_error(SortPairs::new().run(device, &keys, &square), &["values", "ravel"])?;
    require_error(SortPairs::new().run(device, &keys, &array![1_u8]), &["values", "[1]", "3"])?;

    let (mut floats, mut short) = (Array1::<f32>::zeros(3), Array1::<i64>::zeros(2));
    require_error(Sort::new().run_into(device, &keys, &mut floats), &["out", "f32", "i32"])?;
    require_error(Argsort::new().run_into(device, &keys, &mut short), &["out", "[2]", "[3]"])?;
    require_error(
        TopK::new(2).run_into(device, &keys, vec![(&mut short).into()]),
        &["out", "2 arrays"],
    )?;
    let out = vec![(&mut floats).into(), (&mut short).into()];
    require_error(TopK::new(3).run_into(device, &array![1.0_f32, 2.0, 3.0], out), &["out", "[2]"])
}
