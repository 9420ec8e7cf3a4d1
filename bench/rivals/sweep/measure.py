"""Times one case with its data on the GPU or on the host, and checks what it timed."""

import os
import statistics
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from table import Call, Clock, Row, best_rival, device_ms, medians_ms, wall_ms

import oxel

from .case import Case
from .operations import Operation


class Limits(NamedTuple):
    """What a machine can do at best."""

    empty_call_ms: float
    bytes_a_ms: float
    multiply_adds_a_ms: float


H100 = Limits(0.0031, 3.03e9, 33e9)
#: Nominal cores of 3 GHz with 16 lanes, which move 10 GB/s each.
HOST = Limits(0.005, 10e6 * (os.cpu_count() or 1), 48e6 * (os.cpu_count() or 1))
#: Calls shorter than this vary too much to be compared, unless they take turns.
SHORT_MS = 8
#: Calls longer than this vary little.
LONG_MS = 1000
#: The time of `auto` over the better device's, from which a case is timed again.
SUSPECT = 1.2


def quick_ms(call: Call, clock: Clock) -> float:
    """The median of up to 5 calls, within about 10 ms. The caller has warmed it up."""
    times = [clock(call)]
    while len(times) < 5 and sum(times) < 10:
        times.append(clock(call))
    return statistics.median(times)


def repeated_ms(call: Call, after: int = 1) -> float:
    """The time of a call `after` its like, which leave the caches and threads as it needs."""
    for _ in range(after):
        call()
    return wall_ms(call)


def arrays(result: Any) -> list[Any]:
    parts = result if isinstance(result, list | tuple) else [result]
    return [part if hasattr(part, "dtype") else np.float64(part) for part in parts]


def require_agreement(got: Any, expected: Any, tolerance: float) -> None:
    """Compares on the GPU, which is quicker. Pixels may round to either side of a half."""
    import cupy

    for ours, theirs in zip(arrays(got), arrays(expected), strict=True):
        ours, theirs = cupy.asarray(ours), cupy.asarray(theirs)
        error = float(abs(ours.astype("f8") - theirs).max())
        allowed = tolerance * float(abs(theirs).max())
        if ours.shape != theirs.shape or not error <= max(
            allowed, tolerance > 0 and ours.dtype.kind == "u"
        ):
            raise AssertionError(f"the GPU is {error} from the CPU, over {allowed}")


def floor_ms(limits: Limits, operation: Operation, case: Case, result: Any) -> float:
    moved = case.image().nbytes + sum(array.nbytes for array in arrays(result))
    memory = operation.passes(case) * moved / limits.bytes_a_ms
    arithmetic = case.samples * operation.arithmetic(case) / limits.multiply_adds_a_ms
    return limits.empty_call_ms + max(memory, arithmetic)


def on_device(operation: Operation, case: Case) -> Row:
    """The GPU's time between events, beside the fastest rival's."""
    import cupy

    from . import rivals

    function, keywords = getattr(oxel, operation.name), operation.keywords(case)
    expected, image = function(case.image(), **keywords, device="cpu"), cupy.asarray(case.image())
    resident = {name: cupy.asarray(v) for name, v in keywords.items() if isinstance(v, np.ndarray)}
    call = partial(function, image, **keywords | resident)
    require_agreement(call(), expected, operation.tolerance)
    row = {"ms": quick_ms(call, device_ms), "floor": floor_ms(H100, operation, case, expected)}
    times = {}
    for name, rival in rivals.for_case(operation.name, case, image).items():
        try:
            rival()
        except RuntimeError:  # Its kernel refuses such sizes.
            continue
        times[name] = quick_ms(rival, device_ms)
    return row | best_rival(times)


def on_host(operation: Operation, case: Case) -> Row:
    """From NumPy to NumPy by the host's clock: on the CPU, and on each choice if there is a GPU."""
    call = partial(getattr(oxel, operation.name), case.image(), **operation.keywords(case))
    expected = call(device="cpu")
    devices = ["cpu", "cuda:0", "auto"] if "cuda:0" in oxel.devices() else ["cpu"]
    calls = [partial(call, device=device) for device in devices]
    for other in calls[1:]:
        require_agreement(other(), expected, operation.tolerance)
    times = [quick_ms(each, wall_ms) for each in calls]
    # Without a GPU nothing is timed again, and one call alone may meet fresh pages.
    if len(calls) == 1 and times[0] < LONG_MS:
        times = medians_ms(calls, turns=5)
    if len(calls) > 1 and max(times) < SHORT_MS:
        times = medians_ms(calls, repeated_ms, turns=5)
    # Two timings of one call differ by up to a third, so what looks like a wrong choice gets more.
    if len(calls) > 1 and times[2] > SUSPECT * min(times[:2]):
        times = medians_ms(calls, partial(repeated_ms, after=3))
    floor = floor_ms(HOST, operation, case, expected)
    return dict(zip(["ms", *devices[1:]], times, strict=True)) | {"floor": floor}
