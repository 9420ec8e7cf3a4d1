"""Timing, checking and the table."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import oxel

Call = Callable[[], Any]
Clock = Callable[[Call], float]


def wall_ms(call: Call) -> float:
    start = time.perf_counter()
    result = call()
    elapsed = time.perf_counter() - start
    del result  # Freeing a large array takes time that is no part of the call.
    return elapsed * 1e3


def median_ms(call: Call, clock: Clock = wall_ms) -> float:
    """The median of 3 to 21 calls, or of one if it takes seconds. The caller has warmed it up."""
    times = [clock(call)]
    while sum(times) < (2000 if len(times) < 3 else 250) and len(times) < 21:
        times.append(clock(call))
    return statistics.median(times)


def to_numpy(array: Any) -> Any:
    if hasattr(array, "cpu"):
        array = array.cpu()
    return array.get() if hasattr(array, "get") else np.asarray(array)


def require_close(got: Any, expected: Any, tolerance: float) -> None:
    error = np.abs(to_numpy(got).astype(np.float64).squeeze() - to_numpy(expected).squeeze()).max()
    if not error <= tolerance:
        raise AssertionError(f"the results differ by {error}, over {tolerance}")


@functools.cache
def photo(*shape: int, dtype: str = "float32") -> Any:
    """Smooth shading with edges and noise, from 0 to 1, or to 255 as uint8."""
    coarse = np.random.default_rng(0).random([side // 32 + 2 for side in shape], np.float32)
    shading = oxel.resize(coarse, shape, channel_axis=None, device="cpu")
    image = oxel.add_noise(0.2 + 0.4 * shading + 0.2 * (shading > 0.5), 0.03, seed=0, device="cpu")
    return (image * 255).astype(dtype) if dtype == "uint8" else image


class Table:
    def __init__(self, filters: list[str]) -> None:
        self._filters = filters
        print("| Workload | oxel | Rivals |\n|---|--:|---|")

    def row(self, name: str, measure: Callable[[], tuple[str, str]]) -> None:
        """Adds a row with the two cells that `measure` gives, unless the filters leave it out."""
        if self._filters and not any(word in name for word in self._filters):
            return
        try:
            ours, theirs = measure()
        except ImportError as error:
            ours, theirs = "skipped", f"needs {error.name}"
        print(f"| {name} | {ours} | {theirs} |", flush=True)


def race(
    ours: Call,
    rivals: dict[str, Call],
    tolerance: float,
    expected: Any = None,
    clock: Clock = wall_ms,
) -> tuple[str, str]:
    """Times all the calls. Ours must agree with `expected`, or else with the first rival."""
    results = [rival() for rival in rivals.values()]
    require_close(ours(), results[0] if expected is None else expected, tolerance)
    our_ms = median_ms(ours, clock)
    times = {name: median_ms(rival, clock) for name, rival in rivals.items()}
    return f"{our_ms:.3g} ms", ", ".join(
        f"{k} {ms:.3g} ms ({ms / our_ms:.1f}x)" for k, ms in times.items()
    )
