"""Writes docs/performance.md and its chart from what the benchmarks recorded.

Later rows replace earlier ones, so name the records of the machine without a GPU last.
"""

import argparse
import json
from operator import itemgetter
from pathlib import Path
from typing import Any

import jinja2
from chart import draw

HERE = Path(__file__).parent
DOCS = HERE.parents[1] / "docs"
GPU_KINDS = {"rust", "gpu", "numpy", "call", "first", "device", "host", "command"}
CPU_KINDS = {"cpu", "alone"}
CPU_HEADING = "## On the CPU\n"

#: Each section of the Rust benchmark, and how its rows' names start. The first takes the rest.
FAMILIES = {
    "Regularisers": (),
    "Non-local means and noise": ("nlm", "add_noise", "estimate_noise"),
    "SFEGO": ("sfego",),
    "Matching and red eyes": ("match", "find", "red_eye", "remove_red_eye"),
    "Sorting": ("sort", "argsort", "top_k"),
    "Geometry": ("resize", "downsample", "pyramid", "warp", "align"),
    "Untuned shapes": ("untuned",),
}

Row = dict[str, Any]


def read(paths: list[Path]) -> list[Row]:
    """The latest row of each name, with its `kind`, its `family` and the ratios of its figures."""
    rows = {}
    for row in (
        json.loads(line) for path in paths for line in path.read_text("utf-8").splitlines()
    ):
        row["kind"], row["name"] = row["name"].split(": ", 1)
        if row["kind"] == "rust" and not row["card"]:
            row["kind"] = "cpu"
        elif row["kind"] == "host" and "cuda:0" not in row:
            row["kind"] = "alone"
        rows[row["kind"], row["name"]] = row
        families = [name for name, starts in FAMILIES.items() if row["name"].startswith(starts)]
        row["family"] = (families or list(FAMILIES))[0]
        row["speed_up"] = row["rival_ms"] / row["ms"] if row.get("rival_ms") else None
        if row.get("floor"):
            row["over_floor"] = row["ms"] / row["floor"]
        if "cuda:0" in row:
            row["over_best"] = row["auto"] / min(row["ms"], row["cuda:0"])
    return list(rows.values())


def worst_of_each(rows: list[Row], ratio: str) -> list[Row]:
    """For each operation, its row with the greatest `ratio`, and those in falling order."""
    worst = {row["name"].split()[0]: row for row in sorted(rows, key=itemgetter(ratio))}
    return sorted(worst.values(), key=itemgetter(ratio), reverse=True)


def figure(value: float | None) -> str:
    """Three significant digits, and no exponent."""
    return f"{float(f'{value:.3g}'):,.10g}" if value else ""


def chart(raced: list[Row]) -> None:
    speed_ups = {name: [r["speed_up"] for r in raced if r["family"] == name] for name in FAMILIES}
    draw({name: values for name, values in speed_ups.items() if values}, DOCS / "performance.svg")


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask report", description=__doc__)
    parser.add_argument("records", nargs="+", type=Path, help="the files given to --record")
    rows = read(parser.parse_args().records)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"figure": figure, "worst_of_each": worst_of_each}
    kinds: dict[str, list[Row]] = {}
    for row in rows:
        kinds.setdefault(row["kind"], []).append(row)
    has_gpu, has_cpu = (needed <= kinds.keys() for needed in (GPU_KINDS, CPU_KINDS))
    if not (has_gpu or has_cpu):
        parser.error(f"the records need rows of the kinds {GPU_KINDS}, or of {CPU_KINDS}")

    def render(name: str) -> str:
        return environment.get_template(name).render(rows=rows, kinds=kinds, families=FAMILIES)

    page = DOCS / "performance.md"
    on_gpu, heading, on_cpu = page.read_text("utf-8").partition(CPU_HEADING)
    on_gpu = render("gpu.md.jinja") if has_gpu else on_gpu
    page.write_text(on_gpu + (render("cpu.md.jinja") if has_cpu else heading + on_cpu), "utf-8")
    if has_gpu:
        chart([row for row in kinds["rust"] if row["speed_up"]])


main()
