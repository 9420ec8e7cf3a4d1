"""Non-local means, and the total variation of an image."""

from typing import Any, cast

from . import _native
from ._native import defaults
from ._types import Array, ArrayLike, ChannelAxis, DeviceLike, Info, Progress


def nlm(
    image: Array,
    h: float | None = defaults.nlm.h,
    *,
    search_radius: int = defaults.nlm.search_radius,
    patch_radius: int = defaults.nlm.patch_radius,
    sigma: float | None = defaults.nlm.sigma,
    patch_sigma: float | None = defaults.nlm.patch_sigma,
    centre_weight: float = defaults.nlm.centre_weight,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.nlm.batch,
    check_finite: bool = defaults.nlm.check_finite,
    return_info: bool = False,
    progress: Progress = None,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Any:
    """Non-local means: averages the pixels nearby whose surroundings look alike.

    Returns the result, or with `return_info` (result, `Info`).

    Args:
        h: How different two patches may be, in the image's units. None chooses it from the noise.
        search_radius: How far to look for like patches.
        patch_radius: The size of the patches.
        sigma: The noise, which is discounted from each difference. None is the estimate if `h`
            is None too, and else 0.
        patch_sigma: Weights a patch by a Gaussian of this width. None weights it evenly.
        centre_weight: The weight of the pixel itself.
        check_finite: Refuses NaN and infinity. Without it they keep their values and do not spread.
    """
    result, info = _native.nlm(locals())
    return (result, Info(*info)) if return_info else result


def total_variation(
    image: ArrayLike,
    *,
    isotropic: bool = defaults.total_variation.isotropic,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.total_variation.batch,
    device: DeviceLike = "auto",
) -> float:
    """The sum of the gradient's lengths: in the 2-norm, or if not `isotropic` the 1-norm."""
    return cast(float, _native.total_variation(locals()))
