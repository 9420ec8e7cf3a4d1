"""Ordering on the caller's stream, which only a real GPU can show."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oxel

SHAPE = (512, 512)
# A few tenths of a second on any card.
SPIN_CYCLES = 400_000_000


@pytest.fixture
def cupy(real_gpu):
    return pytest.importorskip("cupy")


@pytest.fixture
def torch(real_gpu):
    return pytest.importorskip("torch")


def halve(image, **options):
    return oxel.resize(image, (256, 256), **options)


def test_a_torch_side_stream_is_followed_without_waiting(torch):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        image = torch.zeros(SHAPE, device="cuda")
        halve(image.fill_(1)) * 2
        torch.cuda._sleep(SPIN_CYCLES)
        result = halve(image.fill_(3)) * 2
        assert not stream.query(), "the call waited for the GPU"
        assert (result == 6).all().item()


def test_a_cupy_side_stream_is_followed_without_waiting(cupy, torch):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        image = cupy.zeros(SHAPE, "float32")
        image += 1
        halve(image) * 2
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(SPIN_CYCLES)
        image += 2
        result = halve(image) * 2
        assert not stream.done, "the call waited for the GPU"
        assert_array_equal(result.get(), 6)


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_arrays_on_different_streams_are_all_ordered(cupy, torch, device):
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        image, out = torch.zeros(SHAPE, device="cuda"), cupy.zeros((256, 256), "float32")
        torch.cuda._sleep(SPIN_CYCLES)
        halve(image.fill_(3), out=out, device=device)
        assert_array_equal(out.get(), 3)


def test_a_host_result_waits_for_the_stream(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        image = torch.zeros(SHAPE, device="cuda")
        torch.cuda._sleep(SPIN_CYCLES)
        assert_array_equal(halve(image.fill_(3), out=np.zeros((256, 256), "float32")), 3)
