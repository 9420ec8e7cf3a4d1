"""Times oxel's Python package beside its rivals, in one process and on the same arrays.

Rivals that are not installed, and GPU work without a GPU, are left out.
"""

import argparse

import calls
import on_cpu
import on_gpu
from table import Table

import oxel

parser = argparse.ArgumentParser(prog="cargo xtask rivals", description=__doc__)
parser.add_argument(
    "filters", nargs="*", help="runs only the rows whose names contain one of these"
)
table = Table(parser.parse_args().filters)
if "cuda:0" in oxel.devices():
    calls.run(table)
    on_gpu.run(table)
on_cpu.run(table)
