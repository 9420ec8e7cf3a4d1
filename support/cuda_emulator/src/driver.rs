//! The driver's entry points, as far as oxel uses them. All but copies do their work at once.
//!
//! Each has the arguments, results and safety conditions that NVIDIA documents for it.

use crate::{
    card::{CARD, L2_BYTES, MULTIPROCESSORS},
    function::{Bounds, Function},
    grid::{Launch, Scheduler},
    link::Link,
    memory::Allocation,
};
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    ffi::{CStr, CString, c_char, c_void},
    ptr,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
const INVALID_CONTEXT: u32 = 201;
const INVALID_PTX: u32 = 218;
const NOT_READY: u32 = 600;
const LAUNCH_OUT_OF_RESOURCES: u32 = 701;
const LAUNCH_FAILED: u32 = 719;
const COOPERATIVE_LAUNCH_TOO_LARGE: u32 = 720;

type Status = Result<(), u32>;

struct State {
    allocations: BTreeMap<usize, Allocation>,
    peak_bytes: usize,
    /// Counts down to the call that fails. At 0 none does.
    calls_to_failure: usize,
    scheduler: Scheduler,
    link: Link,
}

/// When an event was recorded, and the [`Link::mark`] then.
type Event = (Instant, usize);

/// One lock serves as the card's only stream.
static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    let scheduler = Scheduler { stacks: Vec::new(), random: fastrand::Rng::with_seed(CARD.seed) };
    let calls_to_failure = CARD.failing_call;
    let (allocations, link) = Default::default();
    Mutex::new(State { allocations, peak_bytes: 0, calls_to_failure, scheduler, link })
});

thread_local! {
    static CONTEXTS_PUSHED: Cell<usize> = const { Cell::new(0) };
    /// What was wrong with the last kernel that this thread could not load or run.
    static LAST_FAULT: RefCell<Option<CString>> = const { RefCell::new(None) };
}

fn state() -> Result<MutexGuard<'static, State>, u32> {
    require(CONTEXTS_PUSHED.get() > 0, INVALID_CONTEXT)?;
    Ok(STATE.lock().unwrap_or_else(PoisonError::into_inner))
}

/// The state, unless this is the call that was told to fail.
fn counted(code: u32) -> Result<MutexGuard<'static, State>, u32> {
    let mut state = state()?;
    let fails = state.calls_to_failure == 1;
    state.calls_to_failure = state.calls_to_failure.saturating_sub(1);
    require(!fails, code).map(|()| state)
}

/// Makes the `nth` allocation, copy or launch from now fail, or none for 0. Gives what was left of
/// the last count: 0 once its call has failed.
#[unsafe(no_mangle)]
pub extern "C" fn oxel_emulator_fail_call(nth: usize) -> usize {
    let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    std::mem::replace(&mut state.calls_to_failure, nth)
}

fn require(holds: bool, code: u32) -> Status {
    if holds { Ok(()) } else { Err(code) }
}

impl State {
    fn bytes_in_use(&self) -> usize {
        self.allocations.values().map(|allocation| allocation.bytes).sum()
    }

    fn require_allocated(&self, address: usize, bytes: usize) -> Status {
        let holder = self.allocations.range(..=address).next_back();
        require(
            holder.is_some_and(|(start, holder)| address + bytes <= start + holder.bytes),
            INVALID_VALUE,
        )
    }
}

/// Copies `bytes` between `to` and `from`, of which `on_device` must lie in allocations.
unsafe fn copy(to: usize, from: usize, bytes: usize, on_device: &[usize]) -> Status {
    let mut state = counted(INVALID_VALUE)?;
    on_device.iter().try_for_each(|&address| state.require_allocated(address, bytes))?;
    // SAFETY: the device's side was checked, and the caller vouches for the host's.
    unsafe { state.link.copy(to, from, bytes) };
    Ok(())
}

/// Keeps `fault` as the text for `code`. It is also printed, in case the error is dropped.
fn report(code: u32, fault: String) -> u32 {
    eprintln!("emulator: {fault}");
    LAST_FAULT.set(CString::new(fault).ok());
    code
}

fn run(launch: Launch) -> Status {
    LAST_FAULT.set(None);
    let state = &mut *counted(LAUNCH_FAILED)?;
    require(launch.blocks() > 0, INVALID_VALUE)?;
    require(launch.resident_blocks() > 0, LAUNCH_OUT_OF_RESOURCES)?;
    state.link.finish();
    let ran = launch.run(&mut state.scheduler);
    let guards = state
        .allocations
        .values_mut()
        .try_for_each(|allocation| allocation.check_guards("an allocation"));
    let name = launch.function.kernel.name;
    ran.and(guards).map_err(|fault| report(LAUNCH_FAILED, format!("in `{name}`, {fault}")))
}

macro_rules! entry_points {
    ($($name:ident($($argument:tt: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(missing_docs, unused_unsafe, clippy::missing_safety_doc, clippy::redundant_closure_call)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            let status = (|| -> Status {
                // SAFETY: the caller keeps to the driver's conditions, so its pointers are valid.
                unsafe { $body };
                Ok(())
            })();
            status.err().unwrap_or(0)
        }
    )*};
}

entry_points! {
    cuInit(_: u32) {}
    cuGetErrorString(code: u32, text: *mut *const c_char) {
        let fault = LAST_FAULT.with_borrow(|fault| fault.as_deref().map(CStr::as_ptr));
        *text = match (code, fault) {
            (LAUNCH_FAILED | INVALID_PTX, Some(fault)) => fault,
            (LAUNCH_FAILED, None) => c"the emulated launch failed".as_ptr(),
            (INVALID_VALUE, _) => c"invalid argument".as_ptr(),
            (OUT_OF_MEMORY, _) => c"out of memory".as_ptr(),
            _ => c"refused by the emulator".as_ptr(),
        };
    }
    cuDeviceGetCount(count: *mut i32) { *count = 1 }
    cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetName(name: *mut c_char, _: i32, _: i32) {
        name.copy_from(c"oxel emulator".as_ptr(), c"oxel emulator".count_bytes() + 1);
    }
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, _: i32) {
        *value = match attribute {
            16 => MULTIPROCESSORS,
            38 => L2_BYTES,
            75 => CARD.capability / 10,
            76 => CARD.capability % 10,
            97 => CARD.limits.shared_bytes_a_block(),
            _ => return Err(INVALID_VALUE),
        } as i32;
    }
    cuDeviceTotalMem_v2(bytes: *mut usize, _: i32) { *bytes = CARD.memory }
    cuDevicePrimaryCtxRetain(context: *mut usize, _: i32) { *context = 1 }
    cuCtxGetCurrent(context: *mut usize) { *context = CONTEXTS_PUSHED.get().min(1) }
    cuCtxPushCurrent_v2(_: usize) { CONTEXTS_PUSHED.set(CONTEXTS_PUSHED.get() + 1) }
    cuCtxPopCurrent_v2(_: usize) { CONTEXTS_PUSHED.set(CONTEXTS_PUSHED.get() - 1) }
    cuCtxSynchronize() { state()?.link.finish() }
    cuStreamCreate(stream: *mut usize, _: u32) { *stream = 3 }
    cuStreamQuery(_: usize) { require(state()?.link.is_idle(), NOT_READY)? }
    cuStreamSynchronize(_: usize) { state()?.link.finish() }

    cuModuleLoadDataEx(module: *mut *mut Bounds, ptx: *const c_char, _: u32, _: usize, _: usize) {
        let bounds = Bounds::of(&CStr::from_ptr(ptx).to_string_lossy());
        let Some(bounds) = bounds.filter(|bounds| bounds.arch <= CARD.capability) else {
            let fault = format!("the PTX is not that of a `#[kernel]` for sm_{}", CARD.capability);
            return Err(report(INVALID_PTX, fault));
        };
        *module = Box::into_raw(Box::new(bounds));
    }
    cuModuleUnload(module: *mut Bounds) { drop(Box::from_raw(module)) }
    cuModuleGetFunction(function: *mut *const Function, module: &Bounds, name: *const c_char) {
        let name = CStr::from_ptr(name).to_string_lossy();
        let Some(found) = Function::find(&name, *module) else {
            let fault = format!("this emulator lacks `{name}`; build one that links its crate");
            return Err(report(INVALID_PTX, fault));
        };
        *function = Box::leak(Box::new(found));
    }
    // oxel reads only the most threads in a block, and sets only the most shared memory.
    cuFuncGetAttribute(threads: *mut i32, _: u32, function: &Function) { *threads = function.bounds.threads as i32 }
    cuFuncSetAttribute(_: usize, _: u32, bytes: i32) {
        require(bytes as usize <= CARD.limits.shared_bytes_a_block(), INVALID_VALUE)?;
    }
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: &Function, threads: i32, shared: usize) {
        *blocks = function.blocks_a_multiprocessor(threads as usize, shared) as i32;
    }
    cuLaunchKernel(
        function: &'static Function, x: u32, y: u32, z: u32, threads: u32, _: u32, _: u32, shared: u32,
        _: usize, arguments: *const *const c_void, _: usize
    ) {
        run(Launch { function, arguments, grid: [x, y, z], threads, shared: shared as usize })?;
    }
    cuLaunchCooperativeKernel(
        function: &'static Function, x: u32, y: u32, z: u32, threads: u32, _: u32, _: u32, shared: u32,
        _: usize, arguments: *const *const c_void
    ) {
        let launch = Launch { function, arguments, grid: [x, y, z], threads, shared: shared as usize };
        require(launch.blocks() <= launch.resident_blocks(), COOPERATIVE_LAUNCH_TOO_LARGE)?;
        run(launch)?;
    }

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize) {
        (*free, *total) = (CARD.memory - state()?.bytes_in_use(), CARD.memory);
    }
    cuMemPoolCreate(pool: *mut usize, _: usize) { *pool = 1 }
    cuMemPoolTrimTo(_: usize, _: usize) {}
    // Of the attributes that can be set, only the peak (8) matters here, and only to reset it.
    cuMemPoolSetAttribute(_: usize, _: u32, _: usize) { state()?.peak_bytes = 0 }
    cuMemPoolGetAttribute(_: usize, attribute: u32, value: *mut usize) {
        let state = state()?;
        *value = if attribute == 8 { state.peak_bytes } else { state.bytes_in_use() };
    }
    cuMemAllocFromPoolAsync(address: *mut usize, bytes: usize, _: usize, _: usize) {
        let mut state = counted(OUT_OF_MEMORY)?;
        let total = state.bytes_in_use() + bytes;
        require(total <= CARD.memory, OUT_OF_MEMORY)?;
        let allocation = Allocation::global(bytes);
        *address = allocation.start();
        state.allocations.insert(*address, allocation);
        state.peak_bytes = state.peak_bytes.max(total);
    }
    cuMemFreeAsync(address: usize, _: usize) {
        let mut state = state()?;
        state.link.finish();
        state.allocations.remove(&address).ok_or(INVALID_VALUE)?;
    }
    cuMemAllocHost_v2(address: *mut *mut c_void, bytes: usize) {
        let mut state = counted(OUT_OF_MEMORY)?;
        *address = libc::malloc(bytes);
        state.link.pin((*address).addr()..(*address).addr() + bytes);
    }
    cuMemsetD8Async(address: usize, value: u8, bytes: usize, _: usize) {
        let mut state = counted(INVALID_VALUE)?;
        state.require_allocated(address, bytes)?;
        state.link.finish();
        ptr::write_bytes(address as *mut u8, value, bytes);
    }
    cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, _: usize) { copy(to, from, bytes, &[to])? }
    cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, _: usize) { copy(to, from, bytes, &[from])? }
    cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, _: usize) { copy(to, from, bytes, &[to, from])? }

    cuEventCreate(event: *mut *mut Event, _: u32) { *event = Box::into_raw(Box::new((Instant::now(), 0))) }
    cuEventDestroy_v2(event: *mut Event) { drop(Box::from_raw(event)) }
    cuEventRecord(event: *mut Event, _: usize) { *event = (Instant::now(), state()?.link.mark()) }
    cuEventSynchronize(event: &Event) { state()?.link.reach(event.1) }
    cuEventElapsedTime(milliseconds: *mut f32, start: &Event, end: &Event) {
        *milliseconds = (end.0 - start.0).as_secs_f32() * 1e3;
    }
}
