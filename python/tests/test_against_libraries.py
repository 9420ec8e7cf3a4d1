"""Random sizes, ratios and matrices against the real Pillow, OpenCV, SciPy and scikit-image."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import ndimage
from skimage import feature, restoration

import oxel

PILLOW_FILTERS = {"linear": Image.BILINEAR, "cubic": Image.BICUBIC, "lanczos": Image.LANCZOS}
SCIPY_BORDERS = {
    "constant": "grid-constant",
    "edge": "nearest",
    "reflect": "reflect",
    "mirror": "mirror",
    "wrap": "grid-wrap",
}


def shapes(rng, count=12):
    """Pairs of a source's and a target's shape, with sides of 1 and extreme ratios among them."""
    yield from [((1, 1), (9, 5)), ((300, 2), (1, 70)), ((1, 500), (3, 2))]
    for _ in range(count):
        yield tuple(rng.integers(1, 90, 2).tolist()), tuple(rng.integers(1, 90, 2).tolist())


def matrix(rng, rank):
    return np.c_[np.eye(rank) + rng.normal(0, 0.4, (rank, rank)), rng.normal(0, 8, rank)]


@pytest.mark.parametrize("name", PILLOW_FILTERS)
def test_antialiased_resize_is_pillows(device, rng, name):
    for source, target in shapes(rng):
        image = rng.random(source, np.float32)
        expected = Image.fromarray(image).resize(target[::-1], PILLOW_FILTERS[name])
        assert_allclose(oxel.resize(image, target, filter=name, device=device), expected, atol=1e-5)


def test_colour_resize_is_within_a_level_of_pillows(device, rng):
    for source, target in shapes(rng):
        image = rng.integers(0, 256, (*source, 3), np.uint8)
        expected = np.int16(Image.fromarray(image).resize(target[::-1], Image.BILINEAR))
        assert_allclose(
            oxel.resize(image, target, channel_axis=-1, device=device), expected, atol=1
        )


def test_plain_and_area_resize_are_opencvs(device, rng):
    for source, target in shapes(rng):
        image, smaller = rng.random(source, np.float32), tuple(map(min, source, target))
        got = oxel.resize(image, target, antialias=False, device=device)
        assert_allclose(got, cv2.resize(image, target[::-1]), atol=1e-5)
        got = oxel.resize(image, smaller, filter="area", device=device)
        assert_allclose(
            got, cv2.resize(image, smaller[::-1], interpolation=cv2.INTER_AREA), atol=1e-5
        )


def test_downsample_is_pillows_reduce(device, rng):
    for source, _ in shapes(rng):
        image, factor = rng.random(source, np.float32), rng.integers(1, 7, 2).tolist()
        expected = Image.fromarray(image).reduce(tuple(factor[::-1]))
        assert_allclose(oxel.downsample(image, factor, device=device), expected, atol=1e-6)


@pytest.mark.parametrize("border", SCIPY_BORDERS)
def test_warps_are_scipys(device, rng, border):
    for source, target in [*shapes(rng, 5), ((9, 12, 14), (11, 8, 17))]:
        image, where = rng.random(source, np.float32), matrix(rng, len(source))
        expected = ndimage.affine_transform(
            image, where, output_shape=target, order=1, mode=SCIPY_BORDERS[border], cval=0.25
        )
        got = oxel.warp_affine(
            image, where, target, border=border, fill=0.25, inverse=True, device=device
        )
        assert_allclose(got, expected, atol=1e-4)


def test_warps_in_xy_order_are_opencvs(device, rng):
    for source, target in shapes(rng):
        image, move = rng.random(source, np.float32), matrix(rng, 2)
        got = oxel.warp_affine(image, move, target, order="xy", device=device)
        assert_allclose(got, cv2.warpAffine(image, move, target[::-1]), atol=1e-4)


def test_match_template_is_scikit_images(device, rng):
    for shape, side in [((50, 70), 9), ((33, 33), 32), ((12, 15, 17), 5)]:
        image = rng.integers(0, 256, shape, np.uint8)
        template = image[(slice(1, 1 + side),) * len(shape)]
        expected = feature.match_template(image.astype(float), template.astype(float))
        assert_allclose(oxel.match_template(image, template, device=device), expected, atol=1e-5)


def test_converged_total_variation_is_scikit_images(device, rng):
    image = np.kron(rng.random((3, 3)), np.ones((8, 8))) + rng.normal(0, 0.1, (24, 24))
    expected = restoration.denoise_tv_chambolle(image, 0.08, eps=0, max_num_iter=20_000)
    for method in oxel.fgp_tv, oxel.pd_tv:
        got = method(image, 0.08, iterations=3000, tolerance=0, device=device)
        assert_allclose(got, expected, atol=5e-4)
