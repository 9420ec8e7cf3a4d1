"""Runs the sweep's cases, and prints the worst by each measure."""

from collections.abc import Callable, Iterator
from functools import partial

from table import Row, Table

from . import command, measure
from .case import Case
from .operations import Operation, all_operations


def over_rival(row: Row) -> float:
    return row["ms"] / row["rival_ms"] if "rival_ms" in row else 0


def over_best_device(row: Row) -> float:
    return row["auto"] / min(row["ms"], row["cuda:0"]) if "cuda:0" in row else 0


RANKINGS: dict[str, Callable[[Row], float]] = {
    "its floor": lambda row: row["ms"] / row["floor"] if "floor" in row else 0,
    "the ordinary case, for the same work": lambda row: row.get("over_ordinary", 0),
    "the best rival": over_rival,
    "the better of the CPU and the GPU, for `auto`": over_best_device,
}


def through_python(table: Table, place: str) -> Iterator[Row]:
    time = measure.on_device if place == "device" else measure.on_host

    def compared(operation: Operation, case: Case, over_floors: list[float]) -> Row:
        row = time(operation, case)
        over_floors.append(row["ms"] / row["floor"])
        return row | {"over_ordinary": over_floors[-1] / over_floors[0]}

    for operation in all_operations():
        over_floors: list[float] = []
        # A case can be a neighbour in two ways.
        for name, case in {f"{place}: {operation.name} {c}": c for c in operation.cases}.items():
            if row := table.row(name, partial(compared, operation, case, over_floors)):
                yield row


def through_command(table: Table) -> Iterator[Row]:
    for words, case in command.cases():
        time = partial(command.measure, words, case)
        if row := table.row(f"command: oxel {words}, {case}", time):
            yield row


def run(table: Table, place: str) -> None:
    is_command = place == "command"
    rows = list(through_command(table) if is_command else through_python(table, place))
    for measure_name, ratio in RANKINGS.items():
        if worst := [row for row in sorted(rows, key=ratio, reverse=True)[:10] if ratio(row)]:
            print(f"\nThe most time over {measure_name}:")
            for row in worst:
                print(f"{ratio(row):8.2f}x  {row['name']}")
