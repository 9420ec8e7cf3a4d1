"""Other libraries' answers, through the Python signatures."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oxel

GOLDEN = Path(__file__).parents[2] / "tests" / "golden"
CASES = [
    pytest.param(index.parent, case, id=f"{index.parent.name}-{case['name']}")
    for index in sorted(GOLDEN.glob("*/cases.json"))
    for case in json.loads(index.read_text())
]


@pytest.mark.parametrize(("folder", "case"), CASES)
def test_golden_case(folder, case, device):
    inputs = [np.load(folder / name) for name in case["inputs"]]
    on_device = {} if case["op"] == "estimate_affine" else {"device": device}
    minimiser = partial(oxel.fgp_tv, iterations=3000, tolerance=0)
    operation = minimiser if case["op"] == "tv_minimiser" else getattr(oxel, case["op"])
    got = operation(*inputs, **case["params"], **on_device)
    got, expected = got.astype(np.float64), np.load(folder / case["expected"]).astype(np.float64)
    assert got.shape == expected.shape
    if case.get("metric") == "nrms":
        assert np.linalg.norm(got - expected) <= case["tolerance"] * np.linalg.norm(expected)
    else:
        assert_allclose(got, expected, rtol=0, atol=case["tolerance"])
