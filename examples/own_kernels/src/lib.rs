pub mod despeckle;
pub mod pipeline;
pub mod stabilise;

oxel::include_kernels!();
