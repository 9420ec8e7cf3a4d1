"""Times whole runs of the command on .npy files, start-up included."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from table import Row, require_close, wall_ms

import oxel

from .case import VOLUME, Case

COMMANDS = [
    "denoise --weight 5",
    "denoise --method nlm --h 8",
    "sfego --radius 3 --raw --format npy",
    "resize --scale 0.37",
    "warp --scale 1.1",
    "sort --ravel",
]
CASES = [Case(sides, "uint8") for sides in [(256, 256), (3000, 3000), VOLUME]]


def cases() -> Iterator[tuple[str, Case]]:
    return ((command, case) for command in COMMANDS for case in CASES)


def measure(command: str, case: Case) -> Row:
    """`ms` is the time on the CPU, as in the sweep of host data."""
    devices = ["cpu", "cuda:0", "auto"] if "cuda:0" in oxel.devices() else ["cpu", "auto"]
    with tempfile.TemporaryDirectory() as name:
        folder, row = Path(name), {}
        np.save(folder / "in.npy", case.image())
        for number, device in enumerate(devices):
            arguments = ["oxel", *command.split(), "in.npy", f"{number}/", "--device", device]
            run = partial(subprocess.run, arguments, cwd=folder, stdout=sys.stderr, check=True)
            row[device] = wall_ms(run)
            got, expected = (np.load(next(folder.glob(f"{n}/*.npy"))) for n in (number, 0))
            require_close(got, expected, max(1, 0.05 * expected.max() * (got.dtype.kind == "f")))
    return {"ms": row.pop("cpu")} | row
