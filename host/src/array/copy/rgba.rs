//! The GPU's short cut between four planes and their pixels.

use super::{Strided, walk::Walk};
use crate::{Result, device::Gpu};
use kernels_gpu::{
    array::{WOVEN_PIXELS, weave},
    geometry::alpha::RGBA,
};

/// Makes the copy if it is of that kind, and tells whether it was.
///
/// # Safety
/// As for [`super::copy`], with both arrays on `gpu`, and `walk` is theirs.
pub unsafe fn copy(gpu: &Gpu, from: &Strided, to: &Strided, walk: &Walk) -> Result<bool> {
    let size = to.dtype.size();
    // The walk is in the target's order, so joining has the channels innermost.
    let joins = walk.sides[0] == RGBA;
    let [inner, outer, images, ..] = walk.sides;
    let (len, pixels) = if joins { (outer, to) } else { (inner, from) };
    let steps = [outer, 1, RGBA * len].map(|samples| (samples * size) as isize);
    let is_woven = from.dtype == to.dtype
        && size <= 2
        && (inner * outer, walk.len) == (RGBA * len, RGBA * len * images)
        && walk.from_strides[..2] == steps[..2]
        && (images == 1 || walk.from_strides[2] == steps[2])
        && to.is_packed();
    let is_aligned = pixels.address.is_multiple_of(RGBA * size);
    if !is_woven || !is_aligned || len < WOVEN_PIXELS || images > u16::MAX.into() {
        return Ok(false);
    }
    let (grid, from, to) = ([len.div_ceil(WOVEN_PIXELS), images], from.address, to.address);
    // SAFETY: both arrays are dense stacks of such images, and the pixels are aligned.
    unsafe {
        match (size, joins) {
            (1, true) => gpu.launch(weave::<u8, true>(), grid, (from as _, to as _, len)),
            (1, false) => gpu.launch(weave::<u8, false>(), grid, (from as _, to as _, len)),
            (_, true) => gpu.launch(weave::<u16, true>(), grid, (from as _, to as _, len)),
            (_, false) => gpu.launch(weave::<u16, false>(), grid, (from as _, to as _, len)),
        }
    }
    .map(|()| true)
}
