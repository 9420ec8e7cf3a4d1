//! Opens the CUDA driver at run time.
//!
//! `cust` expects to be linked with the driver. The symbols that it imports are defined here
//! instead and pass each call on, so a program builds without a toolkit and starts without a driver.

use super::error::{CudaError, NOT_FOUND, UNKNOWN};
use libloading::Library;
use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_void},
    sync::{
        LazyLock, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

static LIBRARY: LazyLock<Result<Library, CudaError>> = LazyLock::new(|| {
    let usual = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    let name = std::env::var_os("OXEL_CUDA_DRIVER").unwrap_or(usual.into());
    // SAFETY: the library is the CUDA driver, whose initialisers are sound to run.
    unsafe { Library::new(name) }.map_err(|error| CudaError::NoDriver { reason: error.to_string() })
});

/// Set in a child that was forked after the driver had started.
static FORKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The result of this thread's last failed call. Newer drivers have results that are not in
    /// the enum of `cust`, so it is only ever told of success or of an unknown error.
    static LAST_FAILURE: Cell<(&'static str, u32)> = const { Cell::new(("", UNKNOWN)) };
}

/// Starts the driver, once.
pub fn start() -> Result<(), CudaError> {
    static STARTED: OnceLock<Result<(), CudaError>> = OnceLock::new();
    let start = || {
        LIBRARY.as_ref().map_err(Clone::clone)?;
        checked(cust::init(cust::CudaFlags::empty()))?;
        #[cfg(target_os = "linux")]
        {
            extern "C" fn note_fork() {
                FORKED.store(true, Relaxed);
            }
            // SAFETY: the handler only sets a flag, which is allowed after a fork.
            unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
        }
        Ok(())
    };
    require_unforked().and_then(|()| STARTED.get_or_init(start).clone())
}

pub fn require_unforked() -> Result<(), CudaError> {
    if FORKED.load(Relaxed) { Err(CudaError::Forked) } else { Ok(()) }
}

/// Gives the result of a call through `cust` the driver's own error.
pub fn checked<T>(result: cust::error::CudaResult<T>) -> Result<T, CudaError> {
    result.map_err(|_| last_failure())
}

pub fn last_failure() -> CudaError {
    let (call, code) = LAST_FAILURE.get();
    CudaError::Driver { call, code }
}

/// Calls a function of `cust::sys`, for what `cust` does not wrap or wraps unsoundly.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        match cust::sys::$function($($argument),*) {
            cust::sys::cudaError_enum::CUDA_SUCCESS => Ok(()),
            _ => Err($crate::device::driver::last_failure()),
        }
    };
}
pub(super) use call;

/// The driver's words for a result.
pub fn describe(code: u32) -> String {
    let mut text: *const c_char = std::ptr::null();
    // SAFETY: on success the driver points `text` at a static C string.
    unsafe {
        match cuGetErrorString(code, (&raw mut text).cast()) {
            0 => CStr::from_ptr(text).to_string_lossy().into_owned(),
            _ => "unknown error".to_owned(),
        }
    }
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        // A library that exported these would catch the calls of other CUDA users in the process.
        #[cfg(target_os = "linux")]
        std::arch::global_asm!(concat!(".hidden ", stringify!($name)));

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            type Function = unsafe extern "C" fn($($type),*) -> u32;
            static FUNCTION: LazyLock<Option<Function>> = LazyLock::new(|| {
                // SAFETY: this is the function's signature in the driver's header.
                unsafe { LIBRARY.as_ref().ok()?.get(stringify!($name).as_bytes()).ok().map(|symbol| *symbol) }
            });
            // SAFETY: the caller's arguments go to the function that they were meant for.
            match FUNCTION.map_or(NOT_FOUND, |function| unsafe { function($($argument),*) }) {
                0 => 0,
                code => {
                    LAST_FAILURE.set((stringify!($name), code));
                    UNKNOWN
                }
            }
        }
    )*};
}

type Pointer = *mut c_void;

forward! {
    cuInit(flags: u32);
    cuGetErrorString(code: u32, text: Pointer);
    cuDeviceGetCount(count: Pointer);
    cuDeviceGet(device: Pointer, ordinal: i32);
    cuDeviceGetName(name: Pointer, capacity: i32, device: i32);
    cuDeviceGetAttribute(value: Pointer, attribute: u32, device: i32);
    cuDeviceTotalMem_v2(bytes: Pointer, device: i32);
    cuDevicePrimaryCtxRetain(context: Pointer, device: i32);
    cuCtxGetCurrent(context: Pointer);
    cuCtxPushCurrent_v2(context: Pointer);
    cuCtxPopCurrent_v2(context: Pointer);
    cuCtxSynchronize();
    cuModuleLoadDataEx(module: Pointer, image: Pointer, count: u32, options: Pointer, values: Pointer);
    cuModuleUnload(module: Pointer);
    cuModuleGetFunction(function: Pointer, module: Pointer, name: Pointer);
    cuFuncGetAttribute(value: Pointer, attribute: u32, function: Pointer);
    cuFuncSetAttribute(function: Pointer, attribute: u32, value: i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Pointer, function: Pointer, threads: i32, shared: usize);
    cuLaunchKernel(
        function: Pointer, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32,
        stream: Pointer, arguments: Pointer, extra: Pointer
    );
    cuLaunchCooperativeKernel(
        function: Pointer, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32,
        stream: Pointer, arguments: Pointer
    );
    cuMemGetInfo_v2(free: Pointer, total: Pointer);
    cuMemPoolCreate(pool: Pointer, properties: Pointer);
    cuMemPoolSetAttribute(pool: Pointer, attribute: u32, value: Pointer);
    cuMemPoolGetAttribute(pool: Pointer, attribute: u32, value: Pointer);
    cuMemPoolTrimTo(pool: Pointer, kept: usize);
    cuMemAllocFromPoolAsync(address: Pointer, bytes: usize, pool: Pointer, stream: Pointer);
    cuMemFreeAsync(address: u64, stream: Pointer);
    cuMemAllocHost_v2(address: Pointer, bytes: usize);
    cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Pointer);
    cuMemcpyHtoDAsync_v2(to: u64, from: Pointer, bytes: usize, stream: Pointer);
    cuMemcpyDtoHAsync_v2(to: Pointer, from: u64, bytes: usize, stream: Pointer);
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Pointer);
    cuStreamCreate(stream: Pointer, flags: u32);
    cuStreamQuery(stream: Pointer);
    cuStreamSynchronize(stream: Pointer);
    cuEventCreate(event: Pointer, flags: u32);
    cuEventDestroy_v2(event: Pointer);
    cuEventRecord(event: Pointer, stream: Pointer);
    cuEventSynchronize(event: Pointer);
    cuEventElapsedTime(milliseconds: Pointer, start: Pointer, end: Pointer);
}
