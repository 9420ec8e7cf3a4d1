"""The stand-in for the CCPi toolkit's `regularisers`."""

import inspect
import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oxel
from oxel.ccpi import regularisers as ccpi
from oxel.ccpi.regularisers import FGP_TV, NDF, PD_TV, ROF_TV, SB_TV, TGV, TV_ENERGY, Diff4th

IMAGE = np.random.default_rng(1).random((14, 20), np.float32)

# For each of oxel's functions, the toolkit's, its arguments, and what they mean after the arrays.
CALLS = {
    "rof_tv": (
        "ROF_TV",
        "regularisation_parameter iterationsNumb marching_step_parameter tolerance_param",
        "weight iterations step tolerance",
    ),
    "fgp_tv": (
        "FGP_TV",
        "lambdaPar iterationsNumb epsil methodTV nonneg",
        "weight iterations tolerance anisotropic nonneg",
    ),
    "pd_tv": (
        "PD_TV",
        "lambdaPar iterationsNumb epsil lipschitz_const methodTV nonneg",
        "weight iterations tolerance lipschitz anisotropic nonneg",
    ),
    "sb_tv": ("SB_TV", "mu iter epsil methodTV", "weight iterations tolerance anisotropic"),
    "llt_rof": (
        "LLT_ROF",
        "lambdaROF lambdaLLT iterationsNumb tau epsil",
        "weight llt_weight iterations step tolerance",
    ),
    "tgv": (
        "TGV",
        "lambdaPar alpha1 alpha0 iterationsNumb L2 epsil",
        "weight alpha1 alpha0 iterations lipschitz tolerance",
    ),
    "nonlinear_diffusion": (
        "NDF",
        "lambdaPar sigmaPar iterationsNumb tau penaltytype epsil",
        "weight edge iterations step penaltytype tolerance",
    ),
    "diffusion4": (
        "Diff4th",
        "lambdaPar sigmaPar iterationsNumb tau epsil",
        "weight edge iterations step tolerance",
    ),
    "fgp_dtv": (
        "FGP_dTV",
        "inputRef lambdaPar iterationsNumb epsil eta methodTV nonneg",
        "weight iterations tolerance eta anisotropic nonneg",
    ),
}
PENALTIES = ["huber", "perona_malik", "tukey", "threshold", "truncated_huber"]

GOLDEN = Path(__file__).parents[2] / "tests" / "golden" / "regularisers"
CASES = [case for case in json.loads((GOLDEN / "cases.json").read_text()) if case["op"] in CALLS]


@pytest.fixture
def place(device):
    return "cpu" if device == "cpu" else "gpu"


def positional(op, params, axes):
    """The toolkit's arguments for oxel's `params`. It has no defaults, so they are filled in."""
    values = {"lipschitz": 12 if op == "tgv" else 8, "alpha1": 1, "alpha0": 2} | params
    values["anisotropic"] = int(not params.get("isotropic", True))
    values["nonneg"] = int(params.get("nonnegative", False))
    if op == "diffusion4":
        values.setdefault("step", 0.5 / (1 + 16 * axes**2 * values["weight"]))
    elif op == "nonlinear_diffusion":
        values.setdefault("step", 0.5 / (1 + 4 * axes * values["weight"] * 2**0.5 / values["edge"]))
        penalty = params.get("penalty", "huber")
        values["penaltytype"] = 1 if penalty == "linear" else PENALTIES.index(penalty) + 1
        values["edge"] *= penalty != "linear"
    return [values[name] for name in CALLS[op][2].split()]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_golden_case(case, place):
    image, *reference = (np.load(GOLDEN / name) for name in case["inputs"])
    function, info = getattr(ccpi, CALLS[case["op"]][0]), np.ones(2, np.float32)
    values = positional(case["op"], case["params"], image.ndim)

    def solve(image):
        return function(image, *reference, *values, None, info, device=place)

    if "channel_axis" in case["params"]:
        got = np.dstack([solve(channel) for channel in np.moveaxis(image, -1, 0)])
    else:
        got = solve(image)
    assert got.dtype == np.float32 and info.tolist() == [case["params"]["iterations"], 0]
    assert_allclose(got, np.load(GOLDEN / case["expected"]), rtol=0, atol=case["tolerance"])


@pytest.mark.parametrize(("name", "arguments", "_"), CALLS.values())
def test_signatures_are_the_toolkits(name, arguments, _):
    parameters = inspect.signature(getattr(ccpi, name)).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    names = ", ".join(["inputData", *arguments.split()])
    expected = f"({names}, out=None, infovector=None, *, device='cpu')"
    assert str(inspect.Signature(bare)) == expected


def test_the_gpu_builds_keywords_are_taken():
    out, rest = np.empty_like(IMAGE), {"epsil": 0, "methodTV": 0}
    got = PD_TV(Input=IMAGE, lambdaPar=0.1, iter=7, lipschitz_const=8, nonneg=0, Output=out, **rest)
    assert got is out
    assert_array_equal(out, PD_TV(IMAGE, 0.1, 7, 0, 8, 0, 0))
    got = SB_TV(IMAGE, lambdaPar=0.1, iterationsNumb=7, **rest)
    assert_array_equal(got, SB_TV(IMAGE, mu=0.1, iter=7, **rest))
    with pytest.raises(TypeError, match="`lambdaPar` and `mu`"):
        SB_TV(IMAGE, mu=0.1, lambdaPar=0.2, iter=7, **rest)


@pytest.mark.parametrize(("op", "share"), [("fgp_tv", 1), ("pd_tv", 0.5), ("tgv", 1)])
def test_a_run_stops_the_fourth_time_that_its_change_is_small(op, share, device, place):
    def iterate(count):
        return getattr(oxel, op)(IMAGE, 0.1, iterations=count, tolerance=0, device=device)

    def change(count):
        previous = 0 if op == "fgp_tv" and count == 1 else iterate(count - 1)
        return share * np.linalg.norm(iterate(count) - previous) / np.linalg.norm(iterate(count))

    def solve(iterations):
        info = np.zeros(2, np.float32)
        values = positional(op, {"weight": 0.1, "iterations": iterations, "tolerance": 5e-3}, 2)
        return getattr(ccpi, CALLS[op][0])(IMAGE, *values, infovector=info, device=place), info

    small = (count for count in range(1, 200, 5) if change(count) < 5e-3)
    _, _, _, last = (next(small) for _ in range(4))
    result, info = solve(200)
    assert_array_equal(result, iterate(last))
    assert_allclose(info, [last - 1, change(last)], rtol=1e-3)
    assert_allclose(solve(last - 1)[1], [last - 1, change(last - 5)], rtol=1e-3)


def test_any_array_is_converted():
    volume = np.random.default_rng(2).integers(0, 4000, (3, 7, 9)).astype(">u2").T
    expected = oxel.fgp_tv(np.float32(volume), 90, iterations=9, channel_axis=None, device="cpu")
    assert_array_equal(FGP_TV(volume, 90, 9, 0, 0, 0), expected, strict=True)


def test_nothing_to_do_returns_the_input():
    for weight, iterations in (0, 9), (0.1, 0):
        info = np.ones(2, np.float32)
        assert_array_equal(FGP_TV(IMAGE, weight, iterations, 1e-3, 0, 0, infovector=info), IMAGE)
        assert info.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Diff4th(IMAGE, 1, 0.1, 2, 0.04, 0), r"`tau` is 0.04, .* at most 0.0307"),
        (lambda: NDF(IMAGE, 1, 0.1, 2, 0.3, 2, 0), r"`tau` is 0.3, .* at most 0.222"),
        (lambda: ROF_TV(IMAGE, 0.1, 2, 1.5, 0), "`marching_step_parameter` is 1.5"),
        (lambda: PD_TV(IMAGE, 0.1, 2, 0, 3, 0, 0), "`lipschitz_const` is 3.0, .* at least 4"),
        (lambda: TGV(IMAGE, 0.1, 1, 2, 2, 5, 0), "`L2` is 5.0, .* at least 6"),
    ],
)
def test_a_step_past_its_limit_runs_with_a_warning(call, words):
    with pytest.warns(RuntimeWarning, match=words) as caught:
        result = call()
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isfinite(result).all() and not np.array_equal(result, IMAGE)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: FGP_TV(IMAGE, 0.1, 9, 0, 0, 0, device="cuda"), KeyError, "cuda"),
        (lambda: FGP_TV(IMAGE, 0.1, 9, 0, 0, 0, device=-1), KeyError, "-1"),
        (lambda: FGP_TV(IMAGE, 0.1, 9, 0, 0, 0, device=99), oxel.CudaError, "."),
        (lambda: FGP_TV(IMAGE, -1, 9, 0, 0, 0), ValueError, "`lambdaPar` is -1"),
        (lambda: FGP_TV(IMAGE, 0.1, "9", 0, 0, 0), TypeError, "`iterationsNumb`"),
        (lambda: FGP_TV(IMAGE * np.inf, 0.1, 9, 0, 0, 0), ValueError, "`inputData` has 280 NaN"),
        (lambda: FGP_TV(IMAGE, 0.1, 9, 0, 0, 0, None, [0]), ValueError, "`infovector`"),
        (lambda: PD_TV(IMAGE, 0.1, 9, -1, 8, 0, 0), ValueError, "`epsil` is -1.0"),
        (lambda: NDF(IMAGE, 0.1, 0.1, 9, 0.01, 6, 0), ValueError, "`penaltytype` is 6"),
        (lambda: ccpi.FGP_dTV(IMAGE, IMAGE.T, 0.1, 9, 0, 0.2, 0, 0), ValueError, "`inputRef`"),
        (lambda: FGP_TV(IMAGE, None, 9, 0, 0, 0), TypeError, "`lambdaPar` is None"),
        (lambda: FGP_TV(IMAGE, 0.1, 9, 0, "iso", 0), ValueError, "`methodTV` is 'iso'"),
        (lambda: FGP_TV(IMAGE, 0.1, 9, 0, 0, 2), ValueError, "`nonneg` is 2"),
        (lambda: FGP_TV(IMAGE[None, None], 0.1, 9, 0, 0, 0), ValueError, "4 axes, .* 2 or 3$"),
        (lambda: TV_ENERGY(IMAGE, IMAGE, 0.1, 3), ValueError, "`type` is 3"),
        (lambda: TV_ENERGY(IMAGE, IMAGE[0], 0.1, 1), ValueError, "`U0`"),
    ],
)
def test_errors_use_the_toolkits_names(call, error, words):
    with warnings.catch_warnings(), pytest.raises(error, match=words):
        warnings.simplefilter("error")
        call()


def test_a_card_may_be_given_by_number(gpu):
    expected = oxel.sb_tv(IMAGE, 0.1, iterations=5, device=gpu)
    assert_array_equal(SB_TV(IMAGE, 0.1, 5, 0, 0, device=np.int64(0)), expected)


def test_the_energy_is_twice_the_objective():
    steps, start = np.uint8([[0, 3], [4, 3]]), np.uint8([[2, 3], [4, 0]])
    assert_allclose(TV_ENERGY(steps, start, 0.25, 2), np.float32([3]), rtol=1e-6, strict=True)
    assert_allclose(TV_ENERGY(steps, start, 0.25, 1), np.float32([16]), rtol=1e-6, strict=True)


@pytest.mark.parametrize("name", ["TNV", "PatchSelect", "NLTV"])
def test_what_is_not_offered_says_so(name):
    function = getattr(ccpi, name)
    with pytest.raises(NotImplementedError, match=f"does not offer CCPi's {name}"):
        function(IMAGE, 0.1)
    assert name not in ccpi.__all__ and not hasattr(ccpi, name.lower())
