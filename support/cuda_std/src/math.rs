//! Floating-point functions for formulas that both back ends run.
//!
//! The `approx_` functions are single instructions on the GPU, good to about 2 units in the last
//! place, and flush subnormal numbers to 0. On the host they are the exact functions.

macro_rules! exact {
    ($($doc:literal $name:ident($x:ident $(, $rest:ident)*: $type:ty) = $intrinsic:ident, $method:ident;)*) => {$(
        #[doc = $doc]
        #[inline(always)]
        pub fn $name($x: $type $(, $rest: $type)*) -> $type {
            core::cfg_select! {
                target_os = "cuda" => core::intrinsics::$intrinsic($x $(, $rest)*),
                _ => $x.$method($($rest),*),
            }
        }
    )*};
}

exact! {
    "`a * b + c`, rounded once. rustc never fuses the two by itself." fma(a, b, c: f32) = fmaf32, mul_add;
    "[`fma`] in double precision." fma_f64(a, b, c: f64) = fmaf64, mul_add;
    "The correctly rounded square root." sqrt(x: f32) = sqrtf32, sqrt;
    "[`sqrt`] in double precision." sqrt_f64(x: f64) = sqrtf64, sqrt;
    "The greatest integer not above `x`." floor(x: f32) = floorf32, floor;
    "[`floor`] in double precision." floor_f64(x: f64) = floorf64, floor;
}

macro_rules! approximate {
    ($($doc:literal $name:ident($x:ident) = $instruction:literal, $host:expr;)*) => {$(
        #[doc = $doc]
        #[inline(always)]
        pub fn $name($x: f32) -> f32 {
            instruction!(concat!($instruction, ".approx.ftz.f32 {}, {};"), ($x) -> f32, $host)
        }
    )*};
}

approximate! {
    "`1 / sqrt(x)`." approx_rsqrt(x) = "rsqrt", 1.0 / x.sqrt();
    "`1 / x`." approx_recip(x) = "rcp", 1.0 / x;
    "The square root." approx_sqrt(x) = "sqrt", x.sqrt();
    "2 to the power `x`." approx_exp2(x) = "ex2", x.exp2();
    "The base-2 logarithm. Near 1 its error is absolute, about 2^-22." approx_log2(x) = "lg2", x.log2();
    "The sine, with an absolute error of about 2^-20 within two turns of 0." approx_sin(x) = "sin", x.sin();
    "The cosine, as accurate as [`approx_sin`]." approx_cos(x) = "cos", x.cos();
}
