//! Loading kernels on first use, and launching them.

use super::{
    CudaError, Gpu,
    card::call_on,
    driver::{call, checked},
};
use crate::{Error, Result};
use cuda_std::launch::{Arguments, Kernel};
use cust::{module::Module, sys};
use std::{
    collections::HashMap,
    ffi::c_void,
    sync::{PoisonError, RwLock},
};

/// Each kernel's name, architecture and PTX, sorted.
static PTX: &[(&str, u32, &str)] = include!(concat!(env!("OUT_DIR"), "/ptx.rs"));

const MOST_BLOCKS: [usize; 3] = [i32::MAX as usize, 65_535, 65_535];

/// The kernels that one card has loaded, each with the module that owns it.
#[derive(Default)]
pub(super) struct Functions(RwLock<HashMap<&'static str, (Module, usize)>>);

/// The blocks of a launch. A number, or an array of two or three in the order x, y, z, converts.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    blocks: [usize; 3],
    extra_shared: usize,
    is_cooperative: bool,
}

impl Grid {
    /// Gives each block `bytes` of shared memory beyond what the kernel declares.
    pub fn shared(self, bytes: usize) -> Self {
        Self { extra_shared: bytes, ..self }
    }

    /// Makes all blocks resident at once, so that they may wait for each other. There can be at
    /// most [`Gpu::resident_blocks`].
    pub fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
    }
}

impl<const N: usize> From<[usize; N]> for Grid {
    fn from(given: [usize; N]) -> Self {
        let mut blocks = [1; 3];
        blocks[..N].copy_from_slice(&given);
        Self { blocks, extra_shared: 0, is_cooperative: false }
    }
}

impl From<usize> for Grid {
    fn from(blocks: usize) -> Self {
        [blocks].into()
    }
}

impl Gpu {
    /// Queues `kernel` on `grid`. A grid without blocks does nothing.
    ///
    /// # Safety
    /// The arguments and the grid meet the conditions that the kernel states.
    pub unsafe fn launch<A: Arguments>(
        &self,
        kernel: Kernel<A>,
        grid: impl Into<Grid>,
        arguments: A,
    ) -> Result<()> {
        let (grid, addresses) = (grid.into(), arguments.addresses());
        let grid = grid.shared(kernel.shared + grid.extra_shared);
        // SAFETY: the handle's type ties the arguments to the kernel; the caller vouches for the rest.
        unsafe { self.launch_by_name(kernel.name, kernel.threads, grid, addresses.as_ref()) }
    }

    unsafe fn launch_by_name(
        &self,
        name: &'static str,
        threads: u32,
        grid: Grid,
        arguments: &[*const c_void],
    ) -> Result<()> {
        if grid.blocks.contains(&0) {
            return Ok(());
        } else if grid.blocks.iter().zip(MOST_BLOCKS).any(|(&blocks, most)| blocks > most) {
            return Err(Error::argument(
                "grid",
                format!("{:?} for {name}", grid.blocks),
                format!("at most {MOST_BLOCKS:?}"),
            ));
        }
        let (function, [x, y, z]) = (self.function(name)?, grid.blocks.map(|blocks| blocks as u32));
        let (shared, stream, arguments) =
            (grid.extra_shared as u32, self.raw_stream(), arguments.as_ptr() as *mut *mut c_void);
        let _current = self.card.enter()?;
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        let queued = unsafe {
            if grid.is_cooperative {
                call!(cuLaunchCooperativeKernel(
                    function, x, y, z, threads, 1, 1, shared, stream, arguments
                ))
            } else {
                call!(cuLaunchKernel(
                    function,
                    x,
                    y,
                    z,
                    threads,
                    1,
                    1,
                    shared,
                    stream,
                    arguments,
                    std::ptr::null_mut()
                ))
            }
        };
        queued.map_err(|error| match error {
            CudaError::Driver { code, .. } => CudaError::Driver { call: name, code }.into(),
            other => other.into(),
        })
    }

    /// How many blocks of `kernel` the whole GPU holds at once, with `extra_shared` more bytes each.
    pub fn resident_blocks<A>(&self, kernel: Kernel<A>, extra_shared: usize) -> Result<usize> {
        let (function, mut blocks) = (self.function(kernel.name)?, 0);
        let (threads, shared) = (kernel.threads as i32, kernel.shared + extra_shared);
        // SAFETY: the function is loaded, and the driver writes one integer.
        unsafe {
            call_on!(
                self.card,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, shared)
            )
        }?;
        Ok(blocks as usize * self.properties().multiprocessors)
    }

    fn function(&self, name: &'static str) -> Result<sys::CUfunction, CudaError> {
        let functions = &self.card.functions.0;
        if let Some(&(_, function)) =
            functions.read().unwrap_or_else(PoisonError::into_inner).get(name)
        {
            return Ok(function as sys::CUfunction);
        }
        let _current = self.card.enter()?;
        let loaded = self.load(name)?;
        let mut functions = functions.write().unwrap_or_else(PoisonError::into_inner);
        Ok(functions.entry(name).or_insert(loaded).1 as sys::CUfunction)
    }

    /// Has the driver compile the newest PTX of `name` that this card runs.
    fn load(&self, name: &'static str) -> Result<(Module, usize), CudaError> {
        let card = self.properties();
        let newest =
            PTX.iter().rfind(|&&(kernel, arch, _)| kernel == name && arch <= card.capability);
        let module =
            checked(Module::from_ptx(newest.ok_or(CudaError::MissingKernel { name })?.2, &[]))?;
        let function = checked(module.get_function(name))?.to_raw();
        let most_shared =
            sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is loaded. Without this, a block gets at most 48 KB.
        unsafe { call!(cuFuncSetAttribute(function, most_shared, card.shared_per_block as i32)) }?;
        Ok((module, function as usize))
    }
}
