//! The typed handle that `#[kernel]` gives the host.

use core::{ffi::c_void, marker::PhantomData};

/// Names a kernel whose arguments are the tuple `A`, so that a wrong launch does not compile.
#[derive(Debug)]
pub struct Kernel<A> {
    /// The entry's name in the PTX.
    pub name: &'static str,
    /// The number of threads in a block.
    pub threads: u32,
    /// The bytes of shared memory that each block always needs.
    pub shared: usize,
    arguments: PhantomData<fn(A)>,
}

impl<A> Kernel<A> {
    #[doc(hidden)]
    pub const fn new(name: &'static str, threads: u32, shared: usize) -> Self {
        Self { name, threads, shared, arguments: PhantomData }
    }
}

impl<A> Clone for Kernel<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Kernel<A> {}

/// A tuple of kernel arguments: pointers, numbers and `repr(C)` structs of them.
pub trait Arguments: Copy {
    /// The address of each argument, as the driver takes them.
    fn addresses(&self) -> impl AsRef<[*const c_void]>;

    /// Reads the tuple back from [`addresses`](Self::addresses).
    ///
    /// # Safety
    /// `addresses` came from a live tuple of this type.
    unsafe fn read(addresses: *const *const c_void) -> Self;
}

macro_rules! arguments {
    ([$($type:ident $index:tt)*]) => {};
    ([$($type:ident $index:tt)*] $next:ident $next_index:tt $($rest:tt)*) => {
        impl<$($type: Copy,)* $next: Copy> Arguments for ($($type,)* $next,) {
            fn addresses(&self) -> impl AsRef<[*const c_void]> {
                [$((&raw const self.$index).cast(),)* (&raw const self.$next_index).cast()]
            }

            unsafe fn read(addresses: *const *const c_void) -> Self {
                // SAFETY: the caller vouches for one address for each field, of that field's type.
                unsafe { ($(*(*addresses.add($index)).cast(),)* *(*addresses.add($next_index)).cast(),) }
            }
        }
        arguments!([$($type $index)* $next $next_index] $($rest)*);
    };
}
arguments!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9);

/// Leaves the options of `#[kernel]` in its PTX, for `cuda_builder` to read and to turn into
/// directives: Rust has no attribute for them.
#[doc(hidden)]
#[macro_export]
macro_rules! launch_bounds {
    ($variants:literal, $threads:expr, $blocks:expr, $shared:expr) => {
        // SAFETY: the assembly is a comment.
        unsafe {
            core::arch::asm!(
                concat!("// launch_bounds {} {} {} ", $variants),
                const $threads, const $blocks, const $shared, options(nomem, nostack)
            )
        }
    };
}

/// Makes a kernel known to the emulator, in builds that have one.
#[doc(hidden)]
#[macro_export]
#[cfg(not(feature = "emulator"))]
macro_rules! register_kernel {
    ($($unused:tt)*) => {};
}
