"""The iterative denoisers. All give float32, in the input's units."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from . import _native
from ._native import defaults
from ._types import Array, ArrayLike, ChannelAxis, DeviceLike, Info, Progress

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Shared(TypedDict, total=False):
    """The keyword arguments that every method has."""

    noise: float | None
    channel_axis: ChannelAxis
    batch: bool
    check_finite: bool
    return_info: bool
    progress: Progress
    device: DeviceLike
    out: ArrayLike | None


_SHARED = Shared(
    noise=defaults.fgp_tv.noise,
    channel_axis=...,
    batch=defaults.fgp_tv.batch,
    check_finite=defaults.fgp_tv.check_finite,
    return_info=False,
    progress=None,
    device="auto",
    out=None,
)


def _method(function: _Function) -> _Function:
    """Has `help` show the shared arguments in place of `**shared`."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in _SHARED.items()
    ]
    function.__dict__["__signature__"] = signature.replace(parameters=[*own, *shared])
    return function


def _solve(method: str, own: dict[str, Any]) -> Any:
    """Runs `method` on the `locals()` of its function."""
    if unknown := own["shared"].keys() - _SHARED.keys():
        raise TypeError(f"{method}() got an unexpected keyword argument {min(unknown)!r}")
    arguments = {"method": method, **_SHARED, **own, **own["shared"]}
    result, info = _native.regularise(arguments)
    return (result, Info(*info)) if arguments["return_info"] else result


@_method
def fgp_tv(
    image: Array,
    weight: float | ArrayLike | None = None,
    *,
    iterations: int = defaults.fgp_tv.iterations,
    tolerance: float = defaults.fgp_tv.tolerance,
    isotropic: bool = defaults.fgp_tv.isotropic,
    nonnegative: bool = defaults.fgp_tv.nonnegative,
    dual: ArrayLike | None = None,
    **shared: "Unpack[Shared]",
) -> Any:
    """Total-variation denoising by fast gradient projection: the method to try first.

    Minimises |u - image|² / 2 + weight * TV(u). Returns u, or with `return_info` (u, `Info`).

    Args:
        weight: How much to smooth, in the image's units: a number, or a map of the image's shape.
            None chooses it from the noise.
        iterations: The most that run.
        tolerance: Stops once an iteration changes u by this share of its distance from the image.
            It is tested every 12 iterations, and 0 runs them all.
        isotropic: False takes the 1-norm of the gradient, which favours edges along the axes.
        nonnegative: Keeps u at or above 0.
        dual: A warm start: float32 of shape (image.ndim, *image.shape), zeros at first. It is
            updated, so that the next call on a similar image needs few iterations.
        noise: The standard deviation of the noise, which values left as None follow. None
            estimates it if one needs it.
    """
    return _solve("fgp_tv", locals())


@_method
def pd_tv(
    image: Array,
    weight: float | ArrayLike | None = None,
    *,
    iterations: int = defaults.pd_tv.iterations,
    tolerance: float = defaults.pd_tv.tolerance,
    isotropic: bool = defaults.pd_tv.isotropic,
    nonnegative: bool = defaults.pd_tv.nonnegative,
    lipschitz: float = defaults.pd_tv.lipschitz,
    **shared: "Unpack[Shared]",
) -> Any:
    """Total-variation denoising by a primal-dual method, which needs less memory than `fgp_tv`.

    It has the objective and the arguments of `fgp_tv`. `lipschitz` shortens the dual step, and is
    at least 4 in 2D and 6 in 3D.
    """
    return _solve("pd_tv", locals())


@_method
def rof_tv(
    image: Array,
    weight: float | ArrayLike | None = None,
    *,
    iterations: int = defaults.rof_tv.iterations,
    step: float = defaults.rof_tv.step,
    tolerance: float = defaults.rof_tv.tolerance,
    **shared: "Unpack[Shared]",
) -> Any:
    """Total-variation denoising by explicit descent: the least memory, and the most iterations.

    It has the objective and the arguments of `fgp_tv`, and settles after about 4 / `step`
    iterations.
    """
    return _solve("rof_tv", locals())


@_method
def diffusion4(
    image: Array,
    weight: float = _native.DIFFUSION4_WEIGHT,
    *,
    edge: float | None = defaults.diffusion4.edge,
    iterations: int = defaults.diffusion4.iterations,
    step: float | None = defaults.diffusion4.step,
    tolerance: float = defaults.diffusion4.tolerance,
    **shared: "Unpack[Shared]",
) -> Any:
    """Fourth-order diffusion, which keeps smooth shading free of total variation's staircases.

    Its result and its other arguments are as in `fgp_tv`.

    Args:
        weight: How much to smooth. It has no unit.
        edge: Gradients above this are kept, in the image's units. None chooses it from the noise.
        step: The time step. None is a quarter of the greatest stable one.
    """
    return _solve("diffusion4", locals())


@_method
def sb_tv(
    image: Array,
    weight: float | None = None,
    *,
    iterations: int = defaults.sb_tv.iterations,
    tolerance: float = defaults.sb_tv.tolerance,
    isotropic: bool = defaults.sb_tv.isotropic,
    **shared: "Unpack[Shared]",
) -> Any:
    """Total-variation denoising by split Bregman, with the objective and arguments of `fgp_tv`."""
    return _solve("sb_tv", locals())


@_method
def fgp_dtv(
    image: Array,
    reference: ArrayLike,
    weight: float | None = None,
    *,
    eta: float | None = defaults.fgp_dtv.eta,
    iterations: int = defaults.fgp_dtv.iterations,
    tolerance: float = defaults.fgp_dtv.tolerance,
    isotropic: bool = defaults.fgp_dtv.isotropic,
    nonnegative: bool = defaults.fgp_dtv.nonnegative,
    **shared: "Unpack[Shared]",
) -> Any:
    """Directional total variation: `fgp_tv` that spares the edges of another image.

    Args:
        reference: An array of the image's shape, such as a cleaner scan by another modality.
        eta: The reference's slope from which an edge counts. None is 0.2 of its range.
    """
    return _solve("fgp_dtv", locals())


@_method
def tgv(
    image: Array,
    weight: float | None = None,
    *,
    alpha1: float = defaults.tgv.alpha1,
    alpha0: float = defaults.tgv.alpha0,
    iterations: int = defaults.tgv.iterations,
    lipschitz: float = defaults.tgv.lipschitz,
    tolerance: float = defaults.tgv.tolerance,
    **shared: "Unpack[Shared]",
) -> Any:
    """Total generalised variation, which keeps both edges and slopes.

    Its result and its other arguments are as in `fgp_tv`.

    Args:
        alpha1: What edges cost, as a multiple of the weight.
        alpha0: What changes of slope cost, likewise.
        lipschitz: Its root divides each step. It is at least 6 in 2D and 8 in 3D.
    """
    return _solve("tgv", locals())


@_method
def llt_rof(
    image: Array,
    weight: float | None = None,
    *,
    llt_weight: float | None = defaults.llt_rof.llt_weight,
    iterations: int = defaults.llt_rof.iterations,
    step: float = defaults.llt_rof.step,
    tolerance: float = defaults.llt_rof.tolerance,
    **shared: "Unpack[Shared]",
) -> Any:
    """`rof_tv` with a cost on second differences too, which softens its staircases.

    `llt_weight` is that cost, in the image's units. None chooses it from the noise.
    """
    return _solve("llt_rof", locals())


@_method
def nonlinear_diffusion(
    image: Array,
    weight: float | None = None,
    *,
    edge: float | None = defaults.nonlinear_diffusion.edge,
    penalty: str = defaults.nonlinear_diffusion.penalty,
    iterations: int = defaults.nonlinear_diffusion.iterations,
    step: float | None = defaults.nonlinear_diffusion.step,
    tolerance: float = defaults.nonlinear_diffusion.tolerance,
    **shared: "Unpack[Shared]",
) -> Any:
    """Diffusion that a penalty holds back at edges.

    Its result and its other arguments are as in `fgp_tv`.

    Args:
        weight: How much to smooth: in the image's units with a Huber penalty, and else without a
            unit. None is the penalty's default.
        edge: The difference at which the penalty sets in. None chooses it from the noise, and 0
            makes any penalty linear.
        penalty: "huber", "perona_malik", "tukey", "threshold", "truncated_huber" or "linear".
        step: The time step. None is a quarter of the greatest stable one.
    """
    return _solve("nonlinear_diffusion", locals())
