//! The shortest input that reaches each GPU kernel, so that a race checker can finish them.

use super::{
    keys::Pattern::Random,
    properties::{SHORT, With, check_sort, check_top_k, long},
};
use anyhow::Result;
use oxel::{DType::*, Device};

tests!(on Gpu: short, resident, sweep, counting, tree_and_few, many);

fn short(device: &Device) -> Result<()> {
    check_sort(device, F32, 100, Random, With::Indices, false)
}

fn resident(device: &Device) -> Result<()> {
    check_sort(device, U16, SHORT + 1, Random, With::Indices, false)
}

/// Wide values halve the length that fits on the chip, and byte keys take one pass.
fn sweep(device: &Device) -> Result<()> {
    check_sort(device, U8, long(device) / 2, Random, With::Values(U64), false)
}

fn counting(device: &Device) -> Result<()> {
    check_sort(device, U8, long(device), Random, With::Nothing, false)
}

fn tree_and_few(device: &Device) -> Result<()> {
    check_top_k(device, F32, 8193, Random, &[100], true)
}

fn many(device: &Device) -> Result<()> {
    check_top_k(device, F32, SHORT + 1, Random, &[129], true)
}
