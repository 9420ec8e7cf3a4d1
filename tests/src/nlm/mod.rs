//! Non-local means.

mod definition;
mod properties;
mod reference;

use oxel::{Axes, nlm::Nlm};

/// A strength at which uniform noise from 0 to 1 gets weights of every size, capped ones too.
fn nlm(search_radius: usize, patch_radius: usize) -> Nlm {
    Nlm::new()
        .h(0.2)
        .sigma(0.25)
        .search_radius(search_radius)
        .patch_radius(patch_radius)
        .axes(Axes::GREY)
}
