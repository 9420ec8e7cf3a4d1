"""The denoisers and template matching on Dask arrays, for data larger than one machine.

Each function has the arguments of its namesake in `oxel`, except `out`, `dual` and `progress`, and
returns a lazy array. The result is that of one machine, whatever the chunks. A weight map or a
reference may be a Dask array too, and `device` names a device of each worker.

With `return_info`, the info is a lazy array without axes, whose `item()` is the `Info`.
"""

import oxel

from ._local import match_template, nlm
from ._rounds import regulariser

diffusion4 = regulariser(oxel.diffusion4)
fgp_dtv = regulariser(oxel.fgp_dtv)
fgp_tv = regulariser(oxel.fgp_tv)
llt_rof = regulariser(oxel.llt_rof)
nonlinear_diffusion = regulariser(oxel.nonlinear_diffusion)
pd_tv = regulariser(oxel.pd_tv)
rof_tv = regulariser(oxel.rof_tv)
sb_tv = regulariser(oxel.sb_tv)
tgv = regulariser(oxel.tgv)

__all__ = [
    "diffusion4",
    "fgp_dtv",
    "fgp_tv",
    "llt_rof",
    "match_template",
    "nlm",
    "nonlinear_diffusion",
    "pd_tv",
    "rof_tv",
    "sb_tv",
    "tgv",
]
