//! The iterative regularisers.

mod answers;
mod arguments;
mod blocks;
mod case;
mod defaults;
mod offsets;
mod properties;
mod reference;
mod stopping;
mod variation;
mod warm;
