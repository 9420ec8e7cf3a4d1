"""Red-eye removal, for RGB and RGBA pictures of shape (height, width, 3 or 4)."""

from typing import Literal, cast

from . import _native
from ._native import defaults
from ._types import Array, ArrayLike, DeviceLike


def remove_red_eye(
    image: Array,
    template: ArrayLike | None = None,
    *,
    method: Literal["auto", "classic"] = defaults.remove_red_eye.method,
    threshold: float = defaults.remove_red_eye.threshold,
    max_radius: float | None = defaults.remove_red_eye.max_radius,
    verify: bool = defaults.remove_red_eye.verify,
    count: int = defaults.remove_red_eye.count,
    box: int = defaults.remove_red_eye.box,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Array:
    """Darkens red pupils. Every other pixel keeps its bits.

    "auto" mends the eyes that `find_red_eyes` finds, and takes its arguments. "classic" needs a
    `template`, and always takes the red out of a square of radius `box` round each of the `count`
    best matches.
    """
    return cast(Array, _native.remove_red_eye(locals()))


def find_red_eyes(
    image: Array,
    template: ArrayLike | None = None,
    *,
    threshold: float = defaults.find_red_eyes.threshold,
    max_radius: float | None = defaults.find_red_eyes.max_radius,
    verify: bool = defaults.find_red_eyes.verify,
    device: DeviceLike = "auto",
) -> Array:
    """The red eyes in a picture, as float32 rows of y, x, radius and score.

    Args:
        template: A picture of one red eye, centred. None looks for a red disc.
        threshold: The least score of a match.
        max_radius: The largest pupil, in pixels. None chooses it from the picture's size.
        verify: Requires skin round each pupil. Turn it off for animals and face paint.
    """
    return cast(Array, _native.find_red_eyes(locals()))
