"""Blocks with margins, and the two shapes of task that everything here is made of."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native
from ._dask import da, dask
from ._margins import Margins, with_margins

_NO_MARGIN = (0, 0)


class Blocks:
    """Chunks near those of an array, each larger than the margins that it lends its neighbours."""

    def __init__(self, array: Any, margins: Margins) -> None:
        self.shape: tuple[int, ...] = array.shape
        self.chunks = tuple(
            _even(chunks, max(margins[axis]) + 1) if axis in margins else chunks
            for axis, chunks in enumerate(array.chunks)
        )
        self.margins = {axis: pair for axis, pair in margins.items() if len(self.chunks[axis]) > 1}

    def extend(self, array: Any, part: Callable[[Any], Any] = np.asarray) -> Any:
        """`part` of each of these chunks of `array`, with its margins. Leading axes stay whole."""
        lead = array.ndim - len(self.chunks)
        depth = {lead + axis: pair for axis, pair in sorted(self.margins.items())}
        array = array.rechunk((-1,) * lead + self.chunks)
        return with_margins(array, depth, part)

    def owned(self, at: tuple[int, ...]) -> tuple[slice, ...]:
        """The part of block number `at` that is not margin."""
        starts = [self._before(axis, index) for axis, index in enumerate(at)]
        sides = [chunks[index] for chunks, index in zip(self.chunks, at, strict=True)]
        return tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))

    def corner(self, at: tuple[int, ...]) -> list[int]:
        """Where in the array block number `at` starts, with its margins."""
        return [
            sum(self.chunks[axis][:index]) - self._before(axis, index)
            for axis, index in enumerate(at)
        ]

    def _before(self, axis: int, index: int) -> int:
        return self.margins.get(axis, _NO_MARGIN)[0] if index else 0


def _even(chunks: tuple[int, ...], least: int) -> tuple[int, ...]:
    """Chunks of one aligned size. A rest shorter than `least` joins the last."""
    side = max(*chunks, least)
    side += -side % _native.BLOCK_ALIGNMENT
    count, rest = divmod(sum(chunks), side)
    if rest >= least or count == 0:
        return (side,) * count + (rest,)
    return (side,) * (count - 1) + (side + rest,)


def each_block(function: Callable[..., Any], chunks: Any, *arrays: Any) -> Any:
    """`function(block's number, *blocks)` for each block. An array without axes goes to all."""
    meta = np.empty((0,) * len(chunks), np.float32)
    task = functools.partial(_numbered, function)
    name = dask.utils.funcname(function).strip("_")
    name = f"{name}-{dask.base.tokenize(task, chunks, *arrays)}"
    return da.map_blocks(task, *arrays, chunks=chunks, meta=meta, dtype=meta.dtype, name=name)


def _numbered(function: Callable[..., Any], *blocks: Any, block_id: Any = None) -> Any:
    return function(block_id, *blocks)


def gathered(function: Callable[..., Any], *arrays: Any) -> Any:
    """A lazy value, as an array without axes: `function` of each array's blocks, as lists.

    `dask.delayed` would optimise the graph so far on its own, and so have it run again.
    """
    name = f"{dask.utils.funcname(function).strip('_')}-{dask.base.tokenize(function, *arrays)}"
    task = (function, *(list(dask.core.flatten(array.__dask_keys__())) for array in arrays))
    graph = dask.highlevelgraph.HighLevelGraph.from_collections(name, {(name,): task}, arrays)
    return da.Array(graph, name, (), meta=np.empty((), object))


def boxed(value: Any) -> Any:
    """`value` in an array without axes, as Dask's results must be."""
    box = np.empty((), object)
    box[()] = value
    return box
