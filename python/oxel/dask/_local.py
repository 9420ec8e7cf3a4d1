"""Operations in one round, where a block with its margins is all that its result needs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import oxel

from ._blocks import Blocks, boxed, each_block, gathered
from ._call import Arguments, lazy, noise_sample, plain, spatial_axes, stand_in
from ._dask import da
from ._values import checked

_ON_CPU: Arguments = {"device": "cpu"}


def _whole_channels(image: Any, arguments: Arguments) -> Any:
    axis = arguments["channel_axis"]
    return image if axis is None else image.rechunk({axis: -1})


def _nlm(image: Any, arguments: Arguments) -> Any:
    return_info = arguments.pop("return_info")
    _, given = oxel.nlm(stand_in(image), **arguments | _ON_CPU, return_info=True)
    if arguments["check_finite"]:
        image = checked("image", image, is_held=arguments["h"] is None)
    if arguments["h"] is None:
        # One machine samples the noise with the channels before the spatial axes.
        axis, first = arguments["channel_axis"], int(arguments["batch"])
        planar = image if axis is None else da.moveaxis(image, axis, first)
        sample = noise_sample(planar, arguments | {"channel_axis": None if axis is None else first})
        info = gathered(partial(_strength, arguments["sigma"]), sample)
    else:
        info = gathered(partial(boxed, given))
    reach = arguments["search_radius"] + arguments["patch_radius"]
    margins = dict.fromkeys(spatial_axes(image, arguments), (reach, reach))
    blocks = Blocks(_whole_channels(image, arguments), margins)
    denoise = partial(_denoise, blocks, arguments)
    result = each_block(denoise, blocks.chunks, blocks.extend(image), info).rechunk(image.chunks)
    return (result, info) if return_info else result


def _strength(sigma: float | None, samples: list[Any]) -> Any:
    nlm: Callable[..., Any] = partial(oxel.nlm, search_radius=0, check_finite=False, device="cpu")
    return boxed(nlm(samples[0], sigma=sigma, batch=True, channel_axis=None, return_info=True)[1])


def _denoise(
    blocks: Blocks, arguments: Arguments, at: tuple[int, ...], block: Any, info: Any
) -> Any:
    return oxel.nlm(block, **arguments | info.item().values)[blocks.owned(at)].copy()


def _match_template(image: Any, arguments: Arguments) -> Any:
    template = arguments["template"] = plain("template", arguments["template"])
    sides = ([0] * image.ndim + list(template.shape))[-image.ndim :]
    small = np.zeros(np.minimum(image.shape, np.add(sides, 1)), np.uint8)
    oxel.match_template(small, **arguments | _ON_CPU)
    if arguments["check_finite"]:
        image = checked("image", image, is_held=False)

    spatial, is_valid = spatial_axes(image, arguments), arguments["mode"] == "valid"
    leads = {axis: 0 if is_valid else sides[axis] // 2 for axis in spatial}
    margins = {axis: (lead, sides[axis] - 1 - lead) for axis, lead in leads.items()}
    blocks = Blocks(_whole_channels(image, arguments), margins)
    chunks = [list(chunks) for chunks in blocks.chunks]
    for axis in spatial:
        chunks[axis][-1] -= sides[axis] - 1 if is_valid else 0
    channel_axis = arguments["channel_axis"]
    if channel_axis is not None:
        chunks[channel_axis] = [1]
    score = partial(_score, blocks, arguments)
    scores = each_block(score, tuple(map(tuple, chunks)), blocks.extend(image))
    scores = scores.rechunk(image.chunksize)
    return scores if channel_axis is None else scores.squeeze(channel_axis)


def _score(blocks: Blocks, arguments: Arguments, at: tuple[int, ...], block: Any) -> Any:
    scores, axis = oxel.match_template(block, **arguments), arguments["channel_axis"]
    return np.expand_dims(scores, () if axis is None else axis)[blocks.owned(at)].copy()


nlm = lazy(oxel.nlm, _nlm)
match_template = lazy(oxel.match_template, _match_template)
