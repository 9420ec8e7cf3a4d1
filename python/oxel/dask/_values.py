"""The check for values that an operation refuses, over all blocks of an array."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ._blocks import Blocks, boxed, each_block, gathered
from ._dask import graphs


class _Found(NamedTuple):
    """Some values of one block. The least of these tuples is the first in the array."""

    first: list[int]
    value: float
    total: int


def checked(name: str, array: Any, *, is_held: bool) -> Any:
    """`array`, whose blocks come only once none has a value that the argument `name` may not have.

    Unless the whole array `is_held` in any case, they are made a second time rather than kept.
    """
    if array.dtype.kind not in ("fi" if name == "weight" else "f"):
        return array
    found = each_block(partial(_search, name, Blocks(array, {})), array.chunks, array)
    verdict = gathered(partial(_refuse, name), found)
    if is_held:
        return array.map_blocks(graphs.chunks.bind, verdict, meta=array._meta, dtype=array.dtype)
    return graphs.bind(array, verdict)


def _search(name: str, blocks: Blocks, at: tuple[int, ...], block: Any) -> list[_Found | None]:
    """A block's values that are not finite as float32, and a weight's negative ones."""
    with np.errstate(over="ignore"):
        values = block.astype(np.float32, copy=False)

    def find(is_bad: Any) -> _Found | None:
        if not is_bad.any():
            return None
        first = np.unravel_index(is_bad.argmax(), is_bad.shape)
        return _Found(np.add(first, blocks.corner(at)).tolist(), values[first], is_bad.sum())

    return [find(~np.isfinite(values)), find(values < 0) if name == "weight" else None]


def _refuse(name: str, found: list[list[_Found | None]]) -> Any:
    not_finite, negative = ([each for each in kind if each] for kind in zip(*found, strict=True))
    if not_finite:
        count, first = sum(each.total for each in not_finite), min(not_finite).first
        values = f"{count} NaN or infinite value(s) as f32"
        raise ValueError(f"`{name}` has {values}, the first at {first}")
    if negative:
        first, value, _ = min(negative)
        raise ValueError(f"`{name}` is {value:g} at {first}, but must be at least 0")
    return boxed(None)
