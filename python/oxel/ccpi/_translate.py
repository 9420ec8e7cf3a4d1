"""From the CCPi toolkit's arguments to oxel's, and back in messages."""

import functools
import numbers
import re
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from .. import _native

_Function = TypeVar("_Function", bound=Callable[..., Any])

_PENALTIES = {1: "huber", 2: "perona_malik", 3: "tukey", 4: "threshold", 5: "truncated_huber"}

# oxel's name for each argument that keeps its value.
_NAMES = {
    "inputData": "image",
    "inputRef": "reference",
    "regularisation_parameter": "weight",
    "lambdaPar": "weight",
    "lambdaROF": "weight",
    "mu": "weight",
    "lambdaLLT": "llt_weight",
    "iterationsNumb": "iterations",
    "iter": "iterations",
    "marching_step_parameter": "step",
    "tau": "step",
    "tolerance_param": "tolerance",
    "epsil": "tolerance",
    "lipschitz_const": "lipschitz",
    "L2": "lipschitz",
    "sigmaPar": "edge",
}


def also_spelled(**aliases: str) -> Callable[[_Function], _Function]:
    """Lets a function take the keywords of the toolkit's GPU build, each for the one given."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def respelled(*values: Any, **keywords: Any) -> Any:
            for alias in aliases.keys() & keywords.keys():
                if aliases[alias] in keywords:
                    raise TypeError(f"`{alias}` and `{aliases[alias]}` are one argument")
                keywords[aliases[alias]] = keywords.pop(alias)
            return function(*values, **keywords)

        return cast(_Function, respelled)

    return decorate


def _device(device: Any) -> str:
    if isinstance(device, str) and device in ("cpu", "gpu"):
        return "cpu" if device == "cpu" else "cuda:0"
    if isinstance(device, numbers.Integral) and int(device) >= 0:
        return f"cuda:{int(device)}"
    raise KeyError(f'`device` is {device!r}, but must be "cpu", "gpu" or the number of a card')


def _penalty(number: Any, edge: Any) -> str:
    if edge == 0:
        return "linear"
    if number not in _PENALTIES:
        raise ValueError(f"`penaltytype` is {number!r}, but must be 1, 2, 3, 4 or 5")
    return _PENALTIES[number]


def _switch(name: str, value: Any) -> bool:
    if value not in (0, 1):
        raise ValueError(f"`{name}` is {value!r}, but must be 0 or 1")
    return bool(value)


def _arguments(method: str, theirs: dict[str, Any]) -> dict[str, Any]:
    for name, value in theirs.items():
        # oxel would choose such a value from the noise, which the toolkit never does.
        if value is None and name not in ("out", "infovector", "device"):
            raise TypeError(f"`{name}` is None, but must be given")
    if (axes := np.ndim(theirs["inputData"])) not in (2, 3):
        raise ValueError(f"`inputData` has {axes} axes, but must have 2 or 3")
    ours = {_NAMES.get(name, name): value for name, value in theirs.items()}
    ours |= {"method": method, "ccpi": True, "channel_axis": None}
    ours["device"] = _device(theirs["device"])
    ours["isotropic"] = not _switch("methodTV", theirs.get("methodTV", 0))
    ours["nonnegative"] = _switch("nonneg", theirs.get("nonneg", 0))
    if "penaltytype" in theirs:
        ours["penalty"] = _penalty(theirs["penaltytype"], theirs["sigmaPar"])
    return ours


def solve(method: str, theirs: dict[str, Any], change_share: float = 1.0) -> Any:
    """Runs `method` on the `locals()` of one of the toolkit's functions.

    The toolkit's stopping rule sees `change_share` of the relative change.
    """
    ours, infovector = _arguments(method, theirs), theirs["infovector"]
    spelling = {f"`{_NAMES[name]}`": f"`{name}`" for name in theirs.keys() & _NAMES.keys()}

    def in_their_words(message: object) -> str:
        return re.sub(r"`\w+`", lambda name: spelling.get(name[0], name[0]), str(message))

    if infovector is not None and len(infovector) < 2:
        raise ValueError(f"`infovector` has {len(infovector)} value(s), but must have 2")
    try:
        if fault := _native.instability(ours):
            message = f"{in_their_words(fault)} to be stable"
            warnings.warn(message, RuntimeWarning, stacklevel=_callers_level())
        ours["tolerance"] = ours["tolerance"] / change_share
        result, (_, iterations, change, has_fired) = _native.regularise(ours)
    except (TypeError, ValueError) as error:
        error.args = (in_their_words(error),)
        raise
    if infovector is not None:
        infovector[0] = max(iterations - 1, 0) if has_fired else iterations
        infovector[1] = change_share * (change or 0.0)
    return result


def _callers_level() -> int:
    """The `stacklevel` of the first frame outside this package, for this function's caller."""
    frames = enumerate(traceback.walk_stack(sys._getframe(1)), start=1)
    return next(
        at for at, (frame, _) in frames if frame.f_globals.get("__package__") != __package__
    )
