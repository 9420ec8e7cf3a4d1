"""The GPU back end beside PyTorch and CuPy, with the data on the device."""

from functools import partial
from typing import Any

import numpy as np
from table import Row, Table, device_ms, median_ms, photo, race, require_close

import oxel


def resize(side: int, new_side: int, name: str) -> Row:
    import torch

    image, shape = torch.tensor(photo(side, side), device="cuda"), (new_side, new_side)
    theirs = partial(
        torch.nn.functional.interpolate,
        image[None, None],
        shape,
        mode=f"bi{name}",
        antialias=new_side < side,
    )
    expected = oxel.resize(image.cpu(), shape, filter=name, device="cpu")
    return race(
        partial(oxel.resize, image, shape, filter=name),
        {"PyTorch": theirs},
        1e-5,
        expected,
        device_ms,
    )


def turn(*shape: int) -> Row:
    import cupy
    from cupyx.scipy import ndimage
    from scipy.spatial.transform import Rotation

    axis = np.ones(3) / np.sqrt(3) if len(shape) == 3 else np.array([0, 0, 1])
    linear = Rotation.from_rotvec(np.radians(30) * axis).as_matrix()[: len(shape), : len(shape)]
    centre = (np.array(shape) - 1) / 2
    matrix, image = np.c_[linear, centre - linear @ centre], cupy.asarray(photo(*shape))
    theirs = partial(ndimage.affine_transform, image, cupy.asarray(matrix, "f4"), order=1)
    expected = oxel.warp_affine(photo(*shape), matrix, inverse=True, device="cpu")
    return race(
        partial(oxel.warp_affine, image, matrix, inverse=True),
        {"CuPy": theirs},
        1e-4,
        expected,
        device_ms,
    )


def correlate() -> Row:
    import cupy
    from cupyx.scipy import signal

    host = photo(4096, 4096, dtype="uint8")
    image, template = cupy.asarray(host), cupy.asarray(host[40:73, 50:83])
    theirs = partial(signal.fftconvolve, image.astype("f4"), template.astype("f4"), "valid")
    expected = oxel.match_template(host, host[40:73, 50:83], device="cpu")
    ours = partial(oxel.match_template, image, template)
    return race(ours, {"cuFFT, not normalised": theirs}, 1e-5, expected, device_ms)


def order(operation: str, power: int) -> Row:
    import torch

    keys = torch.randn(1 << power, device="cuda")
    if operation == "argsort":
        ours, theirs = partial(oxel.argsort, keys), partial(torch.argsort, keys, stable=True)
    else:
        ours, theirs = lambda: oxel.top_k(keys, 40)[0], lambda: torch.topk(keys, 40)[0]
    return race(ours, {"PyTorch": theirs}, 0, clock=device_ms)


def whole_call(name: str, image: Any, **options: Any) -> Row:
    """From NumPy to NumPy, by the host's clock."""
    call = partial(getattr(oxel, name), image, **options)
    got, expected = call(device="cuda:0"), call(device="cpu")
    for ours, reference in (
        zip(got, expected, strict=True) if name == "sfego_bands" else [(got, expected)]
    ):
        require_close(
            ours, reference, 1e-2 * np.abs(reference).max() if name == "sfego_bands" else 1e-5
        )
    return {"ms": median_ms(partial(call, device="cuda:0"))}


def run(table: Table) -> None:
    for side, new_side, name in (
        (4096, 1365, "linear"),
        (2048, 4096, "linear"),
        (2048, 4096, "cubic"),
    ):
        table.row(
            f"gpu: resize f32 {side}² to {new_side}², {name}", partial(resize, side, new_side, name)
        )
    table.row("gpu: warp_affine f32 4096², 30°", partial(turn, 4096, 4096))
    table.row("gpu: warp_affine f32 256³, 30°", partial(turn, 256, 256, 256))
    table.row("gpu: match_template u8 4096², 33²", correlate)
    for operation in "argsort", "top_k":
        for power in 20, 24:
            table.row(f"gpu: {operation} f32 2^{power}", partial(order, operation, power))

    hundred = {"weight": 0.05, "iterations": 100, "tolerance": 0}
    table.row(
        "numpy: pd_tv 4096², 100 iterations",
        lambda: whole_call("pd_tv", photo(4096, 4096), **hundred),
    )
    table.row(
        "numpy: pd_tv 512³, 100 iterations",
        lambda: whole_call("pd_tv", photo(512, 512, 512), **hundred),
    )
    table.row(
        "numpy: sfego_bands u8 1080x1920",
        lambda: whole_call("sfego_bands", photo(1080, 1920, dtype="uint8")),
    )
    table.row(
        "numpy: remove_red_eye 3000x4000",
        lambda: whole_call("remove_red_eye", photo(3000, 4000, 3, dtype="uint8")),
    )
