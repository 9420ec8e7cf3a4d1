//! Finding a kernel's PTX, and having the driver compile it on first use.

use super::{
    CudaError, Gpu,
    driver::{call, checked},
};
use cust::{
    module::Module,
    sys::{self, CUfunction_attribute::*},
};
use std::{
    collections::BTreeMap,
    sync::{PoisonError, RwLock},
};

/// The name, architecture and PTX of each kernel of one crate.
#[doc(hidden)]
pub struct PtxTable(pub &'static [(&'static str, u32, &'static str)]);

inventory::collect!(PtxTable);

static OWN_PTX: PtxTable = PtxTable(include!(concat!(env!("OUT_DIR"), "/ptx.rs")));

/// Embeds the kernels that this crate's build script compiled with `CudaBuilder::embed`, so that
/// [`Gpu::launch`](crate::device::Gpu::launch) finds them. Write it once, outside any function.
#[macro_export]
macro_rules! include_kernels {
    () => {
        $crate::device::submit!($crate::device::PtxTable(include!(concat!(
            env!("OUT_DIR"),
            "/ptx.rs"
        ))));
    };
}

/// A kernel that is ready to launch.
#[derive(Clone, Copy)]
pub(super) struct Function {
    handle: usize,
    /// The most threads that a block has registers for.
    pub most_threads: usize,
}

impl Function {
    pub fn raw(self) -> sys::CUfunction {
        self.handle as sys::CUfunction
    }
}

/// The kernels that one card has loaded, each with the module that owns it.
#[derive(Default)]
pub(super) struct Functions(RwLock<BTreeMap<&'static str, (Module, Function)>>);

impl Gpu {
    pub(super) fn function(&self, name: &'static str) -> Result<Function, CudaError> {
        let functions = &self.card.functions.0;
        if let Some(&(_, function)) =
            functions.read().unwrap_or_else(PoisonError::into_inner).get(name)
        {
            return Ok(function);
        }
        let _current = self.card.enter()?;
        let loaded = self.load(name)?;
        let mut functions = functions.write().unwrap_or_else(PoisonError::into_inner);
        Ok(functions.entry(name).or_insert(loaded).1)
    }

    /// Has the driver compile the newest PTX of `name` that this card runs.
    fn load(&self, name: &'static str) -> Result<(Module, Function), CudaError> {
        let card = self.properties();
        let tables = [&OWN_PTX].into_iter().chain(inventory::iter::<PtxTable>);
        let (_, _, ptx) = (tables.flat_map(|table| table.0))
            .filter(|&&(kernel, arch, _)| kernel == name && arch <= card.capability)
            .max_by_key(|(_, arch, _)| arch)
            .ok_or(CudaError::MissingKernel { name })?;
        let module = checked(Module::from_ptx(ptx, &[]))?;
        let (handle, mut threads) = (checked(module.get_function(name))?.to_raw(), 0);
        // SAFETY: the function is loaded, and the driver writes one integer.
        unsafe {
            // Without this, a block gets at most 48 KB.
            let shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(cuFuncSetAttribute(handle, shared, card.shared_per_block as i32))?;
            call!(cuFuncGetAttribute(
                &mut threads,
                CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                handle
            ))?;
        }
        Ok((module, Function { handle: handle as usize, most_threads: threads as usize }))
    }
}
