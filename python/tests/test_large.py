"""Memory limits, and arrays that do not fit."""

import numpy as np
import pytest

import oxel


def test_work_that_cannot_fit_says_what_it_needs(gpu):
    image = np.zeros((100, 100), np.float32)
    with pytest.raises(MemoryError, match=r"at least 80000 bytes.*limit is 1000"):
        oxel.add_noise(image, 1.0, device=oxel.Device(gpu, memory_limit=1000))
    assert oxel.add_noise(image, 1.0, device=oxel.Device(gpu, memory_limit=80_000)).std() > 0.9


@pytest.mark.parametrize("limit", [-1, "4G"])
def test_a_bad_limit_is_named(limit):
    with pytest.raises((TypeError, ValueError), match="memory_limit"):
        oxel.fgp_tv(np.zeros((9, 9)), device=oxel.Device("cpu", memory_limit=limit))
