"""A call's arguments, and the values that the whole input decides."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import _native
from .._arrays import is_lazy, plain_values
from ._blocks import Blocks, each_block, gathered
from ._dask import da

Arguments: TypeAlias = dict[str, Any]

_REFUSED = ("out", "dual", "progress")


def lazy(function: Callable[..., Any], build: Callable[[Any, Arguments], Any]) -> Any:
    """A function like `function`, which hands `build` a Dask image and the other arguments."""
    signature = inspect.signature(function)
    kept = [each for name, each in signature.parameters.items() if name not in _REFUSED]
    signature = signature.replace(parameters=kept)

    @functools.wraps(function, assigned=("__name__", "__qualname__", "__doc__"), updated=())
    def call(*values: Any, **named: Any) -> Any:
        bound = signature.bind(*values, **named)
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        image = as_dask("image", arguments.pop("image"))
        if np.isnan(image.size):
            raise ValueError("`image` has unknown chunks; call its `compute_chunk_sizes` first")
        # This checks the roles of the axes, which can then be stated for blocks of any shape.
        _native.noise_places({"shape": image.shape, **_axes(arguments)})
        axis = arguments["channel_axis"]
        arguments["channel_axis"] = None if axis in (..., None) else axis % image.ndim
        return build(image, arguments)

    call.__dict__["__signature__"] = signature
    return call


def as_dask(name: str, value: Any) -> Any:
    """The argument `name` as a Dask array of plain blocks."""
    if isinstance(value, list | tuple) and any(map(is_lazy, value)):
        value = [as_dask(name, part) for part in value]
    elif not is_lazy(value):
        value = plain_values(name, value)
    array = da.asanyarray(value)
    # A selection leaves empty chunks.
    if array.size > 0 and any(0 in sizes for sizes in array.chunks):
        array = array.rechunk([tuple(filter(None, sizes)) for sizes in array.chunks])
    meta = np.empty((0,) * array.ndim, array.dtype)
    return array.map_blocks(functools.partial(plain, name), meta=meta, dtype=array.dtype)


def plain(name: str, array: Any) -> Any:
    """`array` as one of NumPy's own, unless that would uncover masked values."""
    return np.asarray(plain_values(name, array))


def _axes(arguments: Arguments) -> Arguments:
    return {name: arguments[name] for name in ("channel_axis", "batch")}


def spatial_axes(image: Any, arguments: Arguments) -> list[int]:
    """The axes that count neither frames nor channels."""
    first = int(arguments["batch"])
    return [axis for axis in range(first, image.ndim) if axis != arguments["channel_axis"]]


def stand_in(image: Any) -> Any:
    """A small array that an operation takes as it does `image`, to check arguments at once."""
    return np.zeros([min(side, 2) for side in image.shape], np.float32)


def noise_sample(image: Any, arguments: Arguments) -> Any:
    """A lazy value: a batch of tiny images, whose estimate of the noise is that of `image`."""
    spatial = spatial_axes(image, arguments)
    blocks = Blocks(image, dict.fromkeys(spatial, (0, 1)))
    cut = functools.partial(_cells, blocks, _axes(arguments), spatial)
    return gathered(np.concatenate, each_block(cut, blocks.chunks, blocks.extend(image)))


def _cells(
    blocks: Blocks, axes: Arguments, spatial: list[int], at: tuple[int, ...], block: Any
) -> Any:
    """The boxes that the estimate samples, of those whose first corner this block owns."""
    flat = _native.noise_places({"shape": blocks.shape, **axes}).astype(np.intp)
    corners = np.transpose(np.unravel_index(flat, blocks.shape)) - blocks.corner(at)
    ends = [owned.stop for owned in blocks.owned(at)]
    corners = corners[((corners >= 0) & (corners < ends)).all(axis=1)]
    sides = [min(side, 2) if axis in spatial else 1 for axis, side in enumerate(blocks.shape)]
    cells = np.lib.stride_tricks.sliding_window_view(block, sides)[tuple(corners.T)]
    return cells.reshape(len(cells), *(sides[axis] for axis in spatial))
