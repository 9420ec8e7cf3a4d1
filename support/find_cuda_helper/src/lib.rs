//! Stands in for the crate that the build scripts of `cust` call to link the CUDA driver.

/// Links nothing, because oxel opens the driver at run time.
pub fn include_cuda() {}
