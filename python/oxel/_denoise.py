"""Denoisers for images and volumes. All give float32, in the input's units."""

from typing import Any, cast

from . import _native
from ._native import defaults
from ._types import Array, ArrayLike, ChannelAxis, DeviceLike, Info, Progress


def _result(return_info: bool, result: Any, info: tuple[Any, ...]) -> Any:
    return (result, Info(*info)) if return_info else result


def fgp_tv(
    image: Array,
    weight: float | ArrayLike | None = None,
    *,
    iterations: int = defaults.fgp_tv.iterations,
    tolerance: float = defaults.fgp_tv.tolerance,
    isotropic: bool = defaults.fgp_tv.isotropic,
    nonnegative: bool = defaults.fgp_tv.nonnegative,
    dual: ArrayLike | None = None,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.fgp_tv.batch,
    check_finite: bool = defaults.fgp_tv.check_finite,
    return_info: bool = False,
    progress: Progress = None,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Any:
    """Total-variation denoising by fast gradient projection: the method to try first.

    Minimises |u - image|² / 2 + weight * TV(u). Returns u, or with `return_info` (u, `Info`).

    Args:
        weight: How much to smooth, in the image's units: a number, or a map of the image's shape.
            None chooses it from the noise.
        iterations: The most that run.
        tolerance: Stops once an iteration changes u by this share of its distance from the image.
            It is tested every 12 iterations, and 0 runs them all.
        isotropic: False takes the 1-norm of the gradient, which favours edges along the axes.
        nonnegative: Keeps u at or above 0.
        dual: A warm start: float32 of shape (image.ndim, *image.shape), zeros at first. It is
            updated, so that the next call on a similar image needs few iterations.
    """
    return _result(return_info, *_native.fgp_tv(locals()))


def pd_tv(
    image: Array,
    weight: float | ArrayLike | None = None,
    *,
    iterations: int = defaults.pd_tv.iterations,
    tolerance: float = defaults.pd_tv.tolerance,
    isotropic: bool = defaults.pd_tv.isotropic,
    nonnegative: bool = defaults.pd_tv.nonnegative,
    lipschitz: float = defaults.pd_tv.lipschitz,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.pd_tv.batch,
    check_finite: bool = defaults.pd_tv.check_finite,
    return_info: bool = False,
    progress: Progress = None,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Any:
    """Total-variation denoising by a primal-dual method, which needs less memory than `fgp_tv`.

    It has the objective and the arguments of `fgp_tv`. `lipschitz` shortens the dual step, and is
    at least 4 in 2D and 6 in 3D.
    """
    return _result(return_info, *_native.pd_tv(locals()))


def rof_tv(
    image: Array,
    weight: float | ArrayLike | None = None,
    *,
    iterations: int = defaults.rof_tv.iterations,
    step: float = defaults.rof_tv.step,
    tolerance: float = defaults.rof_tv.tolerance,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.rof_tv.batch,
    check_finite: bool = defaults.rof_tv.check_finite,
    return_info: bool = False,
    progress: Progress = None,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Any:
    """Total-variation denoising by explicit descent: the least memory, and the most iterations.

    It has the objective and the arguments of `fgp_tv`, and settles after about 4 / `step`
    iterations.
    """
    return _result(return_info, *_native.rof_tv(locals()))


def diffusion4(
    image: Array,
    weight: float = _native.DIFFUSION4_WEIGHT,
    *,
    edge: float | None = defaults.diffusion4.edge,
    iterations: int = defaults.diffusion4.iterations,
    step: float | None = defaults.diffusion4.step,
    tolerance: float = defaults.diffusion4.tolerance,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.diffusion4.batch,
    check_finite: bool = defaults.diffusion4.check_finite,
    return_info: bool = False,
    progress: Progress = None,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Any:
    """Fourth-order diffusion, which keeps smooth shading free of total variation's staircases.

    Returns the result, or with `return_info` (result, `Info`).

    Args:
        weight: How much to smooth. It has no unit.
        edge: Gradients above this are kept, in the image's units. None chooses it from the noise.
        step: The time step. None is a quarter of the greatest stable one.
        tolerance: As in `fgp_tv`.
    """
    return _result(return_info, *_native.diffusion4(locals()))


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
    """
    return _result(return_info, *_native.nlm(locals()))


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
