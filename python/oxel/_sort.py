"""Stable sorting of 1-D arrays. In both directions NaN comes last, and ties keep their order."""

from typing import cast

from . import _native
from ._native import defaults
from ._types import Array, DeviceLike


def sort(
    keys: Array,
    *,
    descending: bool = defaults.sort.descending,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Array:
    """The keys in order, with NaN last."""
    return cast(Array, _native.sort(locals()))


def argsort(
    keys: Array,
    *,
    descending: bool = defaults.argsort.descending,
    device: DeviceLike = "auto",
    out: Array | None = None,
) -> Array:
    """The int64 indices that sort the keys. Equal keys keep their order, and NaN comes last."""
    return cast(Array, _native.argsort(locals()))


def sort_pairs(
    keys: Array,
    values: Array,
    *,
    descending: bool = defaults.sort_pairs.descending,
    device: DeviceLike = "auto",
    out: tuple[Array, Array] | None = None,
) -> tuple[Array, Array]:
    """The keys in the order of `argsort`, and their values in the same order."""
    first, second = _native.sort_pairs(locals())
    return first, second


def top_k(
    keys: Array,
    k: int,
    *,
    descending: bool = defaults.top_k.descending,
    device: DeviceLike = "auto",
    out: tuple[Array, Array] | None = None,
) -> tuple[Array, Array]:
    """The first `k` keys in the order of `argsort`, and their int64 indices."""
    first, second = _native.top_k(locals())
    return first, second
