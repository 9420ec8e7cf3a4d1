"""Gives each block the margins of its neighbours, in two small tasks for each axis.

Margins pass along one axis after another. What a block lends along a later axis includes its
margins along the earlier ones, so edges and corners need no tasks of their own.
"""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._dask import da, dask

Margins = Mapping[int, tuple[int, int]]
"""For some axes, the samples that a block needs before it and after it."""


class _Side(NamedTuple):
    """One margin of a block."""

    axis: int
    step: int
    """The way to the neighbour that lends it: -1 or 1."""
    width: int


def with_margins(array: Any, margins: Margins, part: Callable[[Any], Any]) -> Any:
    """`part` of each block of `array`, with margins wherever it has a neighbour."""
    sides = [
        _Side(axis, step, width)
        for axis, widths in margins.items()
        for step, width in zip((-1, 1), widths, strict=True)
        if width
    ]
    token = dask.base.tokenize(array, sides, part)
    name, lent = f"with-margins-{token}", f"margin-{token}"

    def has(side: _Side, index: int) -> bool:
        return bool(0 <= index + side.step < array.numblocks[side.axis])

    def task(at: tuple[int, ...], borrowed: list[_Side], cut: _Side | None) -> tuple[Any, ...]:
        keys = [(lent, side.axis, side.step, *at) for side in borrowed]
        return (functools.partial(_join, part, borrowed, cut), (array.name, *at), *keys)

    tasks: dict[Any, Any] = {}
    for at in itertools.product(*map(range, array.numblocks)):
        own = [side for side in sides if has(side, at[side.axis])]
        tasks[(name, *at)] = task(at, own, None)
        for side in own:
            lender = (*at[: side.axis], at[side.axis] + side.step, *at[side.axis + 1 :])
            earlier = [each for each in own if each.axis < side.axis]
            tasks[(lent, side.axis, side.step, *at)] = task(lender, earlier, side)

    def extended(axis: int, index: int, length: int) -> int:
        return length + sum(side.width for side in sides if side.axis == axis and has(side, index))

    chunks = tuple(
        tuple(extended(axis, *each) for each in enumerate(lengths))
        for axis, lengths in enumerate(array.chunks)
    )
    graph = dask.highlevelgraph.HighLevelGraph.from_collections(name, tasks, [array])
    return da.Array(graph, name, chunks, meta=array._meta)


def _join(
    part: Callable[[Any], Any], sides: list[_Side], cut: _Side | None, block: Any, *margins: Any
) -> Any:
    """A copy of `block` within its `margins`, or of what a neighbour needs as margin `cut`."""
    pieces = [part(block), *margins]
    if cut is not None:
        kept = slice(-cut.width, None) if cut.step < 0 else slice(cut.width)
        pieces = [piece[(slice(None),) * cut.axis + (kept,)] for piece in pieces]
    middle, *rims = pieces
    widths = np.zeros((middle.ndim, 2), np.intp)
    for side in sides:
        widths[side.axis, int(side.step > 0)] = side.width
    whole = np.empty(middle.shape + widths.sum(axis=1), middle.dtype)
    inner = [slice(lead, lead + n) for lead, n in zip(widths[:, 0], middle.shape, strict=True)]
    whole[tuple(inner)] = middle
    for (axis, step, width), rim in zip(sides, rims, strict=True):
        place = slice(width) if step < 0 else slice(-width, None)
        whole[(slice(None),) * axis + (place, *inner[axis + 1 :])] = rim
    return whole
