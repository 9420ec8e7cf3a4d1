"""Kinds, strides, types and `out`. Noise of strength 0 is the identity, so it shows each route."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import oxel

REAL_TYPES = ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
VIEWS = {
    "transposed": lambda a: a.T,
    "stepped": lambda a: a[::2, ::3],
    "reversed": lambda a: a[::-1, ::-1],
    "offset": lambda a: a[1:],
    "cropped": lambda a: a[3:9, 5:20],
}


def result_type(dtype):
    native = np.dtype(dtype).newbyteorder("=")
    return native if native in (np.uint8, np.uint16) else np.float32


def test_the_same_kind_comes_back(kind, device, rng):
    image = rng.integers(0, 256, (21, 33), np.uint8)
    noisy = oxel.add_noise(kind.to(image), 5, seed=1, device=device)
    assert isinstance(noisy, kind.type)
    assert_array_equal(kind.back(noisy), oxel.add_noise(image, 5, seed=1), strict=True)


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_equals_its_contiguous_copy(kind, device, rng, view):
    if view == "reversed" and kind.type.__name__ == "Tensor":
        pytest.skip("PyTorch has no negative strides")
    image = rng.random((21, 33), np.float32)
    noisy = oxel.add_noise(VIEWS[view](kind.to(image)), 1, seed=2, device=device)
    assert_array_equal(kind.back(noisy), oxel.add_noise(VIEWS[view](image).copy(), 1, seed=2))


@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_every_real_type_is_read_and_written(kind, device, dtype):
    values = np.array([[0, 1, 100, 127]]).astype(dtype)
    result = kind.back(oxel.add_noise(kind.to(values), 0, device=device))
    assert_array_equal(result, values.astype(result_type(dtype)), strict=True)

    out = kind.to(np.zeros_like(values))
    assert oxel.add_noise(kind.to(result), 0, device=device, out=out) is out
    assert_array_equal(kind.back(out), values, strict=True)


def test_every_half_precision_value_is_exact(device):
    halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    assert_array_equal(oxel.add_noise(halves, 0, device=device), halves.astype(np.float32))


@pytest.mark.parametrize("dtype", [">u2", ">i4", ">f4", ">f8", np.longdouble])
def test_other_byte_orders_and_widths(device, dtype):
    values = np.array([1, 258, 40000]).astype(dtype)
    assert_array_equal(
        oxel.add_noise(values, 0, device=device), values.astype(result_type(dtype)), strict=True
    )
    assert_array_equal(oxel.add_noise(values, 0, device=device, out=np.zeros_like(values)), values)


def test_unaligned_read_only_and_broadcast_arrays(device):
    records = np.zeros(5, [("flag", "u1"), ("value", "f4")])
    records["value"] = np.arange(5)
    oxel.add_noise(records["value"][::-1], 0, device=device, out=records["value"])
    assert_array_equal(records["value"], [4, 3, 2, 1, 0])

    rows = np.broadcast_to(np.arange(3, dtype=np.uint8), (4, 3))
    assert_array_equal(oxel.add_noise(rows, 0, device=device), rows)


def test_lists_and_pillow_images_give_numpy():
    assert_array_equal(oxel.add_noise([[1, 2]], 0), np.float32([[1, 2]]), strict=True)
    picture = Image.new("L", (3, 2), 9)
    assert_array_equal(oxel.add_noise(picture, 0), np.full((2, 3), 9, np.uint8), strict=True)


def test_a_strided_out_is_filled_and_nothing_around_it(kind, device, rng):
    image, expected = rng.random((4, 5), np.float32), np.full((8, 15), 7, np.float32)
    canvas = kind.to(expected)
    oxel.add_noise(kind.to(image), 0, device=device, out=canvas[::2, 1::3])
    expected[::2, 1::3] = image
    assert_array_equal(kind.back(canvas), expected)


def test_a_boolean_out_is_rounded(kind, device):
    values, out = np.float32([-3, -0.1, 0, 0.49, 0.5, 1, 7]), kind.to(np.ones(7, bool))
    oxel.add_noise(kind.to(values), 0, device=device, out=out)
    assert kind.back(out).tolist() == [False] * 4 + [True] * 3


def test_out_may_overlap_the_input(kind, device):
    values = np.arange(70_000, dtype=np.float32)
    array = kind.to(values)
    oxel.add_noise(array[:-16], 0, device=device, out=array[16:])
    assert_array_equal(kind.back(array)[16:], values[:-16])


def test_out_may_be_of_another_kind(kind, rng):
    image = rng.random((6, 7), np.float32)
    assert_array_equal(oxel.add_noise(kind.to(image), 0, out=np.empty_like(image)), image)
    assert_array_equal(kind.back(oxel.add_noise(image, 0, out=kind.to(0 * image))), image)


def test_a_masked_array_without_masked_values_is_taken(rng):
    image = rng.random((6, 7), np.float32)
    assert_array_equal(oxel.add_noise(np.ma.masked_less(image, 0), 0), image)


def test_masked_values_and_palettes_are_refused_in_every_argument():
    image = pytest.importorskip("PIL.Image")
    points, eye = np.ma.masked_equal([[0, 0], [9, 9], [-1, -1]], -1), np.eye(5)
    palette = image.fromarray(np.uint8(255 * eye)).convert("RGB").quantize(2)
    for words, call in [
        ("`landmarks` has masked", lambda: oxel.estimate_affine(points, points.data, order="xy")),
        ("`matrix` has masked", lambda: oxel.warp_affine(eye, points.T)),
        ("`image` has masked", lambda: oxel.add_noise([points, points], 0)),
        ("`image` holds indices", lambda: oxel.downsample([palette, palette], batch=True)),
        ("`mask` holds indices", lambda: oxel.match_template(eye, eye, mask=palette)),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


@pytest.mark.parametrize("dtype", ["f2", "?"])
def test_no_sort_fills_an_out_that_cannot_hold_its_keys(dtype):
    keys, out = np.float32([3.14159, 1e6, 0]), np.zeros(3, dtype)
    for call in [
        lambda: oxel.sort(keys, out=out),
        lambda: oxel.sort_pairs(keys, keys, out=(keys.copy(), out)),
        lambda: oxel.top_k(keys, 3, out=[out, np.zeros(3, "i8")]),
    ]:
        with pytest.raises(TypeError, match=f"`out` holds {out.dtype}"):
            call()
    assert not out.any()


def test_a_bad_out_is_refused():
    image, frozen = np.zeros((2, 3)), np.zeros((2, 3))
    frozen.flags.writeable = False
    for out, error, words in [
        (np.zeros((3, 2)), ValueError, r"`out` is of shape \[3, 2\]"),
        (frozen, ValueError, "`out` is read-only"),
        (np.zeros((2, 3), complex), TypeError, "`out` holds complex128"),
        ([[0] * 3] * 2, TypeError, "`out` is a list"),
    ]:
        with pytest.raises(error, match=words):
            oxel.add_noise(image, 1, out=out)


def test_complex_data_is_refused(kind):
    with pytest.raises(TypeError, match=r"`image` holds .*complex"):
        oxel.add_noise(kind.to(np.zeros(3, np.complex64)), 1)


def test_bfloat16_and_tensors_that_need_gradients():
    torch = pytest.importorskip("torch")
    values = torch.tensor([1.5, -3.0, 256.0], dtype=torch.bfloat16, requires_grad=True)
    assert oxel.add_noise(values, 0).tolist() == [1.5, -3.0, 256.0]
    with pytest.raises(ValueError, match="`out` requires a gradient"):
        oxel.add_noise(values, 0, out=values)


def test_a_proxy_is_not_taken_for_a_tensor(device):
    tensor = pytest.importorskip("torch").rand(20, 30)
    assert_array_equal(oxel.add_noise(weakref.proxy(tensor), 0, device=device), tensor.numpy())
