"""Resizing, warping and alignment. uint8, uint16 and float32 keep their type."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, cast

from . import _native
from ._native import defaults
from ._types import Array, ArrayLike, ChannelAxis, DeviceLike

ResizeFilter: TypeAlias = Literal["nearest", "linear", "cubic", "lanczos", "area"]
WarpFilter: TypeAlias = Literal["nearest", "linear", "cubic", "lanczos", "distance"]
Border: TypeAlias = Literal["constant", "edge", "reflect", "mirror", "wrap"]
Order: TypeAlias = Literal["yx", "xy"]
Model: TypeAlias = Literal["similarity", "affine"]


def resize(
    image: Array,
    shape: Sequence[int],
    *,
    filter: ResizeFilter = defaults.resize.filter,
    antialias: bool = defaults.resize.antialias,
    alpha: bool = defaults.resize.alpha,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.resize.batch,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Array:
    """Resamples one to three spatial axes to `shape`, as Pillow does.

    Args:
        shape: The new spatial sides, in array order: (height, width).
        antialias: Widens the filter when shrinking. Without it, "linear" is OpenCV's.
        alpha: Whether the last channel is straight alpha, by which the colours are weighted.
    """
    return cast(Array, _native.resize(locals()))


def downsample(
    image: Array,
    factor: int | Sequence[int] = defaults.downsample.factor,
    *,
    alpha: bool = defaults.downsample.alpha,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.downsample.batch,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Array:
    """The mean of each block of `factor` pixels a side: one number, or one for each axis.

    A side n becomes ceil(n / factor), and a block cut short by the edge is the mean of what it has.
    """
    return cast(Array, _native.downsample(locals()))


def pyramid(
    image: Array,
    levels: int | None = defaults.pyramid.levels,
    *,
    factor: int | Sequence[int] = defaults.pyramid.factor,
    alpha: bool = defaults.pyramid.alpha,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.pyramid.batch,
    device: DeviceLike = "auto",
    out: Sequence[Array] | None = None,
) -> list[Array]:
    """A copy of the image, then `downsample` of each level in turn.

    It ends after `levels` entries, or when the shape stops changing.
    """
    return cast("list[Array]", _native.pyramid(locals()))


def warp_affine(
    image: Array,
    matrix: ArrayLike,
    shape: Sequence[int] | None = defaults.warp_affine.shape,
    *,
    filter: WarpFilter = defaults.warp_affine.filter,
    border: Border = defaults.warp_affine.border,
    fill: float | Sequence[float] = defaults.warp_affine.fill,
    inverse: bool = defaults.warp_affine.inverse,
    order: Order = defaults.warp_affine.order,
    batch: bool = defaults.warp_affine.batch,
    alpha: bool = defaults.warp_affine.alpha,
    channel_axis: ChannelAxis = ...,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Array:
    """Moves an image or a volume by `matrix` = [A | b]: what is at p appears at A p + b.

    Args:
        matrix: d x (d + 1), or square. A stack of them gives one warp each, along a new first
            axis, or with `batch` one for each image.
        shape: The output's spatial sides. None keeps the input's.
        border: What lies outside the image. "constant" is `fill`: one value, or one a channel.
        inverse: The matrix says where to look instead, as SciPy's does.
        order: "xy" takes a matrix as OpenCV writes it.
        alpha: As in `resize`.
    """
    return cast(Array, _native.warp_affine(locals()))


def estimate_affine(
    landmarks: ArrayLike,
    targets: ArrayLike,
    *,
    order: Order,
    model: Model = defaults.align.model,
) -> Any:
    """The 2x3 NumPy matrix that best moves `landmarks` to `targets`, both of shape (n, 2).

    Args:
        landmarks: Points in the input. Of shape (B, n, 2), they give B matrices.
        order: Whether points are (y, x) or (x, y). The matrix is in the same order.
        model: "similarity" turns, scales and shifts; "affine" also shears, and needs three points.
    """
    return _native.estimate_affine(locals())


def align(
    image: Array,
    landmarks: ArrayLike,
    targets: ArrayLike,
    shape: Sequence[int] | None = defaults.align.shape,
    *,
    order: Order,
    model: Model = defaults.align.model,
    antialias: bool = defaults.align.antialias,
    filter: WarpFilter = defaults.align.filter,
    border: Border = defaults.align.border,
    fill: float | Sequence[float] = defaults.align.fill,
    batch: bool = defaults.align.batch,
    alpha: bool = defaults.align.alpha,
    channel_axis: ChannelAxis = ...,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Array:
    """Warps an image so that its `landmarks` land on `targets`, in output pixels.

    This is `warp_affine` by `estimate_affine`, and takes their arguments. With `antialias`, an
    image that shrinks by half or more is downsampled first, unless the filter is "nearest".
    """
    return cast(Array, _native.align(locals()))
