"""The chart of speed-ups over the rivals."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

WIN, LOSS = "#1b6ca8", "#c0392b"


def draw(speed_ups: dict[str, list[float]], path: Path) -> None:
    """A line of dots for each family, one dot for each workload."""
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    for line, values in enumerate(speed_ups.values()):
        heights = [line + 0.09 * (index % 5 - 2) for index in range(len(values))]
        colours = [WIN if round(value, 2) >= 1 else LOSS for value in values]
        axes.scatter(values, heights, s=18, c=colours, alpha=0.75, linewidths=0)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks([0.5, 1, 2, 5, 10, 20, 50, 100, 200], minor=False)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(speed_ups)), list(speed_ups))
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.25)
    axes.set_xlabel("The fastest rival's time over oxel's: a dot for each workload, red for a loss")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "oxel"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
