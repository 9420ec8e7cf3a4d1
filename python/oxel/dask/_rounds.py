"""The iterative methods, in rounds between which blocks pass the margins of their state.

A round's outcome is a stack for each block: its result so far, and then its state.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import getitem, itemgetter
from typing import Any

import numpy as np

import oxel

from .. import _native
from .._types import Info
from ._blocks import Blocks, boxed, each_block, gathered
from ._call import Arguments, as_dask, lazy, noise_sample, spatial_axes, stand_in
from ._dask import da, dask
from ._values import checked

_SIDES_A_MARGIN = 8
"""Wider margins mean fewer rounds, but more work done twice."""
_LEAST_MARGIN = 16
_MOST_ADVANCES = 10_000
"""Blocks times rounds. With its margins, each is up to 9 tasks for the scheduler."""


@dataclass(frozen=True)
class _Status:
    """How far the run on one image has come."""

    info: Info
    is_over: bool
    bounds: tuple[float, float] = (0, 0)
    """The least and the greatest value of the image, where it runs in rounds."""


@dataclass(frozen=True)
class _Call:
    """A method with its arguments, apart from the arrays."""

    function: Callable[..., Any]
    arguments: Arguments
    names: tuple[str, ...]
    """Those of the arrays: the image, and any weight map and reference."""

    def run(self, arrays: Any, **changed: Any) -> Any:
        named = dict(zip(self.names, arrays, strict=True))
        return self.function(**self.arguments | named | changed, return_info=True)

    def native(self, arrays: Any, **changed: Any) -> Arguments:
        """The arguments for the native module, for blocks of one image."""
        named = dict(zip(self.names, arrays, strict=True))
        grey = {"method": self.function.__name__, "channel_axis": None, "batch": False}
        return self.arguments | named | grey | changed


def regulariser(function: Callable[..., Any]) -> Callable[..., Any]:
    """The lazy form of an iterative method."""
    lazy_form: Callable[..., Any] = lazy(function, partial(_regularise, function))
    return lazy_form


def _regularise(function: Callable[..., Any], image: Any, arguments: Arguments) -> Any:
    return_info, given = arguments.pop("return_info"), {"image": image}
    for name in ("weight", "reference"):
        if np.ndim(arguments.get(name, 0)) > 0:
            given[name] = as_dask(name, arguments.pop(name))
            if given[name].shape != image.shape:
                shapes = f"{given[name].shape}, but must be of the image's shape, {image.shape}"
                raise ValueError(f"`{name}` is of shape {shapes}")
    if arguments["check_finite"]:
        given = {name: checked(name, array, is_held=True) for name, array in given.items()}
    call = _Call(function, arguments, tuple(given))
    arrays = [array.rechunk(image.chunks) for array in given.values()]
    start, spatial = _start(call, arrays), spatial_axes(image, arguments)
    if all(image.numblocks[axis] == 1 for axis in spatial) or arguments["iterations"] == 0:
        pairs = each_block(partial(_solve, call), image.chunks, *arrays, start)
        result, statuses = _item(pairs, 0), [_item(pairs, 1)]
    else:
        result, statuses = _each_image(call, arrays, spatial, start)
    result = result.rechunk(image.chunks)
    return (result, gathered(_worst, *statuses)) if return_info else result


def _start(call: _Call, arrays: list[Any]) -> Any:
    """The lazy status before the first iteration, with the values that the whole input decides."""
    image, small = arrays[0], stand_in(arrays[0])
    facts = {}
    if "noise" in _settle(call, small, ()).info.values and call.arguments["noise"] is None:
        facts["sample"] = noise_sample(image, call.arguments)
    if "reference" in call.names:
        facts |= {"least": da.nanmin(arrays[-1]), "greatest": da.nanmax(arrays[-1])}
    return gathered(partial(_settle, call, small, tuple(facts)), *facts.values())


def _settle(call: _Call, small: Any, names: tuple[str, ...], *values: list[Any]) -> _Status:
    """Runs the method on a `small` array that has the noise and the range of the whole."""
    facts = {name: value for name, (value,) in zip(names, values, strict=True)}
    noise = call.arguments["noise"]
    if "sample" in facts:
        noise = oxel.estimate_noise(facts["sample"], batch=True, channel_axis=None, device="cpu")
    reference = np.full_like(small, facts.get("least", 0))
    reference.flat[0] = facts.get("greatest", 0)
    arrays = [reference if name == "reference" else small for name in call.names]
    iterations = min(call.arguments["iterations"], 1)
    _, info = call.run(arrays, noise=noise, iterations=iterations, device="cpu")
    return _Status(info._replace(change=None), is_over=info.iterations == 0)


def _solve(call: _Call, _at: tuple[int, ...], *given: Any) -> tuple[Any, _Status]:
    """The whole run, on a block of whole images. If it is over at the start, they come back."""
    *arrays, start = given
    if start.is_over:
        return call.run(arrays, iterations=0, noise=0)[0], start
    result, info = call.run(arrays, **start.info.values)
    return result, _Status(info, is_over=True)


def _each_image(call: _Call, arrays: list[Any], spatial: list[int], start: Any) -> tuple[Any, Any]:
    """Runs each frame and channel on its own, as each stops on its own."""
    apart = [axis for axis in range(arrays[0].ndim) if axis not in spatial]
    if not apart:
        result, status = _rounds(call, arrays, start)
        return result, [status]
    axis, rest = apart[-1], [each - (each > apart[-1]) for each in spatial]
    results, statuses = [], []
    for index in range(arrays[0].shape[axis]):
        parts = [array[(slice(None),) * axis + (index,)] for array in arrays]
        result, status = _each_image(call, parts, rest, start)
        results.append(result)
        statuses += status
    return da.stack(results, axis), statuses


def _rounds(call: _Call, arrays: list[Any], status: Any) -> tuple[Any, Any]:
    """The result and the last status of one image."""
    image = arrays[0]
    blocks, ends, layers = _plan(call, image)
    given, chunks = [blocks.extend(array[None]) for array in arrays], ((layers,), *blocks.chunks)
    tolerance = call.arguments["tolerance"]
    status = gathered(_with_bounds, status, each_block(_bounds, image.chunks, image))
    before: list[Any] = []
    for done, end in itertools.pairwise([0, *ends]):
        advance = partial(_advance, call, blocks, (done, end), layers)
        pairs = each_block(advance, chunks, status, *given, *before)
        before = [blocks.extend(pairs, itemgetter(0))]
        # Without a test, no block waits for any but its neighbours.
        if tolerance > 0 or end == ends[-1]:
            status = gathered(partial(_judge, tolerance, end), status, _item(pairs, 1))
    return _item(pairs, 0)[0], status


def _plan(call: _Call, image: Any) -> tuple[Blocks, list[int], int]:
    """The blocks, the end of each round and the layers of a stack.

    Where the rounds would make too many tasks, small chunks join up to Dask's preferred size.
    """
    small = [stand_in(image)] * len(call.names)
    most_samples = dask.utils.parse_bytes(dask.config.get("array.chunk-size")) // 4
    while True:
        cut = [axis for axis, count in enumerate(image.numblocks) if count > 1]
        axis = min(cut, key=image.chunksize.__getitem__, default=0)
        wish = max(image.chunksize[axis] // _SIDES_A_MARGIN, _LEAST_MARGIN)
        ends, margin, layers = _native.rounds(call.native(small, margin=wish))
        is_few = image.npartitions * len(ends) <= _MOST_ADVANCES
        if is_few or not cut or 2 * math.prod(image.chunksize) > most_samples:
            return Blocks(image, dict.fromkeys(range(image.ndim), (margin, margin))), ends, layers
        image = image.rechunk({axis: 2 * image.chunksize[axis]})


def _bounds(_at: tuple[int, ...], block: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.array([block.min(), block.max()]).astype(np.float32)


def _with_bounds(statuses: list[_Status], bounds: list[Any]) -> _Status:
    return replace(statuses[0], bounds=(float(np.min(bounds)), float(np.max(bounds))))


def _advance(
    call: _Call,
    blocks: Blocks,
    iterations: tuple[int, int],
    layers: int,
    at: tuple[int, ...],
    status: _Status,
    *stacks: Any,
) -> tuple[Any, Any]:
    """A block's next stack, and its terms of the change. Once the run is over, no state is kept."""
    arrays, owned = [stack[0] for stack in stacks[: len(call.names)]], blocks.owned(at[1:])
    before = stacks[-1] if iterations[0] > 0 else None
    if status.is_over:
        grey = replace(call, arguments=call.arguments | {"channel_axis": None, "batch": False})
        result = _solve(grey, at[1:], *arrays, status)[0] if before is None else before[0]
        return result[owned][None].copy(), None
    ranges = [(each.start, each.stop) for each in owned]
    place = {"round": iterations, "owned": ranges, "before": before, "layers": layers}
    place["bounds"] = status.bounds
    stack, terms = _native.advance(call.native(arrays, **status.info.values, **place))
    return stack, terms


def _judge(tolerance: float, done: int, statuses: list[_Status], terms: list[Any]) -> _Status:
    (status,) = statuses
    if status.is_over:
        return status
    info = status.info._replace(iterations=done)
    if terms[0] is not None:
        test = {"tolerance": tolerance, "done": done, "terms": np.sum(terms, axis=0).tolist()}
        change, converged = _native.judge(test)
        info = info._replace(change=change, converged=converged)
    return replace(status, info=info, is_over=info.converged)


def _item(pairs: Any, index: int) -> Any:
    return pairs.map_blocks(getitem, index, meta=pairs._meta, dtype=pairs.dtype)


def _worst(*statuses: list[_Status]) -> Any:
    infos = [status.info for status in itertools.chain(*statuses)]
    changes = [info.change for info in infos if info.change is not None]
    iterations, converged = max(info.iterations for info in infos), all(i.converged for i in infos)
    return boxed(Info(infos[0].values, iterations, max(changes, default=None), converged))
