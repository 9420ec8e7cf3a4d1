"""PyTorch's and CuPy's calls for the cases that they can do as accurately, on CuPy arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import torch
from cupyx.scipy import ndimage
from table import Call
from torch.nn import functional

from .case import Case
from .operations import matrix, new_sides


def on_floats(case: Case, image: Any, work: Callable[[Any], Any]) -> Call:
    """`work` on PyTorch's layout, with the conversions that integer data needs."""
    tensor = torch.from_dlpack(image)
    tensor = tensor if case.frames else tensor[None]
    if not case.channels:
        tensor = tensor[:, None]
    elif not case.channels_first:
        tensor = tensor.movedim(-1, 1)
    if tensor.is_floating_point():
        return lambda: work(tensor)
    return lambda: work(tensor.float()).round_().to(tensor.dtype)


def resize(case: Case, image: Any) -> dict[str, Call]:
    name, is_image = case.options.get("filter", "linear"), len(case.sides) == 2
    antialias = case.options.get("antialias", True) and case.options["scale"] < 1
    if name == "nearest":
        options: dict[str, Any] = {"mode": "nearest-exact"}
    elif is_image and name in ("linear", "cubic"):
        # Only its antialiased cubic has Pillow's coefficients.
        options = {"mode": f"bi{name}", "antialias": antialias or name == "cubic"}
    elif name == "linear" and not antialias:
        options = {"mode": "trilinear"}
    else:
        return {}
    work = partial(functional.interpolate, size=new_sides(case), **options)
    return {"PyTorch": on_floats(case, image, work)}


def downsample(case: Case, image: Any) -> dict[str, Call]:
    pool = functional.avg_pool2d if len(case.sides) == 2 else functional.avg_pool3d
    work = partial(pool, kernel_size=case.options.get("factor", 2), ceil_mode=True)
    return {"PyTorch": on_floats(case, image, work)}


def warp_affine(case: Case, image: Any) -> dict[str, Call]:
    order = {"nearest": 0, "linear": 1}.get(case.options.get("filter", "linear"))
    if order is None or case.channels or case.frames or "border" in case.options:
        return {}
    where = cupy.asarray(matrix(case), "f4")
    call = partial(ndimage.affine_transform, image, where, order=order, mode="grid-constant")
    return {"CuPy": call}


def sort(case: Case, image: Any, function: str = "sort", **options: Any) -> dict[str, Call]:
    if case.dtype == "uint32":
        return {} if function == "topk" else {"CuPy": partial(getattr(cupy, function), image)}
    return {"PyTorch": partial(getattr(torch, function), torch.from_dlpack(image), **options)}


def add_noise(case: Case, image: Any) -> dict[str, Call]:
    return {"PyTorch": on_floats(case, image, lambda mean: torch.normal(mean, 0.1))}


def for_case(name: str, case: Case, image: Any) -> dict[str, Call]:
    if case.options.get("alpha"):
        return {}
    makers: dict[str, Callable[[Case, Any], dict[str, Call]]] = {
        "resize": resize,
        "downsample": downsample,
        "warp_affine": warp_affine,
        "sort": sort,
        "argsort": partial(sort, function="argsort"),
        "top_k": partial(sort, function="topk", k=case.options.get("k")),
        "add_noise": add_noise,
    }
    return makers[name](case, image) if name in makers else {}
