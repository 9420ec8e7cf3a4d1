"""The calls of `ccpi.filters.regularisers`, from the CCPi Regularisation Toolkit 24.

Each regulariser returns a float32 array, which is `out` if that is given. They share:

- `epsil`: unless it is 0, a run stops the fourth time that |u - previous u| / |u| is below it,
  which is tested after iterations 1, 6, 11 and so on.
- `infovector`: receives the iterations run, less one if that rule fired, and the last such ratio.
- `methodTV`: 0 is isotropic, and 1 anisotropic.
- `device`: "cpu", "gpu" or the number of a card.
"""

from typing import Any, NoReturn

import numpy as np

from .. import total_variation
from ._translate import also_spelled, solve

__all__ = [
    "FGP_TV",
    "LLT_ROF",
    "NDF",
    "PD_TV",
    "ROF_TV",
    "SB_TV",
    "TGV",
    "TV_ENERGY",
    "Diff4th",
    "FGP_dTV",
]

_NOT_OFFERED = {
    "TNV": "`oxel.fgp_tv` with `channel_axis` smooths each channel on its own",
    "PatchSelect": "`oxel.nlm` is the non-local denoiser",
    "NLTV": "`oxel.nlm` is the non-local denoiser",
}


def __getattr__(name: str) -> Any:
    """Lets a script import what is not offered, as long as it does not call it."""
    if name not in _NOT_OFFERED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def refuse(*_values: Any, **_keywords: Any) -> NoReturn:
        raise NotImplementedError(f"oxel does not offer CCPi's {name}; {_NOT_OFFERED[name]}")

    return refuse


def ROF_TV(
    inputData: Any,
    regularisation_parameter: Any,
    iterationsNumb: int,
    marching_step_parameter: float,
    tolerance_param: float,
    out: Any = None,
    infovector: Any = None,
    *,
    device: str | int = "cpu",
) -> Any:
    """Total variation by explicit descent: `oxel.rof_tv`."""
    return solve("rof_tv", locals())


def FGP_TV(
    inputData: Any,
    lambdaPar: Any,
    iterationsNumb: int,
    epsil: float,
    methodTV: int,
    nonneg: int,
    out: Any = None,
    infovector: Any = None,
    *,
    device: str | int = "cpu",
) -> Any:
    """Total variation by fast gradient projection: `oxel.fgp_tv`."""
    return solve("fgp_tv", locals())


@also_spelled(Input="inputData", iter="iterationsNumb", Output="out")
def PD_TV(
    inputData: Any,
    lambdaPar: Any,
    iterationsNumb: int,
    epsil: float,
    lipschitz_const: float,
    methodTV: int,
    nonneg: int,
    out: Any = None,
    infovector: Any = None,
    *,
    device: str | int = "cpu",
) -> Any:
    """Total variation by a primal-dual method: `oxel.pd_tv`."""
    return solve("pd_tv", locals(), change_share=0.5)


@also_spelled(lambdaPar="mu", iterationsNumb="iter")
def SB_TV(
    inputData: Any,
    mu: float,
    iter: int,
    epsil: float,
    methodTV: int,
    out: Any = None,
    infovector: Any = None,
    *,
    device: str | int = "cpu",
) -> Any:
    """Total variation by split Bregman iterations: `oxel.sb_tv`."""
    return solve("sb_tv", locals())


def LLT_ROF(
    inputData: Any,
    lambdaROF: float,
    lambdaLLT: float,
    iterationsNumb: int,
    tau: float,
    epsil: float,
    out: Any = None,
    infovector: Any = None,
    *,
    device: str | int = "cpu",
) -> Any:
    """Total variation and second differences: `oxel.llt_rof`."""
    return solve("llt_rof", locals())


def TGV(
    inputData: Any,
    lambdaPar: float,
    alpha1: float,
    alpha0: float,
    iterationsNumb: int,
    L2: float,
    epsil: float,
    out: Any = None,
    infovector: Any = None,
    *,
    device: str | int = "cpu",
) -> Any:
    """Total generalised variation: `oxel.tgv`."""
    return solve("tgv", locals())


def NDF(
    inputData: Any,
    lambdaPar: float,
    sigmaPar: float,
    iterationsNumb: int,
    tau: float,
    penaltytype: int,
    epsil: float,
    out: Any = None,
    infovector: Any = None,
    *,
    device: str | int = "cpu",
) -> Any:
    """Nonlinear diffusion: `oxel.nonlinear_diffusion`."""
    return solve("nonlinear_diffusion", locals())


def Diff4th(
    inputData: Any,
    lambdaPar: float,
    sigmaPar: float,
    iterationsNumb: int,
    tau: float,
    epsil: float,
    out: Any = None,
    infovector: Any = None,
    *,
    device: str | int = "cpu",
) -> Any:
    """Fourth-order diffusion: `oxel.diffusion4`."""
    return solve("diffusion4", locals())


def FGP_dTV(
    inputData: Any,
    inputRef: Any,
    lambdaPar: float,
    iterationsNumb: int,
    epsil: float,
    eta: float,
    methodTV: int,
    nonneg: int,
    out: Any = None,
    infovector: Any = None,
    *,
    device: str | int = "cpu",
) -> Any:
    """Total variation that spares the edges of `inputRef`: `oxel.fgp_dtv`."""
    return solve("fgp_dtv", locals())


def TV_ENERGY(U: Any, U0: Any, lambdaPar: float, type: int, E_val: Any = None) -> Any:
    """2 * lambdaPar * TV(U) for `type` 2, and that plus |U - U0|² for 1, as a new array of one."""
    if type not in (1, 2):
        raise ValueError(f"`type` is {type!r}, but must be 1 or 2")
    energy = 2 * lambdaPar * total_variation(U, channel_axis=None, device="cpu")
    if type == 1:
        if np.shape(U0) != np.shape(U):
            raise ValueError(f"`U0` is of shape {np.shape(U0)}, but must be of {np.shape(U)}")
        energy += np.square(np.subtract(U, U0, dtype=np.float32)).sum(dtype=np.float64)
    return np.array([energy], np.float32)
