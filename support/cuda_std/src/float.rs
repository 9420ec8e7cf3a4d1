//! The float methods that `core` lacks, as far as `gpu_rand` needs them.

use crate::math;

/// Float methods that `std` has and `core` does not.
pub trait GpuFloat: Copy {
    /// The square root.
    fn sqrt(self) -> Self;
    /// The natural logarithm.
    fn ln(self) -> Self;
    /// The sine.
    fn sin(self) -> Self;
    /// The cosine.
    fn cos(self) -> Self;
}

macro_rules! gpu_float {
    ($type:ty: $($method:ident = $function:path),*) => {
        impl GpuFloat for $type {$(
            #[inline(always)]
            fn $method(self) -> Self {
                $function(self)
            }
        )*}
    };
}

gpu_float!(f32: sqrt = math::sqrt, ln = libm::logf, sin = libm::sinf, cos = libm::cosf);
gpu_float!(f64: sqrt = math::sqrt_f64, ln = libm::log, sin = libm::sin, cos = libm::cos);
