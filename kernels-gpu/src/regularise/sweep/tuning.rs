//! Each scheme's tilings, as tuned on an H100. Registers limit them: each fused iteration keeps a
//! plane of the state and the input alive.

use super::{Tiling, Tuned};
use crate::regularise::schemes::{
    diffusion4::Diffusion4,
    dtv::FgpDtv,
    fgp::Fgp,
    llt::LltRof,
    nonlinear::{Nonlinear, Penalty},
    pd::Pd,
    rof::Rof,
    sb::Sb,
    tgv::Tgv,
};

impl Tuned<2> for Rof {
    const MARCHING: Tiling = Tiling { lookahead: 2, ..Tiling::strip(4, 12) };
    const WITH_MAP: Tiling = Tiling::strip(3, 12);
}

impl Tuned<3> for Rof {
    const MARCHING: Tiling = Tiling::column(2, 16, 32);
}

impl<const ISOTROPIC: bool> Tuned<2> for Pd<ISOTROPIC> {
    const MARCHING: Tiling = Tiling::strip(6, 12);
    const WITH_MAP: Tiling = Tiling::strip(6, 8);
}

impl<const ISOTROPIC: bool> Tuned<3> for Pd<ISOTROPIC> {
    const MARCHING: Tiling = Tiling::column(4, 16, 24);
    const WITH_MAP: Tiling = Tiling::column(3, 16, 24);
}

impl<const ISOTROPIC: bool> Tuned<2> for Fgp<ISOTROPIC> {
    const MARCHING: Tiling = Tiling::strip(6, 8);
    const WITH_MAP: Tiling = Tiling::strip(4, 8);
}

impl<const ISOTROPIC: bool> Tuned<3> for Fgp<ISOTROPIC> {
    const MARCHING: Tiling = Tiling::column(4, 8, 32);
    const WITH_MAP: Tiling = Tiling::column(3, 16, 16);
}

impl Tuned<2> for Diffusion4 {
    const MARCHING: Tiling = Tiling { lookahead: 4, unrolled: 3, ..Tiling::strip(2, 12) };
    const PATCH: Tiling = Tiling::patch(4, 64);
}

impl Tuned<3> for Diffusion4 {
    const MARCHING: Tiling = Tiling::column(1, 16, 40);
}

impl Tuned<2> for Sb {
    const MARCHING: Tiling = Tiling::strip(3, 8);
    const PATCH: Tiling = Tiling::patch(4, 64);
}

impl Tuned<3> for Sb {
    const MARCHING: Tiling = Tiling::column(2, 8, 32);
}

impl Tuned<2> for Tgv {
    const MARCHING: Tiling = Tiling::strip(3, 8);
}

impl Tuned<3> for Tgv {
    const MARCHING: Tiling = Tiling::column(2, 16, 16);
}

impl<P: Penalty> Tuned<2> for Nonlinear<P> {
    const MARCHING: Tiling = Tiling { lookahead: 2, ..Tiling::strip(4, 16) };
}

impl<P: Penalty> Tuned<3> for Nonlinear<P> {
    const MARCHING: Tiling = Tiling::column(3, 16, 32);
}

impl Tuned<2> for LltRof {
    const MARCHING: Tiling = Tiling { lookahead: 2, ..Tiling::strip(2, 12) };
    const PATCH: Tiling = Tiling::patch(4, 64);
}

impl Tuned<3> for LltRof {
    const MARCHING: Tiling = Tiling::column(1, 16, 32);
}

impl Tuned<2> for FgpDtv {
    const MARCHING: Tiling = Tiling::strip(4, 8);
    const PATCH: Tiling = Tiling::patch(6, 64);
}

impl Tuned<3> for FgpDtv {
    const MARCHING: Tiling = Tiling::column(3, 8, 32);
}
