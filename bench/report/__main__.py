"""Writes docs/performance.md and its chart from what the benchmarks recorded."""

import argparse
import json
from operator import itemgetter
from pathlib import Path
from typing import Any

import jinja2
from chart import draw

HERE = Path(__file__).parent
DOCS = HERE.parents[1] / "docs"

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
    lines = [line for path in paths for line in path.read_text("utf-8").splitlines()]
    rows = {row["name"]: row for row in map(json.loads, lines)}.values()
    for row in rows:
        row["kind"], row["name"] = row["name"].split(": ", 1)
        if row["kind"] == "rust" and not row["card"]:
            row["kind"] = "cpu"
        families = [name for name, starts in FAMILIES.items() if row["name"].startswith(starts)]
        row["family"] = (families or list(FAMILIES))[0]
        row["speed_up"] = row["rival_ms"] / row["ms"] if row.get("rival_ms") else None
        if row.get("floor"):
            row["over_floor"] = row["ms"] / row["floor"]
        if "cuda:0" in row:
            row["over_best"] = row["auto"] / min(row["ms"], row["cuda:0"])
    return list(rows)


def worst_of_each(rows: list[Row], ratio: str) -> list[Row]:
    """For each operation, its row with the greatest `ratio`, and those in falling order."""
    worst = {row["name"].split()[0]: row for row in sorted(rows, key=itemgetter(ratio))}
    return sorted(worst.values(), key=itemgetter(ratio), reverse=True)


def figure(value: float | None) -> str:
    """Three significant digits, and no exponent."""
    return f"{float(f'{value:.3g}'):,.10g}" if value else ""


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask report", description=__doc__)
    parser.add_argument("records", nargs="+", type=Path, help="the files given to --record")
    rows = read(parser.parse_args().records)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"figure": figure, "worst_of_each": worst_of_each}
    page = environment.get_template("performance.md.jinja").render(rows=rows, families=FAMILIES)
    (DOCS / "performance.md").write_text(page, "utf-8")
    raced = [row for row in rows if row["kind"] == "rust" and row["speed_up"]]
    speed_ups = {name: [r["speed_up"] for r in raced if r["family"] == name] for name in FAMILIES}
    draw({name: values for name, values in speed_ups.items() if values}, DOCS / "performance.svg")


main()
