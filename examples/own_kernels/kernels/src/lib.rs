#![no_std]

pub mod despeckle;
pub mod smooth_tv;
pub mod stabilise;
