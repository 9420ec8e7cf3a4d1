"""The CPU back end beside scikit-image, OpenCV, Pillow, SciPy and NumPy.

OpenCV uses every core, as oxel does. The others have only one thread.
"""

import itertools
from functools import partial
from typing import Any

import numpy as np
from table import Row, Table, best_rival, median_ms, photo, race, require_close

import oxel

CPU = {"device": "cpu"}


def corner(call: partial[Any], side: int) -> partial[Any]:
    """`call`, giving only a corner of its result, which a small reference can check."""
    return partial(lambda: (result := call())[(slice(side),) * result.ndim])


def total_variation(*shape: int) -> Row:
    from skimage.restoration import denoise_tv_chambolle

    image, iterations = photo(*shape), 24
    solve = partial(oxel.fgp_tv, weight=0.05, iterations=iterations, tolerance=0, **CPU)
    # An iteration reaches one sample, so a crop with that margin has the same corner.
    expected = corner(partial(solve, image[(slice(16 + iterations),) * len(shape)]), 16)()
    theirs = partial(denoise_tv_chambolle, image, 0.05, eps=0, max_num_iter=iterations)
    return race(corner(partial(solve, image), 16), {"scikit-image": theirs}, 1e-5, expected)


def tv_iteration(*shape: int) -> Row:
    """One iteration, as the difference of two runs, which leaves out what each call costs."""
    from skimage.restoration import denoise_tv_chambolle

    image = photo(*shape)

    def ours(iterations: int) -> float:
        solve = partial(oxel.fgp_tv, weight=0.05, iterations=iterations, tolerance=0, **CPU)
        expected = corner(partial(solve, image[(slice(16 + iterations),) * len(shape)]), 16)()
        return float(race(corner(partial(solve, image), 16), {}, 1e-5, expected)["ms"])

    def theirs(iterations: int) -> float:
        return median_ms(partial(denoise_tv_chambolle, image, 0.05, eps=0, max_num_iter=iterations))

    rival = {"scikit-image": (theirs(12) - theirs(4)) / 8}
    return {"ms": (ours(120) - ours(24)) / 96} | best_rival(rival)


def non_local_means(search: int, patch: int, *shape: int) -> Row:
    from skimage.restoration import denoise_nl_means

    image = photo(*shape)
    solve = partial(oxel.nlm, h=0.05, search_radius=search, patch_radius=patch, **CPU)
    expected = corner(partial(solve, image[(slice(16 + search + patch),) * len(shape)]), 16)()
    theirs = partial(denoise_nl_means, image, 2 * patch + 1, search, 0.05)
    return race(corner(partial(solve, image), 16), {"scikit-image": theirs}, 2e-5, expected)


def bands() -> Row:
    """There is no rival on the CPU. The band at ratio 1 is checked against a crop's."""
    image = photo(512, 512, dtype="uint8")
    call = partial(oxel.sfego_bands, image, **CPU)
    require_close(call()[3][:16, :16], oxel.sfego(image[:48, :48], 12, **CPU)[:16, :16], 1e-3)
    return {"ms": median_ms(call)}


def correlate(dtype: str) -> Row:
    import cv2

    image = photo(2048, 2048, dtype=dtype)
    template = image[40:73, 50:83].copy()
    theirs = partial(cv2.matchTemplate, image, template, cv2.TM_CCOEFF_NORMED)
    return race(partial(oxel.match_template, image, template, **CPU), {"OpenCV": theirs}, 1e-3)


def random_keys(dtype: str, count: int) -> Any:
    generator = np.random.default_rng(0)
    if np.issubdtype(dtype, np.integer):
        return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype)
    return generator.standard_normal(count, dtype)


def sort(dtype: str, count: int) -> Row:
    """NumPy's is not stable, which shows only in zeros and NaN."""
    keys = random_keys(dtype, count)
    return race(partial(oxel.sort, keys, **CPU), {"NumPy": partial(np.sort, keys)}, 0)


def argsort(dtype: str) -> Row:
    keys = random_keys(dtype, 1 << 22)
    return race(
        partial(oxel.argsort, keys, **CPU), {"NumPy": partial(np.argsort, keys, kind="stable")}, 0
    )


def resize(name: str) -> Row:
    from PIL import Image

    image, shape = photo(4096, 4096, 3, dtype="uint8"), (1365, 1365)
    theirs = partial(
        Image.fromarray(image).resize, shape, Image.BILINEAR if name == "linear" else Image.LANCZOS
    )
    return race(
        partial(oxel.resize, image, shape, filter=name, channel_axis=-1, **CPU),
        {"Pillow": theirs},
        1,
    )


def enlarge() -> Row:
    import cv2

    image, shape = photo(2048, 2048, 3, dtype="uint8"), (2662, 2662)
    ours = partial(oxel.resize, image, shape, channel_axis=-1, **CPU)
    return race(ours, {"OpenCV": partial(cv2.resize, image, shape)}, 1)


def halve() -> Row:
    import cv2

    image = photo(4096, 4096, dtype="uint8")
    theirs = partial(cv2.resize, image, (2048, 2048), interpolation=cv2.INTER_AREA)
    return race(partial(oxel.downsample, image, **CPU), {"OpenCV": theirs}, 1)


def turn(*channels: int, dtype: str = "uint8") -> Row:
    import cv2

    image = photo(4096, 4096, *channels, dtype=dtype)
    matrix = cv2.getRotationMatrix2D((2047.5, 2047.5), 30, 1)
    ours = partial(
        oxel.warp_affine, image, matrix, order="xy", channel_axis=-1 if channels else None, **CPU
    )
    theirs = partial(cv2.warpAffine, image, matrix, (4096, 4096))
    return race(ours, {"OpenCV": theirs}, 1 if dtype == "uint8" else 1e-3)


def tilt() -> Row:
    from scipy import ndimage
    from scipy.spatial.transform import Rotation

    volume, linear = photo(160, 160, 160), Rotation.from_rotvec([0.2, 0.2, 0.2]).as_matrix()
    matrix = np.c_[linear, 79.5 - linear.sum(1) * 79.5]
    theirs = partial(ndimage.affine_transform, volume, matrix, order=1, mode="grid-constant")
    return race(
        partial(oxel.warp_affine, volume, matrix, inverse=True, **CPU), {"SciPy": theirs}, 1e-5
    )


def run(table: Table) -> None:
    table.row("cpu: fgp_tv 2048², 24 iterations", partial(total_variation, 2048, 2048))
    table.row("cpu: fgp_tv 160³, 24 iterations", partial(total_variation, 160, 160, 160))
    table.row("cpu: fgp_tv 2048², an iteration", partial(tv_iteration, 2048, 2048))
    table.row("cpu: fgp_tv 160³, an iteration", partial(tv_iteration, 160, 160, 160))
    table.row("cpu: nlm 2048², radii 10 and 3", partial(non_local_means, 10, 3, 2048, 2048))
    table.row("cpu: nlm 160³, radii 3 and 1", partial(non_local_means, 3, 1, 160, 160, 160))
    table.row("cpu: sfego_bands u8 512²", bands)
    for dtype in "uint8", "float32":
        table.row(f"cpu: match_template {dtype} 2048², 33²", partial(correlate, dtype))
    for dtype in "uint8", "uint16", "int32", "int64", "float32", "float64":
        table.row(f"cpu: argsort {dtype} 2^22", partial(argsort, dtype))
    for dtype, bits in itertools.product(["uint16", "float32"], [14, 22]):
        table.row(f"cpu: sort {dtype} 2^{bits}", partial(sort, dtype, 1 << bits))
    for name in "linear", "lanczos":
        table.row(f"cpu: resize RGB 4096² to 1365², {name}", partial(resize, name))
    table.row("cpu: resize RGB 2048² to 2662², linear", enlarge)
    table.row("cpu: downsample grey 4096²", halve)
    table.row("cpu: warp_affine grey 4096², 30°", turn)
    table.row("cpu: warp_affine RGB 4096², 30°", partial(turn, 3))
    table.row("cpu: warp_affine f32 RGB 4096², 30°", partial(turn, 3, dtype="float32"))
    table.row("cpu: warp_affine f32 160³, 20°", tilt)
