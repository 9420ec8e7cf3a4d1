//! Host data that is larger than the memory that a device may use.

mod pieces;
mod slabs;

use oxel::Device;

fn limited(device: &Device, bytes: usize) -> Device {
    device.clone().with_memory_limit(bytes)
}
