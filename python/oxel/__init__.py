"""GPU image processing for NumPy, CuPy and PyTorch, which also runs fast on the CPU.

Every operation returns the kind of array that it was given. Many share these arguments:

- `device`: "auto", "cpu" or "cuda:N". Data on a GPU stays there, and "auto" sends host data to a
  GPU when that is faster. A `Device` adds a memory limit.
- `out`: an array to fill and return, in place of a new one.
- `channel_axis`: the axis of the channels, or None for none. It is never guessed.
- `batch`: whether the first axis counts separate images.
- `check_finite`: the test for NaN in float data waits for the GPU, and False skips it.

Shapes and coordinates are in array order, (z,) y, x. Values keep their scale.
"""

from . import _native
from ._denoise import nlm, total_variation
from ._geometry import align, downsample, estimate_affine, pyramid, resize, warp_affine
from ._matching import find_matches, match_template
from ._native import CudaError, __version__
from ._noise import add_noise, estimate_noise
from ._red_eye import find_red_eyes, remove_red_eye
from ._regularise import (
    diffusion4,
    fgp_dtv,
    fgp_tv,
    llt_rof,
    nonlinear_diffusion,
    pd_tv,
    rof_tv,
    sb_tv,
    tgv,
)
from ._sfego import sfego, sfego_bands
from ._sort import argsort, sort, sort_pairs, top_k
from ._types import Device, Info

__all__ = [
    "CudaError",
    "Device",
    "Info",
    "__version__",
    "add_noise",
    "align",
    "argsort",
    "devices",
    "diffusion4",
    "downsample",
    "estimate_affine",
    "estimate_noise",
    "fgp_dtv",
    "fgp_tv",
    "find_matches",
    "find_red_eyes",
    "llt_rof",
    "match_template",
    "nlm",
    "nonlinear_diffusion",
    "pd_tv",
    "pyramid",
    "release_memory",
    "remove_red_eye",
    "resize",
    "rof_tv",
    "sb_tv",
    "sfego",
    "sfego_bands",
    "sort",
    "sort_pairs",
    "tgv",
    "top_k",
    "total_variation",
    "warp_affine",
]


def devices() -> list[str]:
    """The names of this machine's devices: "cpu", then "cuda:0" and so on. This starts CUDA."""
    return ["cpu", *(f"cuda:{ordinal}" for ordinal in range(_native.gpu_count()))]


def release_memory() -> None:
    """Gives back the GPU memory that oxel keeps between calls, for other libraries to use."""
    _native.release_memory()
