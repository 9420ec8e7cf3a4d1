"""Timing, checking and the table."""

import functools
import json
import os
import statistics
import time
from collections.abc import Callable
from typing import Any, TextIO

import numpy as np

import oxel

Call = Callable[[], Any]
Clock = Callable[[Call], float]
#: The figures of one workload: `ms`, and any of `floor`, `rival`, `rival_ms` and a `unit` other
#: than milliseconds. The Rust benchmark records the same.
Row = dict[str, Any]
_LEVELS = np.show_config(mode="dicts")["SIMD Extensions"]
#: The widest vector instructions of this CPU, by NumPy's name.
VECTORS = [*_LEVELS["baseline"], *_LEVELS.get("found", [])][-1]


def wall_ms(call: Call) -> float:
    start = time.perf_counter()
    result = call()
    elapsed = time.perf_counter() - start
    del result  # Freeing a large array takes time that is no part of the call.
    return elapsed * 1e3


@functools.cache
def _larger_than_the_cache() -> Any:
    import torch

    return torch.ones(1 << 28, device="cuda")


def device_ms(call: Call) -> float:
    """The time between events. A long read first empties the cache, and lets the host run ahead."""
    import torch

    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    _larger_than_the_cache().sum()
    start.record()
    call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end)


def medians_ms(calls: list[Call], clock: Clock = wall_ms, turns: int = 21) -> list[float]:
    """The median of 3 to `turns` runs of each call, or of one if that takes seconds.

    The caller has warmed them up. They take turns, so that a machine that drifts slows them alike.
    """
    runs: list[list[float]] = []
    while len(runs) < turns and sum(map(sum, runs)) < (2000 if len(runs) < 3 else 250) * len(calls):
        runs.append([clock(call) for call in calls])
    return [statistics.median(times) for times in zip(*runs, strict=True)]


def median_ms(call: Call, clock: Clock = wall_ms) -> float:
    return medians_ms([call], clock)[0]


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
    """Prints a line for each workload, and with a `record` writes it there as JSON too."""

    def __init__(self, filters: list[str], skipped: list[str], record: TextIO | None) -> None:
        self._filters, self._skipped, self._record = filters or [""], skipped, record
        self.failures: list[str] = []

    def row(self, name: str, measure: Callable[[], Row]) -> Row | None:
        """Gives what `measure` does, unless the filters leave it out or it fails."""
        has = name.__contains__
        if not any(map(has, self._filters)) or any(map(has, self._skipped)):
            return None
        try:
            row = measure()
        except ImportError as error:
            print(f"{name}: skipped, needs {error.name}", flush=True)
            return None
        except Exception as error:
            print(f"{name}: FAILED: {error!r}", flush=True)
            self.failures.append(name)
            return None
        figures = [f"{key} {v:.3g}" if isinstance(v, float) else v for key, v in row.items()]
        print(f"{name}: {', '.join(map(str, figures))}", flush=True)
        row |= {"name": name, "same_run": True, "threads": os.cpu_count(), "vectors": VECTORS}
        if self._record:
            print(json.dumps(row), file=self._record, flush=True)
        return row


def best_rival(times: dict[str, float]) -> Row:
    return {"rival": min(times, key=times.get), "rival_ms": min(times.values())} if times else {}


def race(
    ours: Call,
    rivals: dict[str, Call],
    tolerance: float,
    expected: Any = None,
    clock: Clock = wall_ms,
) -> Row:
    """Times all the calls. Ours must agree with `expected`, or else with the first rival."""
    results = [rival() for rival in rivals.values()]
    require_close(ours(), results[0] if expected is None else expected, tolerance)
    our_ms, *theirs = medians_ms([ours, *rivals.values()], clock)
    return {"ms": our_ms} | best_rival(dict(zip(rivals, theirs, strict=True)))
