"""Types that the functions share."""

from collections.abc import Callable
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias, TypeVar

Array = TypeVar("Array")
"""A NumPy array, a CuPy array or a PyTorch tensor. Results are of the same kind."""

ArrayLike: TypeAlias = Any
"""An array of any of those kinds, or nested lists."""

ChannelAxis: TypeAlias = int | EllipsisType | None
"""The axis of the channels, or None for none. Left out, a colour picture's shape is an error."""

Progress: TypeAlias = Callable[[float], object] | None
"""Called with the fraction done, up to ten times a second and at the end. Raising stops it."""


@dataclass(frozen=True)
class Device:
    """A device with a cap on the memory that each call takes on it."""

    name: str = "auto"
    """One of "auto", "cpu" and "cuda:N"."""
    memory_limit: int | None = None
    """In bytes. Denoisers, SFEGO and `match_template` take larger host arrays in pieces."""

    def __str__(self) -> str:
        return self.name


DeviceLike: TypeAlias = str | Device
"""A device's name, or a `Device`."""


class Info(NamedTuple):
    """What a denoiser did."""

    values: dict[str, float]
    """The parameters that it used, those chosen from the noise included."""
    iterations: int
    """The iterations that ran."""
    change: float | None
    """The relative change at the last stopping test, if there was one."""
    converged: bool
    """Whether that change met the tolerance."""
