"""Sorting with too little memory succeeds or raises, and never aborts the process."""

import subprocess
import sys

import pytest

SCRIPT = """
import mmap, pathlib, resource
import numpy as np, oxel

keys = np.random.default_rng(0).integers(0, 1 << 62, 1 << 23).astype("{dtype}")
oxel.sort(keys[: 1 << 20], device="cpu")  # The threads start before the limit.
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
resource.setrlimit(resource.RLIMIT_AS, (used + ({room} << 20), resource.RLIM_INFINITY))
try:
    oxel.{call}, device="cpu")
    print("sorted")
except MemoryError:
    print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space as Linux does")
@pytest.mark.parametrize(
    ("call", "dtype", "megabytes", "outcome"),
    [
        ("sort(keys", "int64", 96, "sorted"),
        ("argsort(keys", "uint16", 96, "sorted"),
        ("argsort(keys", "int64", 96, "sorted"),
        ("sort_pairs(keys, keys", "uint8", 32, "refused"),
    ],
)
def test_with_room_for_little_more_than_the_result(call, dtype, megabytes, outcome):
    script = SCRIPT.format(call=call, dtype=dtype, room=megabytes)
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert (run.returncode, run.stdout.strip()) == (0, outcome), run.stderr
