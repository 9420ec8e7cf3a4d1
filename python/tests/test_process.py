"""Importing, forking, signals, threads and failing drivers, each in an interpreter of its own."""

import ctypes
import os
import sys

import pytest

from oxel import _native

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

FORK = """
    import multiprocessing, numpy as np, oxel

    def noisy(device):
        try:
            return oxel.add_noise(np.zeros(1 << 18), 1, seed=1, device=device)[0].item()
        except oxel.CudaError as error:
            return str(error)

    def in_child(device):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            return pool.apply(noisy, (device,))
"""


def test_without_a_driver_the_cpu_runs_and_the_gpu_says_what_is_missing(fresh_python):
    script = """
        import oxel, pytest
        assert oxel.devices() == ["cpu"]
        assert oxel.add_noise([1, 2], 0).tolist() == [1, 2]
        with pytest.raises(oxel.CudaError, match="no NVIDIA driver was found"):
            oxel.add_noise([1, 2], 0, device="cuda:0")
    """
    assert fresh_python(script, OXEL_CUDA_DRIVER="no-such-library") == ""


def test_the_command_runs_without_a_driver_or_numpy(fresh_python):
    script = """
        import sys
        from oxel._command import main
        sys.argv = ["oxel", "--help"]
        assert main() == 0 and "numpy" not in sys.modules
    """
    assert "denoise" in fresh_python(script, OXEL_CUDA_DRIVER="no-such-library")


@linux_only
def test_import_and_small_calls_do_not_load_the_driver(gpu, fresh_python):
    driver = os.path.basename(os.environ.get("OXEL_CUDA_DRIVER", "libcuda.so"))
    fresh_python(f"""
        import oxel
        is_loaded = lambda: {driver!r} in open("/proc/self/maps").read()
        oxel.add_noise([1, 2], 1)
        assert not is_loaded()
        oxel.add_noise([1, 2], 1, device="cuda:0")
        assert is_loaded()
    """)


@linux_only
def test_sampling_a_huge_array_in_fortran_order_does_not_load_the_driver(gpu, fresh_python):
    driver = os.path.basename(os.environ.get("OXEL_CUDA_DRIVER", "libcuda.so"))
    fresh_python(f"""
        import numpy as np, oxel
        assert oxel.estimate_noise(np.zeros((1000, 1000, 1000), "f4", order="F")) == 0
        assert {driver!r} not in open("/proc/self/maps").read()
    """)


@linux_only
def test_the_module_exports_no_driver_symbols():
    module = ctypes.CDLL(_native.__file__)
    assert hasattr(module, "PyInit__native")
    assert not hasattr(module, "cuInit")


@linux_only
def test_a_child_can_use_the_cpu_after_its_parent_has(fresh_python):
    fresh_python(FORK + "\n    assert noisy('cpu') == in_child('cpu')")


@linux_only
def test_a_child_can_start_the_gpu_only_if_its_parent_has_not(gpu, fresh_python):
    script = """
    assert in_child("cuda:0") == noisy("cpu") == noisy("cuda:0")
    assert "spawn" in in_child("cuda:0")
    assert in_child("auto") == noisy("cpu")
    """
    fresh_python(FORK + script)


def test_other_threads_run_during_a_call_and_ctrl_c_stops_it(device, fresh_python):
    # The timer thread needs the GIL, and the call would not end by itself.
    fresh_python(f"""
        import _thread, signal, threading, numpy as np, oxel, pytest
        signal.signal(signal.SIGINT, signal.default_int_handler)
        image = np.random.default_rng(0).random((256, 256), np.float32)
        before = oxel.fgp_tv(image, 0.1, iterations=3, device={device!r})
        threading.Timer(0.3, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            oxel.fgp_tv(image, 0.1, iterations=10**9, tolerance=0, device={device!r})
        assert (oxel.fgp_tv(image, 0.1, iterations=3, device={device!r}) == before).all()
    """)


def test_a_full_card_raises_memory_error(emulator, fresh_python):
    script = """
        import numpy as np, oxel, pytest
        with pytest.raises(MemoryError, match="cuda:0"):
            oxel.add_noise(np.zeros(200_000, "f4"), 0, device="cuda:0")
        assert not oxel.add_noise(np.zeros(100_000, "f4"), 0, device="cuda:0").any()
    """
    fresh_python(script, OXEL_EMULATOR_MEMORY="1000000")


@pytest.mark.parametrize("failing_call", range(1, 8))
def test_a_failed_driver_call_is_an_error_and_the_next_call_works(
    emulator, fresh_python, failing_call
):
    # The card holds this call's two arrays and no more, so a leak would fail the second call.
    script = """
        import numpy as np, oxel, pytest
        image = np.ones(100_000, "f4")
        with pytest.raises((oxel.CudaError, MemoryError)):
            oxel.add_noise(image, 0, device="cuda:0")
        assert oxel.add_noise(image, 0, device="cuda:0").all()
    """
    limits = {"OXEL_EMULATOR_FAIL_CALL": str(failing_call), "OXEL_EMULATOR_MEMORY": "800000"}
    fresh_python(script, **limits)
