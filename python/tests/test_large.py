"""Memory limits, and arrays that do not fit."""

import mmap
from functools import partial

import numpy as np
import pytest

import oxel


def test_work_that_cannot_fit_says_what_it_needs(gpu):
    image = np.zeros((100, 100), np.float32)
    with pytest.raises(MemoryError, match=r"at least 80000 bytes.*limit is 1000"):
        oxel.add_noise(image, 1.0, device=oxel.Device(gpu, memory_limit=1000))
    assert oxel.add_noise(image, 1.0, device=oxel.Device(gpu, memory_limit=80_000)).std() > 0.9


def test_a_large_template_counts_against_the_limit(rng):
    image = rng.integers(0, 255, (1100, 1100), "u1")
    template = image[50:850, 100:900]
    with pytest.raises(MemoryError, match="limit is 16777216"):
        oxel.match_template(image, template, device=oxel.Device("cpu", 16 << 20))
    scores = oxel.match_template(image, template, device=oxel.Device("cpu", 46 << 20))
    np.testing.assert_allclose(
        scores, oxel.match_template(image, template, device="cpu"), atol=1e-6
    )


@pytest.mark.parametrize("limit", [-1, "4G"])
def test_a_bad_limit_is_named(limit):
    with pytest.raises((TypeError, ValueError), match="memory_limit"):
        oxel.fgp_tv(np.zeros((9, 9)), device=oxel.Device("cpu", memory_limit=limit))


@pytest.fixture
def scan(tmp_path, rng):
    """An image of u16 in a file, mapped for reading."""
    np.save(tmp_path / "scan.npy", rng.integers(0, 4000, (2400, 16), np.uint16))
    return np.load(tmp_path / "scan.npy", mmap_mode="r")


def test_mapped_files_go_through_a_scratch_file(device, scan, tmp_path, monkeypatch):
    scratch, limited = tmp_path / "scratch", oxel.Device(device, memory_limit=400_000)
    scratch.mkdir()
    monkeypatch.setenv("OXEL_SCRATCH", str(scratch))
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, scan.shape)
    assert oxel.fgp_tv(scan, iterations=20, device=limited, out=out) is out
    out.flush()
    expected = oxel.fgp_tv(np.array(scan), iterations=20, device=device)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)
    assert not list(scratch.iterdir())
    with open("/proc/self/maps") as maps:
        assert str(scratch) not in maps.read()


@pytest.mark.parametrize(
    "fault",
    [
        "os.environ['OXEL_SCRATCH'] += '/missing'",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))",
    ],
)
def test_a_scratch_file_that_cannot_be_made_is_an_error(fault, fresh_python, tmp_path):
    script = f"""
        import os, resource, numpy as np, oxel
        {fault}
        try:
            oxel.fgp_tv(np.ones((200, 12, 16)), 1, device=oxel.Device("cpu", 400_000))
        except OSError as error:
            print(error)
    """
    message = fresh_python(script, OXEL_SCRATCH=str(tmp_path))
    assert all(words in message for words in ("scratch file", str(tmp_path), "OXEL_SCRATCH"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "call",
    [
        "fgp_dtv(scan, scan, iterations=3",
        "nlm(scan, search_radius=1, patch_radius=0",
        "sfego(scan, 1, ratio=2",
        "match_template(scan, scan[:3, :3], mode='same'",
    ],
)
def test_mapped_arrays_are_never_copied_whole(call, fresh_python, tmp_path):
    # The cap on data counts private memory, but not mapped files. One copy as f32 would pass it.
    script = f"""
        import resource, numpy as np, oxel
        from numpy.lib.format import open_memmap
        shape = (2000, 3000)
        scan = open_memmap("{tmp_path}/scan.npy", "w+", np.int16, shape, fortran_order=True)
        scan[:, :100] = np.random.default_rng(0).integers(0, 999, (2000, 100))
        out = open_memmap("{tmp_path}/out.npy", "w+", np.int16, shape)
        oxel.estimate_noise(scan, device="cpu")
        with open("/proc/self/status") as status:
            used = next(int(line.split()[1]) << 10 for line in status if "VmData" in line)
        resource.setrlimit(resource.RLIMIT_DATA, (used + 3 * scan.size,) * 2)
        oxel.{call}, out=out, device=oxel.Device("cpu", 8 << 20))
        assert out.any()
    """
    fresh_python(script, OXEL_SCRATCH=str(tmp_path), RAYON_NUM_THREADS="2")


@pytest.mark.parametrize("name", ["fgp_tv", "nlm"])
@pytest.mark.parametrize("limit", [None, 200_000])
def test_two_maps_of_one_file_overlap(name, limit, rng, tmp_path):
    image = rng.random((300, 310), np.float32)
    np.save(tmp_path / "scan.npy", image)
    (tmp_path / "link.npy").hardlink_to(tmp_path / "scan.npy")
    scan = np.load(tmp_path / "scan.npy", mmap_mode="r")
    with open(tmp_path / "link.npy", "r+b") as file:
        out = np.ndarray(image.shape, np.float32, mmap.mmap(file.fileno(), 0), scan.offset)
    named = {"iterations": 20} if name == "fgp_tv" else {"search_radius": 2}
    denoise = partial(getattr(oxel, name), device=oxel.Device("cpu", limit), **named)
    denoise(scan[::-1], out=out)
    np.testing.assert_allclose(scan, denoise(image[::-1]), atol=1e-5, rtol=0)


def test_tensors_that_map_one_file_overlap(rng, tmp_path):
    torch, image = pytest.importorskip("torch"), rng.random((300, 310), np.float32)
    image.tofile(tmp_path / "raw")
    scan = torch.from_file(str(tmp_path / "raw"), True, image.size).view(image.shape)
    out = torch.from_numpy(np.memmap(tmp_path / "raw", np.float32, "r+", 0, image.shape))
    enlarge = partial(oxel.warp_affine, matrix=np.diag([2, 2, 1]), device="cpu")
    np.testing.assert_array_equal(enlarge(scan, out=out), enlarge(image))


def test_parts_of_one_file_overlap_only_where_they_meet(rng, tmp_path):
    rng.random((3 * 64, 64), np.float32).tofile(tmp_path / "raw")

    def part(row, *lead):
        return np.memmap(tmp_path / "raw", np.float32, "r+", row * 64 * 4, (*lead, 64, 64))

    oxel.fgp_tv(part(0), 0.1, iterations=2, dual=part(64, 2), device="cpu")
    with pytest.raises(ValueError, match="`dual` is part of an input"):
        oxel.fgp_tv(part(0), 0.1, iterations=2, dual=part(63, 2), device="cpu")


@pytest.mark.parametrize("spare", [30 << 20, 90 << 20])
@pytest.mark.parametrize("call", ["rof_tv(scan, iterations=2", "find_matches(scan, scan[:4, :4]"])
def test_memory_in_use_counts_against_the_cap_on_data(call, spare, fresh_python, tmp_path):
    script = f"""
        import resource, numpy as np, oxel
        scan = np.random.default_rng(0).integers(0, 256, (2400, 2400), np.uint8)
        untouched = np.empty(1 << 30, np.uint8)
        oxel.estimate_noise(scan, device="cpu")
        with open("/proc/self/status") as status:
            used = next(int(line.split()[1]) << 10 for line in status if "VmData" in line)
        resource.setrlimit(resource.RLIMIT_DATA, (used + {spare},) * 2)
        assert oxel.{call}, device="cpu")[1].any()
    """
    fresh_python(script, OXEL_SCRATCH=str(tmp_path), RAYON_NUM_THREADS="2")


def test_memory_that_is_yet_to_be_written_is_not_free(fresh_python, tmp_path):
    # The result and the state each fit half of the memory, but the state not half of the rest.
    script = """
        import numpy as np, oxel
        with open("/proc/meminfo") as sizes:
            free = next(int(line.split()[1]) << 10 for line in sizes if "MemAvailable" in line)
        scan = np.broadcast_to(np.uint8(1), (int(0.42 * free) >> 20, 512, 512))
        try:
            oxel.rof_tv(scan, 1, noise=1, iterations=9999, device="cpu", progress=lambda _: 1 / 0)
        except OSError as error:
            print(error)
    """
    assert "scratch file" in fresh_python(script, OXEL_SCRATCH=str(tmp_path / "missing"))


def test_the_command_takes_a_limit(gpu, scan, tmp_path, fresh_python):
    def run(*arguments):
        command = ["oxel", *map(str, arguments), "--device", gpu]
        return f"import oxel, sys; sys.exit(oxel._native.command({command}))"

    files = [tmp_path / "scan.npy", tmp_path / "clean.npy"]
    fresh_python(run("denoise", *files, "--iterations", 9, "--memory-limit", "300K"))
    expected = oxel.fgp_tv(scan, iterations=9, device=gpu, out=np.empty_like(scan))
    np.testing.assert_array_equal(np.load(files[1]), expected)
    with pytest.raises(AssertionError, match="the memory limit is 2048"):
        fresh_python(run("denoise", *files, "--overwrite", "--memory-limit", "2K"))
