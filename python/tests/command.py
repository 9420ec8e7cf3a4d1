"""Runs the `oxel` command as the wheel installs it, in a process of its own."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import oxel

START = "import sys; from oxel._command import main; status = main(); {}; sys.exit(status)"
# The tests change folder, and PYTHONPATH may be relative.
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(oxel.__file__).resolve().parents[1])}
# Reads each input and writes it again, with the same values.
COPY = "noise --sigma 0 --device cpu"


@dataclass
class Run:
    status: int
    out: str
    errors: str

    def succeeded(self):
        assert (self.status, self.errors) == (0, ""), self.errors
        return self


def arguments(line, then="pass"):
    """The command `line`, split at spaces. The Python code `then` runs before the process ends."""
    return [sys.executable, "-S", "-c", START.format(then), *line.split()]


def run(folder, line, *, then="pass", memory=None, seconds=60, **variables):
    """Runs `line` in `folder`. `memory` caps what it allocates, but not the files that it maps."""
    cap = ["sh", "-c", f'ulimit -d {memory >> 10} && exec "$@"', "sh"] if memory else []
    # Each thread's stack counts against the cap.
    threads = {"RAYON_NUM_THREADS": "2"} if memory else {}
    done = subprocess.run(
        cap + arguments(line, then),
        cwd=folder,
        env=ENVIRONMENT | threads | variables,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=seconds,
    )
    return Run(done.returncode, done.stdout, done.stderr)
