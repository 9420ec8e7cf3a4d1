"""Spatial-frequency bands of images and volumes."""

from collections.abc import Sequence
from typing import cast

from . import _native
from ._native import defaults
from ._types import Array, ChannelAxis, DeviceLike


def sfego(
    image: Array,
    radius: int,
    *,
    ratio: float = defaults.sfego.ratio,
    antialias: bool | None = defaults.sfego.antialias,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.sfego.batch,
    check_finite: bool = defaults.sfego.check_finite,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Array:
    """The structure of about `ratio` * `radius` pixels, as float32 that is positive where bright.

    Args:
        radius: 1 to 64 in 2D, and 1 to 10 in 3D.
        ratio: The image is shrunk by this first, and the band enlarged back.
        antialias: Whether that shrinking is antialiased. None means only in 3D.
    """
    return cast(Array, _native.sfego(locals()))


def sfego_bands(
    image: Array,
    scales: Sequence[tuple[float, int]] | None = defaults.sfego_bands.scales,
    *,
    antialias: bool | None = defaults.sfego_bands.antialias,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.sfego_bands.batch,
    check_finite: bool = defaults.sfego_bands.check_finite,
    device: DeviceLike = "auto",
    out: Sequence[Array] | None = None,
) -> list[Array]:
    """One `sfego` band for each (ratio, radius) of `scales`. None runs from fine to coarse."""
    return cast("list[Array]", _native.sfego_bands(locals()))
