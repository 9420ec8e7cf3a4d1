import os
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest

import oxel

IS_EMULATED = "emulator" in os.environ.get("OXEL_CUDA_DRIVER", "")


@pytest.fixture
def gpu():
    if "cuda:0" not in oxel.devices():
        assert "OXEL_TEST_GPU" not in os.environ, "a GPU was asked for, but there is none"
        pytest.skip("there is no GPU")
    return "cuda:0"


@pytest.fixture
def emulator(gpu):
    if not IS_EMULATED:
        pytest.skip("the GPU is not the emulator")


@pytest.fixture
def real_gpu(gpu):
    if IS_EMULATED:
        pytest.skip("the GPU is emulated")


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture(params=["numpy", "cupy", "torch-cpu", "torch-cuda"])
def kind(request, monkeypatch):
    """An array library: its array `type`, and functions `to` and `back` from and to NumPy."""
    if request.param == "numpy":
        return SimpleNamespace(type=np.ndarray, to=np.array, back=np.asarray)
    if request.param == "cupy":
        request.getfixturevalue("gpu")
        cupy = pytest.importorskip("emulated_cupy" if IS_EMULATED else "cupy")
        monkeypatch.setitem(sys.modules, "cupy", cupy)
        return SimpleNamespace(type=cupy.ndarray, to=cupy.asarray, back=lambda array: array.get())
    torch, place = pytest.importorskip("torch"), request.param.removeprefix("torch-")
    if place == "cuda":
        request.getfixturevalue("real_gpu")

    def back(tensor):
        assert tensor.device.type == place
        return tensor.cpu().numpy()

    return SimpleNamespace(type=torch.Tensor, to=lambda a: torch.tensor(a, device=place), back=back)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def fresh_python():
    """Runs a script in a new interpreter, with extra variables. It must pass without a word."""

    def run(script, **variables):
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c"]
        done = subprocess.run(
            [*command, textwrap.dedent(script)],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

    return run
