"""Which device `auto` chooses, on emulated cards beside a given number of threads."""

import sys
import textwrap

import pytest

SET_UP = """
    import ctypes, os, numpy as np, oxel, pytest
    fail_call = ctypes.CDLL(os.environ["OXEL_CUDA_DRIVER"]).oxel_emulator_fail_call

    def tries_the_gpu(call):
        # The first allocation fails, which spares the emulator the work.
        fail_call(1)
        call()
        return fail_call(0) == 0
"""
START = 'oxel.add_noise(np.zeros(1), 0, device="cuda:0")'


@pytest.fixture
def with_a_card(emulator, fresh_python):
    def run(script, threads, capability=90, is_started=True, **variables):
        variables |= {
            "RAYON_NUM_THREADS": str(threads),
            "OXEL_EMULATOR_CAPABILITY": str(capability),
        }
        fresh_python(
            textwrap.dedent(SET_UP) + START * is_started + textwrap.dedent(script), **variables
        )

    return run


def test_a_full_card_leaves_the_work_to_the_cpu(with_a_card):
    script = """
        image = np.random.default_rng(0).random((300, 400), "f4")
        cube = image.reshape(48, 50, 50)[:24, :24, :24]
        for call in (
            # Not even the smallest piece of this fits, and the others do not go in pieces.
            lambda **on: oxel.nlm(cube, 0.1, search_radius=4, patch_radius=10, **on),
            lambda **on: oxel.warp_affine(image, [[1, 0.1, 0], [0, 1, 0]], **on),
            lambda **on: oxel.sort(image.ravel(), **on),
            lambda **on: oxel.top_k(image.ravel(), 100_000, **on),
        ):
            pytest.raises(MemoryError, call, device="cuda:0")
            assert tries_the_gpu(call) and np.array_equal(call(), call(device="cpu"))
    """
    with_a_card(script, threads=1, OXEL_EMULATOR_MEMORY="500000")


@pytest.mark.parametrize(("capability", "is_sent"), [(90, True), (75, False)])
def test_light_work_stays_behind_a_slow_link(with_a_card, capability, is_sent):
    script = f"""
        image = np.ones((2000, 2000), "f4")
        assert tries_the_gpu(lambda: oxel.total_variation(image)) == {is_sent}
        assert tries_the_gpu(lambda: oxel.sort(image.ravel()))
    """
    with_a_card(script, threads=2, capability=capability)


def test_a_short_sort_gains_nothing_from_threads(with_a_card):
    script = """
        keys = np.random.default_rng(0).random(60_000)
        assert tries_the_gpu(lambda: oxel.sort(keys))
        assert not tries_the_gpu(lambda: oxel.sort(keys[:1000]))
    """
    with_a_card(script, threads=16)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells which pages are new")
def test_the_pages_of_a_new_result_count_against_the_cpu(with_a_card):
    script = """
        image = np.ones((3000, 3000), "f4")
        assert tries_the_gpu(lambda: oxel.add_noise(image, 1))
        assert not tries_the_gpu(lambda: oxel.add_noise(image, 1, out=np.ones_like(image)))
    """
    with_a_card(script, threads=11)


@pytest.mark.parametrize(("tolerance", "is_sent"), [(1e-4, False), (1e-6, True)])
def test_a_run_that_will_stop_early_is_not_worth_starting_cuda(with_a_card, tolerance, is_sent):
    script = f"""
        call = lambda **options: oxel.fgp_tv(np.ones((400, 400), "f4"), 0.1, **options)
        assert tries_the_gpu(lambda: call(iterations=2000, tolerance={tolerance})) == {is_sent}
    """
    with_a_card(script, threads=2, is_started=False)
