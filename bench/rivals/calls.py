"""What a call costs besides its kernels: host time, transfers, importing and compiling."""

import os
import statistics
import subprocess
import sys
from functools import partial

import numpy as np
from table import Row, Table, median_ms, photo, require_close

import oxel

FIRST_CALLS = [
    "fgp_tv(image)",
    "fgp_tv(image.reshape(64, 64, 64))",
    "diffusion4(image)",
    "nlm(image)",
    "sfego_bands(grey)",
    "match_template(grey, grey[:33, :33])",
    "sort(image.ravel())",
    "resize(grey, (100, 100))",
    "warp_affine(grey, np.eye(3) * [0.9, 1.1, 1])",
    "remove_red_eye(np.dstack([grey] * 3))",
]


def host_time(library: str) -> Row:
    import cupy
    import torch

    image, repeats = photo(64, 64), 200
    resident = cupy.asarray(image) if library == "CuPy" else torch.tensor(image, device="cuda")
    batch = torch.tensor(image, device="cuda")[None, None]
    require_close(oxel.resize(resident, (32, 32)), oxel.resize(image, (32, 32), device="cpu"), 1e-5)
    interpolate = partial(torch.nn.functional.interpolate, mode="bilinear", antialias=True)

    def each_ms(resize: partial[object]) -> float:
        resize()
        return median_ms(lambda: all(resize() is not None for _ in range(repeats))) / repeats

    ours, theirs = partial(oxel.resize, resident, (32, 32)), partial(interpolate, batch, (32, 32))
    return {"ms": each_ms(ours), "rival": "PyTorch", "rival_ms": each_ms(theirs)}


def transfer(direction: str) -> Row:
    import cupy

    host = np.arange(1 << 27, dtype=np.float32)
    resident, out = cupy.asarray(host), cupy.empty_like(host)
    # Noise of strength 0 copies, and its kernel adds 0.4 ms.
    if direction == "up":
        ours, theirs = partial(oxel.add_noise, host, 0, out=out), partial(out.set, host)
    else:
        ours, theirs = lambda: oxel.add_noise(resident, 0, out=np.empty_like(host)), resident.get
    assert cupy.array_equal(cupy.asarray(ours()), resident)

    def copy_ms(copy: partial[object]) -> float:
        return median_ms(lambda: (copy(), cupy.cuda.Device().synchronize()))

    return {"ms": copy_ms(ours), "rival": "CuPy", "rival_ms": copy_ms(theirs)}


def fresh_ms(set_up: str, statement: str) -> float:
    """The time of `statement` in a new interpreter, whose driver has no compiled kernels."""
    clock = "time.perf_counter()"
    script = f"import time; {set_up}; t = {clock}; {statement}; print({clock} - t)"
    environment = os.environ | {"CUDA_CACHE_DISABLE": "1"}
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment)) * 1e3


def first_call(call: str) -> Row:
    set_up = (
        "import numpy as np, oxel; image = np.random.default_rng(0).random((512, 512), 'f4'); "
        "grey = np.uint8(image * 255)"
    )
    statement = f"oxel.{call.removesuffix(')')}, device='cuda:0')"
    return {"ms": fresh_ms(set_up, statement)}


def import_time() -> Row:
    return {"ms": statistics.median(fresh_ms("import numpy", "import oxel") for _ in range(3))}


def run(table: Table) -> None:
    for library in "CuPy", "PyTorch":
        table.row(f"call: host time of a 64x64 resize, {library}", partial(host_time, library))
    for direction in "up", "down":
        table.row(f"call: 512 MB {direction}", partial(transfer, direction))
    table.row("call: import after NumPy's", import_time)
    for call in FIRST_CALLS:
        table.row(f"first: `{call}`", partial(first_call, call))
