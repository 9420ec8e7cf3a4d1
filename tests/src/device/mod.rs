//! Arrays, devices and the emulator, whatever the operation.

mod arrays;
mod calls;
mod kernels;
mod limit;
