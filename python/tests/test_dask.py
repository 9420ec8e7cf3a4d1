"""`oxel.dask` against the same calls on one machine."""

import os
import re
import weakref
from unittest.mock import Mock

import numpy as np
import pytest

import oxel

da = pytest.importorskip("dask.array")
Callback = pytest.importorskip("dask.callbacks").Callback
distributed = pytest.importorskip("distributed")
lazy = pytest.importorskip("oxel.dask")

METHODS = sorted(set(lazy.__all__) - {"nlm", "match_template"})


def uneven(rng, shape):
    """Noise that grows along the array, so no chunk has the estimate or the range of the whole."""
    ramp = np.linspace(0.5, 1.5, np.prod(shape)).reshape(shape)
    return (rng.random(shape) * ramp).astype(np.float32)


def both(name, image, chunks, *values, **named):
    """The result and the info, from Dask and from one machine."""
    arguments = {"device": "cpu", "return_info": True} | named
    pair = getattr(lazy, name)(da.from_array(image, chunks), *values, **arguments)
    assert pair[0].chunks == da.from_array(image, chunks).chunks
    got, info = da.compute(*pair, scheduler="synchronous")
    return (got, info.item()), getattr(oxel, name)(image, *values, **arguments)


def require_same(name, image, chunks, *values, **named):
    (got, info), (expected, expected_info) = both(name, image, chunks, *values, **named)
    np.testing.assert_array_equal(got, expected, strict=True)
    assert info._replace(change=None) == expected_info._replace(change=None)
    assert (info.change or 0) == pytest.approx(expected_info.change or 0, rel=1e-5)
    return info


def test_every_method_is_offered():
    iterative = vars(oxel._native.defaults).items()
    assert sorted(name for name, values in iterative if hasattr(values, "noise")) == METHODS


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(("shape", "chunks"), [((71, 90), (23, 41)), ((50, 5, 47), (7, 5, 22))])
def test_methods_keep_their_bits(name, shape, chunks, rng):
    reference = {"reference": uneven(rng, shape)} if name == "fgp_dtv" else {}
    require_same(name, uneven(rng, shape), chunks, iterations=33, tolerance=0, **reference)


@pytest.mark.parametrize("name", METHODS)
def test_each_frame_has_the_level_of_its_whole(name, rng):
    image = uneven(rng, (2, 45, 50)) + np.reshape([60000.0, -3000.0], (2, 1, 1))
    reference = {"reference": uneven(rng, image.shape)} if name == "fgp_dtv" else {}
    require_same(name, image, (1, 23, 25), iterations=14, batch=True, **reference)


def test_runs_stop_at_the_same_iteration(device, rng):
    image = uneven(rng, (50, 61))
    info = require_same("fgp_tv", image, 25, 0.1, iterations=100, tolerance=3e-3, device=device)
    assert info.converged
    assert 12 < info.iterations < 90


@pytest.mark.parametrize("chunks", [(2, 20, 30, 1), (1, -1, -1, 1)])
def test_images_stop_on_their_own(chunks, rng):
    image, weight = uneven(rng, (2, 44, 30, 2)), uneven(rng, (2, 44, 30, 2)) / 20
    image[1, ..., 0] = 0.5
    axes = {"batch": True, "channel_axis": -1}
    info = require_same("pd_tv", image, chunks, weight, iterations=49, tolerance=1e-2, **axes)
    assert info.iterations > 12


def test_a_block_larger_than_the_limit_goes_in_slabs(device, rng):
    image, limited = uneven(rng, (1200, 12)), oxel.Device(device, memory_limit=200_000)
    require_same("fgp_tv", image, (600, 12), 0.1, iterations=14, device=limited)


@pytest.mark.parametrize("named", [{}, {"weight": 0}, {"weight": 1, "iterations": 0}])
def test_nothing_to_smooth_gives_the_input(named):
    image = np.full((60, 1, 50), -3, np.int16)
    require_same("fgp_tv", image, 24, **{"iterations": 30, "nonnegative": True} | named)


@pytest.mark.parametrize(
    ("shape", "named"),
    [((1100, 1000), {}), ((40, 31, 3), {"channel_axis": -1}), ((20, 21, 22), {"h": 0.3})],
)
def test_nlm_has_no_seams(shape, named, rng):
    chunks = tuple(side // 3 for side in shape)
    pairs = both("nlm", uneven(rng, shape), chunks, search_radius=2, patch_radius=1, **named)
    (got, info), (expected, expected_info) = pairs
    assert info == expected_info
    np.testing.assert_allclose(got, expected, atol=1e-5, rtol=0, strict=True)


@pytest.mark.parametrize("mode", ["valid", "same"])
@pytest.mark.parametrize(
    ("shape", "template", "axes"),
    [((70, 81), (14, 5), {}), ((2, 40, 33, 3), (4, 7, 3), {"batch": True, "channel_axis": 3})],
)
def test_matching_has_no_seams(mode, shape, template, axes, rng):
    image, template = (rng.integers(0, 256, each, np.uint8) for each in (shape, template))
    scores = lazy.match_template(da.from_array(image, 9), template, mode=mode, **axes)
    expected = oxel.match_template(image, template, mode=mode, **axes)
    assert scores.shape == expected.shape
    np.testing.assert_allclose(scores.compute(), expected, atol=1e-5, rtol=0, strict=True)


def test_tasks_run_once_and_hold_no_more_than_a_chunk_with_its_margins(monkeypatch):
    held, advance = [], Mock(wraps=oxel._native.advance)
    monkeypatch.setattr(oxel._native, "advance", advance)

    def note(key, result, *_):
        parts = result if isinstance(result, tuple) else [result]
        held.append(sum(getattr(part, "nbytes", 0) for part in parts))

    image = da.random.default_rng(0).random((200, 200), chunks=40, dtype=np.float32)
    clean = lazy.fgp_tv(image, 0.1, iterations=24, tolerance=1e-9, device="cpu")
    with Callback(posttask=note):
        clean.sum().compute(scheduler="synchronous")
    assert advance.call_count == 2 * image.npartitions
    assert max(held) <= 5 * 4 * (40 + 2 * 16) ** 2


def test_nothing_is_read_until_asked_for():
    def refuse(block):
        raise AssertionError("a block was read")

    image = da.zeros((80, 90), chunks=40).map_blocks(refuse, meta=np.empty((0, 0)))
    results = [lazy.fgp_dtv(image, image), lazy.nlm(image), lazy.match_template(image, np.eye(3))]
    assert [result.dtype for result in results] == [np.float32] * 3


def test_bad_arguments_are_refused_at_once():
    image = da.zeros((80, 90, 3), chunks=40)
    with pytest.raises(ValueError, match=r"channel_axis.*\[80, 90, 3\]"):
        lazy.fgp_tv(image)
    with pytest.raises(ValueError, match="`weight` is -1"):
        lazy.fgp_tv(image, -1, channel_axis=-1)
    with pytest.raises(ValueError, match=r"`weight` is of shape \(80, 90\)"):
        lazy.fgp_tv(image, image[..., 0], channel_axis=-1)
    with pytest.raises(TypeError, match="out"):
        lazy.nlm(image, out=image)


@pytest.mark.parametrize(
    "call",
    [
        lambda on, bad, good: on.fgp_tv(bad, iterations=12),
        lambda on, bad, good: on.fgp_tv(good, bad, iterations=12),
        lambda on, bad, good: on.fgp_tv(good, good - 2 * (bad != good), iterations=12),
        lambda on, bad, good: on.fgp_dtv(good, bad, iterations=12),
        lambda on, bad, good: on.nlm(bad, h=1),
        lambda on, bad, good: on.match_template(bad, np.eye(3)),
    ],
)
def test_bad_values_are_counted_and_placed_as_on_one_machine(call):
    good, bad = np.ones((2, 120, 80))
    bad[30, 70], bad[35, 3], bad[60, 3] = np.nan, -np.inf, 1e300
    with pytest.raises(ValueError, match=r"at \[30, 70\]") as expected:
        call(oxel, bad, good)
    with pytest.raises(ValueError, match=re.escape(str(expected.value))):
        call(lazy, da.from_array(bad, 40), da.from_array(good, 40)).compute()


def test_huge_values_are_refused_as_on_one_machine():
    image = np.ones((120, 80))
    image[70, 3] = 1e30
    with pytest.raises(ValueError, match="from 1e0 to 1e30, but must be"):
        lazy.pd_tv(da.from_array(image, 40), 0.1, iterations=12).compute()


@pytest.mark.parametrize("batch", [False, True])
def test_empty_chunks_are_passed_over(rng, batch):
    image = rng.random((6, 30, 30), np.float32)
    chunked, named = da.from_array(image, ((4, 0, 2), 30, 30)), {"batch": batch, "device": "cpu"}
    for name, own in [("fgp_tv", {"iterations": 12}), ("nlm", {"search_radius": 1})]:
        expected = getattr(oxel, name)(image, **named, **own)
        got = getattr(lazy, name)(chunked, **named, **own)
        np.testing.assert_allclose(got, expected, atol=1e-6)


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: da.from_array(array, 40)])
def test_masked_values_are_refused(wrap, rng):
    good = rng.random((80, 90))
    masked = np.ma.masked_greater(good, 0.99)
    for name, call in [
        ("image", lambda: lazy.nlm(wrap(masked), h=0.1)),
        ("image", lambda: lazy.fgp_tv(wrap(masked), iterations=12)),
        ("image", lambda: lazy.nlm([wrap(masked)] * 2, h=0.1, batch=True)),
        ("weight", lambda: lazy.fgp_tv(wrap(good), wrap(masked), iterations=12)),
        ("template", lambda: lazy.match_template(wrap(good), masked)),
    ]:
        with pytest.raises(ValueError, match=f"`{name}` has masked values"):
            call().compute()
    for image in wrap(masked), [wrap(masked)] * 2:
        with pytest.raises(ValueError, match="`image` has masked values"):
            oxel.add_noise(image, 0)


def test_the_check_for_nan_keeps_no_blocks():
    alive, counts = weakref.WeakValueDictionary(), []

    def read(block):
        block = block.copy()
        alive[id(block)] = block
        counts.append(len(alive))
        return block

    image = da.ones((1600, 8), chunks=16).map_blocks(read, meta=np.empty((0, 0)))
    lazy.match_template(image, np.eye(3), device="cpu").sum().compute(scheduler="synchronous")
    assert max(counts) < image.npartitions // 4


def test_a_round_takes_under_9_tasks_a_chunk():
    image = da.zeros((1000,) * 3, np.uint16, chunks=250)
    tasks = [len(lazy.fgp_tv(image, iterations=count).dask) for count in (24, 36)]
    assert 0 < tasks[1] - tasks[0] < 9 * image.npartitions


def test_many_rounds_join_small_chunks():
    result = lazy.fgp_tv(da.zeros((1000,) * 3, np.uint16, chunks=100))
    assert result.chunksize == (100,) * 3
    assert len(result.dask) < 120_000


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_reads_and_writes_zarr(client, rng, tmp_path):
    pytest.importorskip("zarr")
    scan = (uneven(rng, (50, 45, 40)) * 4e4).astype(np.uint16)
    da.from_array(scan, (25, 23, 40)).to_zarr(tmp_path / "scan.zarr")
    named = {"iterations": 60, "tolerance": 1e-2, "device": "cpu"}
    clean = lazy.fgp_tv(da.from_zarr(tmp_path / "scan.zarr"), **named)
    client.compute(clean.to_zarr(tmp_path / "clean.zarr", compute=False), sync=True)
    got = da.from_zarr(tmp_path / "clean.zarr").compute()
    np.testing.assert_array_equal(got, oxel.fgp_tv(scan, **named), strict=True)


def test_a_cluster_matches_floats_that_it_holds(client, rng):
    image = uneven(rng, (40, 50))
    held = client.persist(da.from_array(image, 20) + 0)
    scores = client.compute(lazy.match_template(held, image[:5, :5], device="cpu"), sync=True)
    np.testing.assert_allclose(scores, oxel.match_template(image, image[:5, :5]), atol=1e-4)


def test_a_run_survives_the_loss_of_a_worker(client, rng, tmp_path):
    class Fatal(distributed.WorkerPlugin):
        """Kills the worker that it is on, which is one of this cluster's, after some rounds."""

        def setup(self, worker):
            self.rounds = 0

        def transition(self, key, start, finish, **_):
            self.rounds += start == "executing" and "advance" in str(key)
            if self.rounds == 5 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").write_text(str(os.getpid()))
                os._exit(1)

    client.register_plugin(Fatal())
    image, named = uneven(rng, (96, 96)), {"iterations": 72, "tolerance": 1e-6, "device": "cpu"}
    got = client.compute(lazy.pd_tv(da.from_array(image, 48), **named)).result(timeout=100)
    assert int((tmp_path / "killed").read_text()) not in client.run(os.getpid).values()
    np.testing.assert_array_equal(got, oxel.pd_tv(image, **named), strict=True)
