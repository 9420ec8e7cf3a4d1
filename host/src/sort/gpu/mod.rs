//! Sorting on a GPU. Arrays arrive as unsigned integers that hold the elements' bits.

mod counting;
mod radix;
mod select;
mod short;

use crate::{
    Result,
    array::{Source, Target},
    device::{Buffer, Gpu},
};
use kernels_gpu::sort::{Column, Keys, Order, Pairs};

pub fn sort(gpu: &Gpu, keys: Source, order: Order, out: Target) -> Result<()> {
    reading(gpu, &keys, |column| {
        writing(gpu, out, |out| {
            // SAFETY: both columns have `len` keys.
            unsafe { radix::sort_keys(gpu, Keys { column, len: keys.len(), order }, out) }
        })
    })
}

pub fn argsort(gpu: &Gpu, keys: Source, order: Order, out: Target) -> Result<()> {
    let sorted = Scratch::new(gpu, keys.len(), keys.dtype().size())?;
    reading(gpu, &keys, |column| {
        writing(gpu, out, |values| {
            let keys = Keys { column, len: keys.len(), order };
            // SAFETY: all three columns have `len` elements, and the indices are 8 bytes wide.
            unsafe {
                radix::sort_pairs(gpu, keys, Column::INDICES, Pairs { keys: sorted.column, values })
            }
        })
    })
}

pub fn sort_pairs(
    gpu: &Gpu,
    [keys, values]: [Source; 2],
    order: Order,
    out: [Target; 2],
) -> Result<()> {
    reading(gpu, &keys, |column| {
        reading(gpu, &values, |values| {
            writing_pairs(gpu, out, |out| {
                // SAFETY: all four columns have `len` elements, and the outputs the inputs' widths.
                unsafe {
                    radix::sort_pairs(gpu, Keys { column, len: keys.len(), order }, values, out)
                }
            })
        })
    })
}

pub fn top_k(gpu: &Gpu, keys: Source, order: Order, out: [Target; 2]) -> Result<()> {
    let k = out[0].shape()[0];
    reading(gpu, &keys, |column| {
        writing_pairs(gpu, out, |out| {
            // SAFETY: there are `len` keys, and the outputs hold `k` keys and `k` 8-byte indices.
            unsafe { select::top_k(gpu, Keys { column, len: keys.len(), order }, k, out) }
        })
    })
}

fn column_of<T>(buffer: &Buffer<T>) -> Column {
    Column::new(buffer.as_ptr() as *mut u8, size_of::<T>())
}

fn reading(gpu: &Gpu, array: &Source, work: impl FnOnce(Column) -> Result<()>) -> Result<()> {
    with_bits!(array.dtype(), T => work(column_of(&array.on_gpu::<T>(gpu)?)))
}

fn writing(gpu: &Gpu, out: Target, work: impl FnOnce(Column) -> Result<()>) -> Result<()> {
    with_bits!(out.dtype(), T => out.fill_on_gpu::<T, _>(gpu, |out| work(column_of(out))))
}

fn writing_pairs(
    gpu: &Gpu,
    [keys, values]: [Target; 2],
    work: impl FnOnce(Pairs) -> Result<()>,
) -> Result<()> {
    writing(gpu, keys, |keys| writing(gpu, values, |values| work(Pairs { keys, values })))
}

/// A column for intermediate results, and the memory that it points to.
struct Scratch {
    column: Column,
    _memory: Buffer<'static, u8>,
}

impl Scratch {
    fn new(gpu: &Gpu, len: usize, bytes: usize) -> Result<Self> {
        let mut memory = gpu.allocate(len * bytes)?;
        Ok(Self { column: Column::new(memory.as_mut_ptr(), bytes), _memory: memory })
    }
}
