//! Launching kernels, within what the card can hold.

use super::{CudaError, Gpu, card::call_on, driver::call, functions::Function};
use crate::{Error, Result};
use cuda_std::launch::{Arguments, Kernel};
use std::{ffi::c_void, ptr};

const MOST_BLOCKS: [usize; 3] = [i32::MAX as usize, 65_535, 65_535];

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
        const { assert!(N <= 3, "a grid has at most three axes") };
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

/// A launch without the types of its arguments.
#[derive(Clone, Copy)]
struct Launch {
    name: &'static str,
    threads: u32,
    /// All the shared memory of a block.
    shared: usize,
    grid: Grid,
}

impl Launch {
    fn new<A>(kernel: Kernel<A>, grid: Grid) -> Self {
        let shared = kernel.shared.saturating_add(grid.extra_shared);
        Self { name: kernel.name, threads: kernel.threads, shared, grid }
    }
}

impl Gpu {
    /// Queues `kernel` on `grid`. A grid without blocks does nothing, and a launch that this GPU
    /// cannot hold is refused. A kernel from outside oxel needs [`include_kernels!`].
    ///
    /// [`include_kernels!`]: crate::include_kernels
    ///
    /// # Safety
    /// The arguments and the grid meet the conditions that the kernel states.
    pub unsafe fn launch<A: Arguments>(
        &self,
        kernel: Kernel<A>,
        grid: impl Into<Grid>,
        arguments: A,
    ) -> Result<()> {
        // SAFETY: the handle's type ties the arguments to the kernel; the caller vouches for the rest.
        unsafe { self.queue(Launch::new(kernel, grid.into()), arguments.addresses().as_ref()) }
    }

    /// How many blocks of `kernel` the whole GPU holds at once, with `extra_shared` more bytes each.
    pub fn resident_blocks<A>(&self, kernel: Kernel<A>, extra_shared: usize) -> Result<usize> {
        let launch = Launch::new(kernel, Grid::from(1).shared(extra_shared));
        Ok(self.room_for(self.function(kernel.name)?, launch)?)
    }

    /// # Safety
    /// As for [`launch`](Self::launch), and there is an address for each of the kernel's arguments.
    unsafe fn queue(&self, launch: Launch, arguments: &[*const c_void]) -> Result<()> {
        let Launch { name, threads, grid, .. } = launch;
        if grid.blocks.contains(&0) {
            return Ok(());
        }
        let function = self.function(name)?;
        self.require_fit(function, launch)?;
        let (function, [x, y, z]) = (function.raw(), grid.blocks.map(|blocks| blocks as u32));
        let (shared, stream) = (launch.shared as u32, self.raw_stream());
        let (values, none) = (arguments.as_ptr() as *mut *mut c_void, ptr::null_mut());
        let _current = self.card.enter()?;
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        let queued = unsafe {
            if grid.is_cooperative {
                call!(cuLaunchCooperativeKernel(
                    function, x, y, z, threads, 1, 1, shared, stream, values
                ))
            } else {
                call!(cuLaunchKernel(
                    function, x, y, z, threads, 1, 1, shared, stream, values, none
                ))
            }
        };
        queued.map_err(|error| match error {
            CudaError::Driver { code, .. } => CudaError::Driver { call: name, code }.into(),
            other => other.into(),
        })
    }

    /// Holds a launch to every limit that the card reports.
    fn require_fit(&self, function: Function, launch: Launch) -> Result<()> {
        let Launch { name, threads, shared, grid } = launch;
        if grid.blocks.iter().zip(MOST_BLOCKS).any(|(&blocks, most)| blocks > most) {
            let value = format!("{:?} for {name}", grid.blocks);
            return Err(Error::argument("grid", value, format!("at most {MOST_BLOCKS:?}")));
        }
        let require = |what, needed, most| match needed <= most {
            true => Ok(()),
            false => Err(CudaError::DoesNotFit { name, what, needed, most }),
        };
        require("bytes of shared memory a block", shared, self.properties().shared_per_block)?;
        require("threads a block", threads as usize, function.most_threads)?;
        if grid.is_cooperative {
            let blocks = grid.blocks.iter().product();
            require("blocks at once", blocks, self.room_for(function, launch)?)?;
        }
        Ok(())
    }

    /// How many of the launch's blocks can be resident.
    fn room_for(&self, function: Function, launch: Launch) -> Result<usize, CudaError> {
        let (function, threads, shared) = (function.raw(), launch.threads as i32, launch.shared);
        let mut blocks = 0;
        // SAFETY: the function is loaded, and the driver writes one integer.
        unsafe {
            call_on!(
                self.card,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, shared)
            )
        }?;
        Ok(blocks as usize * self.properties().multiprocessors)
    }
}
