"""Template matching by normalised cross-correlation."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, cast

from . import _native
from ._native import defaults
from ._types import Array, ArrayLike, ChannelAxis, DeviceLike

Mode: TypeAlias = Literal["valid", "same"]
Combine: TypeAlias = Literal["joint", "mean", "product"]


def match_template(
    image: Array,
    template: ArrayLike,
    *,
    mode: Mode = defaults.match_template.mode,
    mask: ArrayLike | None = defaults.match_template.mask,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.match_template.batch,
    combine: Combine = defaults.match_template.combine,
    check_finite: bool = defaults.match_template.check_finite,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Array:
    """How well `template` matches each window of an image or a volume: float32 from -1 to 1.

    A constant window or template scores exactly 0.

    Args:
        mode: "valid" scores the windows inside the image, by their first corner. "same" scores one
            centred on each pixel, and repeats the edges.
        mask: Weights of the template's pixels, such as its alpha plane.
        combine: "joint" correlates all channels as one; the others combine their scores.
    """
    return cast(Array, _native.match_template(locals()))


def find_matches(
    image: Array,
    template: ArrayLike,
    *,
    threshold: float = defaults.find_matches.threshold,
    count: int | None = defaults.find_matches.count,
    min_distance: int | Sequence[int] | None = defaults.find_matches.min_distance,
    subpixel: bool = False,
    mode: Mode = defaults.find_matches.mode,
    mask: ArrayLike | None = defaults.find_matches.mask,
    channel_axis: ChannelAxis = ...,
    batch: bool = defaults.find_matches.batch,
    combine: Combine = defaults.find_matches.combine,
    check_finite: bool = defaults.find_matches.check_finite,
    device: DeviceLike = "auto",
) -> tuple[Array, Array]:
    """The positions and scores of the peaks of `match_template`, best first.

    Args:
        threshold: The least score.
        count: The most peaks, in each frame of a batch.
        min_distance: A peak beats every score this near: one number, or one for each axis. None is
            half the template's side.
        subpixel: Refines the positions by a parabola, and makes them float64.
    """
    return cast("tuple[Array, Array]", _native.find_matches(locals()))
