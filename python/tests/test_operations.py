"""What the Python layer adds to each operation: arguments, errors and the kinds of its results."""

import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import oxel

IMAGE = np.random.default_rng(1).random((24, 40), np.float32)
POINTS = np.array([[5.0, 6.0], [7.0, 30.0]])

# Each operation on arrays of one kind, which `to` makes.
CALLS = {
    "rof_tv": lambda to: oxel.rof_tv(to(IMAGE), 0.1, iterations=5),
    "fgp_tv": lambda to: oxel.fgp_tv(to(IMAGE), to(IMAGE / 10), iterations=5),
    "pd_tv": lambda to: oxel.pd_tv(to(IMAGE), iterations=5),
    "diffusion4": lambda to: oxel.diffusion4(to(IMAGE), iterations=5),
    "sb_tv": lambda to: oxel.sb_tv(to(IMAGE), iterations=5),
    "tgv": lambda to: oxel.tgv(to(IMAGE), iterations=5),
    "nonlinear_diffusion": lambda to: oxel.nonlinear_diffusion(to(IMAGE), iterations=5),
    "llt_rof": lambda to: oxel.llt_rof(to(IMAGE), iterations=5),
    "fgp_dtv": lambda to: oxel.fgp_dtv(to(IMAGE), to(IMAGE**2), iterations=5),
    "nlm": lambda to: oxel.nlm(to(IMAGE), search_radius=2),
    "resize": lambda to: oxel.resize(to(IMAGE), (9, 50), filter="cubic"),
    "downsample": lambda to: oxel.downsample(to(IMAGE), (2, 3)),
    "pyramid": lambda to: oxel.pyramid(to(IMAGE), 3),
    "warp_affine": lambda to: oxel.warp_affine(to(IMAGE), to(np.eye(3)[:2] + 0.1), fill=0.5),
    "align": lambda to: oxel.align(to(IMAGE), to(POINTS), POINTS + 1, order="yx"),
    "match_template": lambda to: oxel.match_template(to(IMAGE), to(IMAGE[3:8, 4:9])),
    "find_matches": lambda to: oxel.find_matches(to(IMAGE), to(IMAGE[3:8, 4:9])),
    "sfego": lambda to: oxel.sfego(to(IMAGE), 3),
    "sfego_bands": lambda to: oxel.sfego_bands(to(IMAGE), [(1, 2), (1, 4)]),
    "sort": lambda to: oxel.sort(to(IMAGE[0])),
    "argsort": lambda to: oxel.argsort(to(IMAGE[0]), descending=True),
    "sort_pairs": lambda to: oxel.sort_pairs(to(IMAGE[0]), to(np.arange(40))),
    "top_k": lambda to: oxel.top_k(to(IMAGE[0]), 4),
    "remove_red_eye": lambda to: oxel.remove_red_eye(to(np.dstack([IMAGE] * 3))),
    "find_red_eyes": lambda to: oxel.find_red_eyes(to(np.dstack([IMAGE] * 3))),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_kind_gets_its_own_kind_and_the_same_values(name, kind):
    got, expected = CALLS[name](kind.to), CALLS[name](np.array)
    if isinstance(expected, list | tuple):
        assert type(got) is type(expected)
    else:
        got, expected = [got], [expected]
    for array, values in zip(got, expected, strict=True):
        assert isinstance(array, kind.type)
        assert_allclose(kind.back(array), values, atol=1e-4, strict=True)


def test_measures_are_floats(kind):
    steps = kind.to(np.float32([[0, 3], [4, 3]]))
    assert oxel.total_variation(steps) == pytest.approx(6)
    assert oxel.total_variation(steps, isotropic=False) == 8
    noise = oxel.add_noise(np.zeros((200, 200)), 2, seed=1)
    assert oxel.estimate_noise(kind.to(noise)) == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize(
    ("function", "defaults"),
    [
        (oxel.fgp_tv, {"weight": None, "iterations": 500, "tolerance": 1e-4, "isotropic": True}),
        (oxel.diffusion4, {"weight": 0.8, "edge": None, "iterations": 1000, "tolerance": 0}),
        (oxel.sb_tv, {"iterations": 200, "tolerance": 1e-4, "noise": None, "device": "auto"}),
        (oxel.tgv, {"alpha1": 1, "alpha0": 2, "iterations": 1000, "lipschitz": 12, "tolerance": 0}),
        (oxel.nonlinear_diffusion, {"penalty": "huber", "iterations": 200, "step": None}),
        (oxel.llt_rof, {"llt_weight": None, "iterations": 4000, "step": 0.001, "tolerance": 0}),
        (oxel.fgp_dtv, {"eta": None, "iterations": 500, "tolerance": 1e-4, "nonnegative": False}),
        (oxel.nlm, {"h": None, "search_radius": 5, "patch_radius": 2, "centre_weight": 1}),
        (oxel.warp_affine, {"filter": "linear", "border": "constant", "fill": 0, "order": "yx"}),
        (oxel.pyramid, {"levels": None, "factor": 2, "batch": False, "device": "auto"}),
        (oxel.remove_red_eye, {"method": "auto", "threshold": 0.6, "count": 40, "box": 7}),
        (oxel.top_k, {"descending": True, "out": None}),
    ],
)
def test_signatures_show_the_defaults(function, defaults):
    parameters = inspect.signature(function).parameters
    assert {name: parameters[name].default for name in defaults} == defaults


def test_everything_is_documented():
    assert all(getattr(oxel, name).__doc__ for name in oxel.__all__)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: oxel.fgp_tv(IMAGE, -1), ValueError, "`weight` is -1"),
        (lambda: oxel.fgp_tv(IMAGE, "strong"), TypeError, "`weight`"),
        (lambda: oxel.fgp_tv(IMAGE, IMAGE.T), ValueError, r"`weight` is of shape \[40, 24\]"),
        (lambda: oxel.fgp_tv(IMAGE, iterations=-1), ValueError, "`iterations` is -1"),
        (lambda: oxel.fgp_tv(IMAGE, iterations=2.5), TypeError, "`iterations` is 2.5"),
        (lambda: oxel.fgp_tv(IMAGE, dual=np.zeros((2, 24, 40))), ValueError, "`dual` is f64"),
        (lambda: oxel.fgp_tv(np.float32([[1, np.nan]]), 1), ValueError, r"1 NaN .* \[0, 1\]"),
        (lambda: oxel.fgp_tv(np.zeros((8, 8, 3))), ValueError, "channel_axis=-1"),
        (lambda: oxel.fgp_tv("scan.tif"), TypeError, "`image` is a path"),
        (lambda: oxel.fgp_tv([["a"]]), TypeError, "`image` holds"),
        (lambda: oxel.resize(np.ma.masked_less(IMAGE, 0.5), (9, 9)), ValueError, "filled"),
        (lambda: oxel.resize(Image.new("P", (4, 4)), (9, 9)), ValueError, "palette"),
        (lambda: oxel.fgp_tv(IMAGE, device="gpu"), ValueError, "`device`"),
        (lambda: oxel.tgv(IMAGE, step=0.1), TypeError, r"tgv\(\) got an unexpected .* 'step'"),
        (lambda: oxel.nonlinear_diffusion(IMAGE, penalty="l1"), ValueError, "perona_malik"),
        (lambda: oxel.fgp_dtv(IMAGE, None), ValueError, "`reference` is missing"),
        (lambda: oxel.resize(IMAGE, (9, 9), filter="box"), ValueError, "lanczos"),
        (lambda: oxel.resize(IMAGE, (9, 9, 9)), ValueError, "`shape`"),
        (lambda: oxel.resize(IMAGE, (10**8, 10**8)), (MemoryError, ValueError), "allocate|shape"),
        (lambda: oxel.warp_affine(IMAGE, [[1, 0], [0, 1]]), ValueError, "`matrix`"),
        (lambda: oxel.estimate_affine(POINTS, POINTS, order="rc"), ValueError, "`order`"),
        (lambda: oxel.sfego_bands(IMAGE, [1, 4]), TypeError, "pairs"),
        (lambda: oxel.argsort(np.ones(3, np.longdouble)), TypeError, "`keys` holds"),
        (lambda: oxel.sort_pairs([2, 1], [True, False]), TypeError, "`values` holds bool"),
        (lambda: oxel.nlm(IMAGE, progress=True), TypeError, "`progress` is True"),
        (lambda: oxel.sort(IMAGE), ValueError, "ravel"),
        (lambda: oxel.top_k(IMAGE[0], 2, out=[np.empty(2)]), ValueError, "`out` is 1 arrays"),
    ],
)
def test_errors_name_their_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_thin_volume_is_taken_when_it_is_named():
    assert oxel.fgp_tv(np.zeros((8, 8, 3)), 1, channel_axis=None).shape == (8, 8, 3)


def test_numpy_scalars_serve_as_arguments():
    expected = oxel.fgp_tv(IMAGE, 0.5, iterations=9, isotropic=False)
    got = oxel.fgp_tv(IMAGE, np.float32(0.5), iterations=np.int64(9), isotropic=np.False_)
    assert_array_equal(got, expected)
    assert oxel.resize(IMAGE, np.array(IMAGE.shape) // 2).shape == (12, 20)


def test_info_gives_the_values_used(device):
    result, info = oxel.fgp_tv(IMAGE, return_info=True, iterations=5000, device=device)
    assert info.values["weight"] == pytest.approx(0.6 * oxel.estimate_noise(IMAGE))
    assert info.converged and info.change <= 1e-4 and info.iterations % 12 == 0
    assert_array_equal(result, oxel.fgp_tv(IMAGE, iterations=5000, device=device))
    assert oxel.nlm(IMAGE, 0.1, return_info=True)[1].values == {"h": 0.1, "sigma": 0}


@pytest.mark.parametrize("name", ["rof_tv", "diffusion4", "llt_rof", "nonlinear_diffusion"])
def test_the_values_used_repeat_the_run(name):
    solve, faint = getattr(oxel, name), IMAGE * np.float32(1e-6)
    result, info = solve(faint, iterations=9, return_info=True)
    assert_array_equal(solve(faint, iterations=9, **info.values), result)


def test_a_warm_start_stops_at_the_first_check(kind):
    image, dual = kind.to(IMAGE), kind.to(np.zeros((2, *IMAGE.shape), np.float32))
    _, cold = oxel.fgp_tv(image, 0.05, dual=dual, return_info=True)
    _, warm = oxel.fgp_tv(image, 0.05, dual=dual, return_info=True)
    assert warm.iterations == 12 < cold.iterations


def test_the_result_may_not_overwrite_the_dual():
    dual = np.zeros((2, *IMAGE.shape), np.float32)
    with pytest.raises(ValueError, match="`out` is part of `dual`"):
        oxel.fgp_tv(IMAGE, 0.05, dual=dual, out=dual[0])
    assert not dual.any()


def test_progress_ends_at_one():
    fractions = []
    oxel.nlm(IMAGE, 0.1, progress=fractions.append, device="cpu")
    assert fractions[-1] == 1


def test_progress_is_reported_and_can_stop_the_call():
    def stop(fraction):
        raise InterruptedError(fraction)

    with pytest.raises(InterruptedError) as raised:
        oxel.rof_tv(IMAGE, 0.1, iterations=10**9, progress=stop, device="cpu")
    assert 0 < raised.value.args[0] < 1


def test_several_outputs_are_filled():
    out = np.empty(2, np.float32), np.empty(2, np.int64)
    values, indices = oxel.top_k(np.float32([1, 9, 5]), 2, out=out)
    assert values is out[0] and indices is out[1]
    assert (values.tolist(), indices.tolist()) == ([9, 5], [1, 2])


def test_one_of_several_outputs_may_be_the_input(kind):
    scales, out = [(1, 2), (1, 3)], [kind.to(IMAGE), kind.to(IMAGE)]
    oxel.sfego_bands(out[0], scales, out=out)
    assert_allclose([kind.back(band) for band in out], oxel.sfego_bands(IMAGE, scales), atol=1e-5)


def test_an_unchanged_result_may_overlap_its_input_in_another_order(kind):
    square = kind.to(IMAGE[:, :24])
    oxel.pyramid(square, 1, out=[square.T])
    assert_array_equal(kind.back(square), IMAGE[:, :24].T)


def test_matches_have_whole_or_fractional_positions():
    positions, scores = oxel.find_matches(IMAGE, IMAGE[3:8, 4:9], count=1)
    assert_array_equal(positions, np.int64([[3, 4]]), strict=True)
    assert_allclose(scores, np.float32([1]), atol=1e-4, strict=True)
    refined, _ = oxel.find_matches(IMAGE, IMAGE[3:8, 4:9], count=1, subpixel=True)
    assert_allclose(refined, np.float64([[3, 4]]), atol=0.5, strict=True)


def test_points_in_either_order_give_a_matrix_in_that_order():
    matrix = oxel.estimate_affine([[0, 0], [1, 0]], [[5, 7], [5, 9]], order="xy")
    assert_allclose(matrix, [[0, -2, 5], [2, 0, 7]], atol=1e-12)


def test_released_memory_is_taken_again(gpu):
    before = oxel.resize(IMAGE, (7, 7), device=gpu)
    oxel.release_memory()
    assert_array_equal(oxel.resize(IMAGE, (7, 7), device=gpu), before)


def test_the_fista_example_deblurs(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "fista.py"), run_name="__main__")
    blurred, deblurred = map(float, re.findall(r"([\d.]+) dB", capsys.readouterr().out))
    assert deblurred > blurred + 5


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_red_eyes_are_not_sought_on_a_scale_that_would_mislead(device, dtype):
    photo = np.full((70, 90, 3), [220, 170, 140], dtype)
    photo[30:38, 40:48] = [200, 30, 40]
    for function in oxel.find_red_eyes, oxel.remove_red_eye:
        with pytest.raises(ValueError, match="have 1 as its white"):
            function(photo, device=device)
        function(photo / 255, device=device)
