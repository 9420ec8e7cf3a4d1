"""Times oxel's Python package beside its rivals, in one process and on the same arrays.

Rivals that are not installed, and GPU work without a GPU, are left out.
"""

import argparse
import sys

import calls
import on_cpu
import on_gpu
from table import Table

import oxel

parser = argparse.ArgumentParser(prog="cargo xtask rivals", description=__doc__)
parser.add_argument(
    "filters", nargs="*", help="runs only the rows whose names contain one of these"
)
parser.add_argument(
    "--sweep",
    choices=["device", "host", "command"],
    help="times inputs that nothing was tuned to instead: with the data on the GPU, from and to "
    "NumPy, or through the command",
)
parser.add_argument("--skip", action="append", default=[], help="leaves such rows out")
parser.add_argument("--record", type=argparse.FileType("a"), help="appends the figures as JSON")
options = parser.parse_args()
table = Table(options.filters, options.skip, options.record)
if options.sweep:
    from sweep.run import run

    run(table, options.sweep)
else:
    if "cuda:0" in oxel.devices():
        calls.run(table)
        on_gpu.run(table)
    on_cpu.run(table)
sys.exit(f"These failed: {table.failures}" if table.failures else 0)
