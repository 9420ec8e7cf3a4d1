//! oxel's kernels, one module a family, and the formulas that the CPU back end shares with them.
//!
//! `cargo xtask ptx` compiles this crate to the files in `ptx/`. On the host, each `#[kernel]`
//! becomes a function that returns a typed handle to launch.
#![no_std]
// A constant index keeps an array in registers, which iterator chains do not always achieve.
#![allow(clippy::needless_range_loop)]

pub mod block;
mod pixel;

pub mod array;
pub mod geometry;
pub mod matching;
pub mod nlm;
pub mod noise;
pub mod probe;
pub mod red_eye;
pub mod regularise;
pub mod sfego;
pub mod sort;

pub use pixel::Pixel;
