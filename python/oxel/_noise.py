"""Making noise, and measuring it."""

from typing import cast

from . import _native
from ._native import defaults
from ._types import Array, ArrayLike, ChannelAxis, DeviceLike


def add_noise(
    image: Array,
    sigma: float,
    *,
    seed: int | None = None,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Array:
    """Adds Gaussian noise with the standard deviation `sigma`, in the image's units.

    uint8, uint16 and float32 keep their type, so integers round and saturate; other types become
    float32. A `seed` gives the same result on every device.
    """
    return cast(Array, _native.add_noise(locals()))


def estimate_noise(
    image: ArrayLike,
    *,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.estimate_noise.batch,
    device: DeviceLike = "auto",
) -> float:
    """The standard deviation of an image's noise, from the median of its finest differences.

    Fine texture is taken for noise, and correlated noise is underestimated.
    """
    return cast(float, _native.estimate_noise(locals()))
