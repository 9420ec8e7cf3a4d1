"""One input to one operation, and its neighbours in shape, type and channels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

import oxel

IMAGE, VOLUME = (3000, 3000), (208, 208, 208)
SQUARES = [(side, side) for side in (64, 256, 1024, 16384)]
ODD_IMAGES = [(2999, 3001), (37, 243_247), (243_247, 37)]
ODD_VOLUMES = [(211, 199, 223), (12, 866, 866), (8789, 32, 32)]
WHITE = {"uint8": 255, "uint16": 65535, "int16": 32767}


@dataclass(frozen=True)
class Case:
    sides: tuple[int, ...] = IMAGE
    dtype: str = "float32"
    channels: int = 0
    channels_first: bool = False
    frames: int = 0
    is_fortran: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        words = [self.dtype, "x".join(map(str, self.sides))]
        if self.channels:
            words.append(f"{self.channels} channels {'first' if self.channels_first else 'last'}")
        if self.is_fortran:
            words.append("Fortran order")
        if self.frames:
            words.append(f"batch of {self.frames}")
        return ", ".join(words + [f"{name}={value}" for name, value in self.options.items()])

    def but(self, **options: Any) -> "Case":
        return replace(self, options=self.options | options)

    @property
    def samples(self) -> int:
        return math.prod(self.shape())

    @property
    def white(self) -> float:
        return WHITE.get(self.dtype, 1)

    @property
    def axes(self) -> dict[str, Any]:
        """The keywords that give the axes their roles."""
        axis = int(self.frames > 0) if self.channels_first else -1
        return {"channel_axis": axis if self.channels else None, "batch": self.frames > 0}

    def shape(self, sides: tuple[int, ...] | None = None) -> tuple[int, ...]:
        """The input's shape, or with `sides` that of one frame of another size."""
        frames, channels = [self.frames] * (sides is None), [self.channels]
        spatial = list(sides or self.sides)
        inner = channels + spatial if self.channels_first else spatial + channels
        return tuple(side for side in frames + inner if side)

    def image(self) -> Any:
        if self.is_fortran:
            return _photo(self.shape()[::-1], self.dtype).T
        return _photo(self.shape(), self.dtype)

    def neighbours(self, dtypes: list[str], volumes: bool = True) -> Iterator["Case"]:
        """This case with one thing changed at a time. Most keep its number of samples."""
        for sides in SQUARES + ODD_IMAGES + ([VOLUME, *ODD_VOLUMES] if volumes else []):
            yield replace(self, sides=sides)
        yield from (replace(self, dtype=dtype) for dtype in dtypes if dtype != self.dtype)
        yield replace(self, sides=(64, 64), frames=2197)
        yield replace(self, is_fortran=True)
        for channels in range(1, 6):
            side = round(IMAGE[0] / math.sqrt(channels) / 8) * 8
            for first in False, True:
                yield replace(self, sides=(side, side), channels=channels, channels_first=first)


@lru_cache(maxsize=24)
def _photo(shape: tuple[int, ...], dtype: str) -> Any:
    """Smooth shading, its terraces' edges and noise, made by the library because that is quick."""
    rows = (1, 1, *shape)[-3:] if len(shape) < 3 else (math.prod(shape[:-2]), *shape[-2:])
    coarse = np.random.default_rng(0).random([side // 32 + 2 for side in rows], np.float32)
    terraces = oxel.resize(coarse, [side // 4 + 1 for side in rows], channel_axis=None)
    terraces = (0.2 + 0.4 * terraces + 0.2 * (terraces > 0.5)) * WHITE.get(dtype, 1)
    clean = oxel.resize(terraces.astype(np.float32), rows, channel_axis=None, device="cpu")
    noisy = np.empty(rows, dtype)
    oxel.add_noise(clean, 0.03 * WHITE.get(dtype, 1), seed=0, device="cpu", out=noisy)
    return noisy.reshape(shape)
