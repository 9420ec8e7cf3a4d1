//! One physical GPU, and what the process keeps for it.

use super::{
    CudaError,
    cache::Cache,
    driver::{self, call, checked},
    functions::Functions,
    pinned::Staging,
};
use cust::sys::{self, CUdevice_attribute::*};
use std::{
    collections::BTreeMap,
    ptr,
    sync::{Mutex, OnceLock, PoisonError},
};

/// The oldest architecture that the kernels are compiled for.
const BASELINE_CAPABILITY: u32 = 75;
/// The most shared memory that a block has there.
const BASELINE_SHARED_BYTES: usize = 64 << 10;

/// Cards stay open until the process ends, so nothing can outlive its context.
static CARDS: Mutex<BTreeMap<usize, &'static Card>> = Mutex::new(BTreeMap::new());

/// Card 0, once it is open. Asking takes no lock, which another thread may hold while CUDA starts.
pub(super) static FIRST: OnceLock<&Card> = OnceLock::new();

/// What a GPU is and has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Properties {
    /// Its product name.
    pub name: String,
    /// Its compute capability, such as 90 for sm_90.
    pub capability: u32,
    /// The bytes of its memory.
    pub memory: usize,
    /// The number of its multiprocessors.
    pub multiprocessors: usize,
    /// The most bytes of shared memory that a block can have.
    pub shared_per_block: usize,
    /// The bytes of its L2 cache.
    pub l2_cache: usize,
}

impl Properties {
    /// The properties of every GPU, by ordinal. This starts the driver, but makes no context.
    pub fn of_all() -> crate::Result<Vec<Self>> {
        driver::start()?;
        let count = checked(cust::device::Device::num_devices())?;
        Ok((0..count as usize)
            .map(|ordinal| Self::of(device(ordinal)?))
            .collect::<Result<_, _>>()?)
    }

    fn of(device: cust::device::Device) -> Result<Self, CudaError> {
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: the driver writes one integer.
            unsafe { call!(cuDeviceGetAttribute(&mut value, which, device.as_raw())) }
                .map(|()| value as usize)
        };
        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let mut properties = Self {
            name: checked(device.name())?,
            capability: (10 * major + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
                as u32,
            memory: checked(device.total_memory())?,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_per_block: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            l2_cache: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
        };
        // Lets a newer card test the PTX and the tiles that the oldest ones get.
        if std::env::var_os("OXEL_CUDA_BASELINE").is_some_and(|value| value == "1") {
            properties.capability = properties.capability.min(BASELINE_CAPABILITY);
            properties.shared_per_block = properties.shared_per_block.min(BASELINE_SHARED_BYTES);
        }
        Ok(properties)
    }
}

fn device(ordinal: usize) -> Result<cust::device::Device, CudaError> {
    match checked(cust::device::Device::num_devices())? as usize {
        count if ordinal >= count => Err(CudaError::NoSuchDevice { ordinal, count }),
        _ => checked(cust::device::Device::get_device(ordinal as u32)),
    }
}

pub(super) struct Card {
    pub ordinal: usize,
    pub properties: Properties,
    context: sys::CUcontext,
    /// A pool of our own, so that keeping freed memory changes nothing for other libraries.
    pub pool: sys::CUmemoryPool,
    /// Uploads tables without waiting for the work on other streams.
    pub table_stream: sys::CUstream,
    pub functions: Functions,
    pub staging: Staging,
    pub cache: Cache,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Card {}
// SAFETY: as above, and everything else is behind locks.
unsafe impl Sync for Card {}

/// The ordinals of the cards that are open.
pub(super) fn opened() -> Vec<usize> {
    CARDS.lock().unwrap_or_else(PoisonError::into_inner).keys().copied().collect()
}

impl Card {
    pub fn open(ordinal: usize) -> Result<&'static Self, CudaError> {
        driver::start()?;
        let mut cards = CARDS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(card) = cards.get(&ordinal) {
            return Ok(card);
        }
        let card = &*Box::leak(Box::new(Self::new(ordinal)?));
        cards.insert(ordinal, card);
        if ordinal == 0 {
            FIRST.get_or_init(|| card);
        }
        Ok(card)
    }

    fn new(ordinal: usize) -> Result<Self, CudaError> {
        let device = device(ordinal)?;
        let properties = Properties::of(device)?;
        if properties.capability < BASELINE_CAPABILITY {
            return Err(CudaError::TooOld {
                name: properties.name,
                capability: properties.capability,
            });
        }
        let (functions, staging, cache) = Default::default();
        let (context, pool, table_stream) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        let mut card =
            Self { ordinal, properties, context, pool, table_stream, functions, staging, cache };
        let pool_properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: device.as_raw(),
            },
            win32SecurityAttributes: ptr::null_mut(),
            reserved: [0; 64],
        };
        let (threshold, mut keep_everything) =
            (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        // SAFETY: each pointer is to a value of the type that the driver expects.
        unsafe {
            // The primary context is the one that CuPy and PyTorch use. `cust::Context` would leave
            // it current on the caller's thread.
            call!(cuDevicePrimaryCtxRetain(&mut card.context, device.as_raw()))?;
            let _current = card.enter()?;
            call!(cuStreamCreate(
                &mut card.table_stream,
                sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32
            ))?;
            call!(cuMemPoolCreate(&mut card.pool, &pool_properties))?;
            call!(cuMemPoolSetAttribute(card.pool, threshold, (&raw mut keep_everything).cast()))?;
        }
        Ok(card)
    }

    /// Makes this card's context current until the guard drops, and then restores the caller's.
    /// It needs no guard where CuPy or PyTorch has made it current.
    pub fn enter(&self) -> Result<Option<Current>, CudaError> {
        driver::require_unforked()?;
        let mut current = ptr::null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { call!(cuCtxGetCurrent(&mut current)) }?;
        if current == self.context {
            return Ok(None);
        }
        // SAFETY: the context is retained for good.
        unsafe { call!(cuCtxPushCurrent_v2(self.context)) }.map(|()| Some(Current))
    }
}

pub(super) struct Current;

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this pops what `enter` pushed on the same thread, which cannot fail.
        let _ = unsafe { call!(cuCtxPopCurrent_v2(&mut ptr::null_mut())) };
    }
}

/// As `call!`, with the context of `$card` current.
macro_rules! call_on {
    ($card:expr, $($call:tt)*) => {
        $card.enter().and_then(|_current| $crate::device::driver::call!($($call)*))
    };
}
pub(super) use call_on;
