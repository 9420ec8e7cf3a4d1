//! Resizing along three axes, in each kernel.

use super::{
    Picture, TYPES, reference,
    resize::{FILTERS, check},
    with_holes,
};
use crate::support::{
    compare::{require_close, to_f64},
    random,
};
use anyhow::Result;
use oxel::{
    DType, Device, Operation,
    geometry::{Resize, ResizeFilter::*},
};

tests!(on Cpu, Gpu: each_way, in_boxes, by_slices);

/// Each axis shrinking and growing, with slices that are aligned and that are not.
fn each_way(device: &Device) -> Result<()> {
    let shapes = [
        ([24, 30, 40], [9, 11, 15]),
        ([9, 11, 15], [40, 61, 67]),
        ([9, 30, 41], [12, 11, 15]),
        ([24, 11, 16], [20, 30, 40]),
        ([5, 64, 80], [33, 64, 80]),
        ([90, 7, 9], [3, 7, 9]),
    ];
    for (case, (input, output)) in shapes.into_iter().enumerate() {
        for dtype in TYPES {
            let resize = Resize::new(output).filter(FILTERS[1 + case % 4]);
            check(device, &Picture::new(dtype, &input, 1), resize)?;
        }
    }
    check(device, &Picture::new(DType::U8, &[6, 9, 20], 3), Resize::new([3, 3, 5]).filter(Area))
}

/// Volumes that take one pass: past several boxes each way, with every remainder of a row, and on
/// either side of the narrowest rows, the most taps and the most growth along z that it takes.
fn in_boxes(device: &Device) -> Result<()> {
    let shapes = [
        ([3, 9, 700], [4, 11, 905]),
        ([7, 22, 661], [3, 9, 245]),
        ([40, 6, 10], [53, 7, 13]),
        ([6, 5, 7], [5, 18, 3]),
        ([5, 6, 3], [7, 9, 5]),
        ([5, 6, 4], [7, 9, 5]),
        ([4, 12, 9], [8, 5, 4]),
        ([4, 12, 9], [9, 5, 4]),
        ([32, 32, 6], [2, 4, 5]),
        ([36, 36, 6], [2, 4, 5]),
    ];
    for (case, (input, output)) in shapes.into_iter().enumerate() {
        for (index, dtype) in TYPES.into_iter().enumerate() {
            let filter = if index == case % 3 { Linear } else { FILTERS[(case + index) % 5] };
            let picture = Picture::new(dtype, &input, if case < 4 { 1 + index } else { 1 });
            check(device, &picture, Resize::new(output).filter(filter))?;
        }
    }
    let holed = with_holes(random(&[6, 9, 12], 0));
    for shape in [[18, 9, 36], [2, 27, 5]] {
        let expected = reference::resize(&to_f64(&holed), &shape, Cubic, true);
        require_close(&Resize::new(shape).filter(Cubic).run(device, &holed)?, &expected, 1e-5)?;
    }
    Ok(())
}

/// Linear enlargements of integers: every remainder of a slice, slices past several tiles, an axis
/// that stays, and either side of the smallest slices and the longest rows.
fn by_slices(device: &Device) -> Result<()> {
    let shapes = [
        ([25, 9, 20], [33, 12, 27]),
        ([3, 30, 41], [7, 39, 53]),
        ([2, 2, 2], [5, 47, 50]),
        ([4, 17, 23], [5, 17, 31]),
        ([3, 150, 4], [4, 411, 5]),
        ([3, 9, 11], [4, 12, 16]),
        ([3, 9, 11], [4, 11, 17]),
        ([9, 4, 900], [12, 5, 1171]),
        ([9, 4, 2900], [12, 5, 3001]),
    ];
    for (case, (input, output)) in shapes.into_iter().enumerate() {
        for dtype in [DType::U8, DType::U16] {
            let picture = Picture::new(dtype, &input, if case < 3 { 1 + case } else { 1 });
            check(
                device,
                &picture,
                Resize::new(output).filter([Linear, Area, Linear, Nearest][case % 4]),
            )?;
        }
    }
    Ok(())
}
