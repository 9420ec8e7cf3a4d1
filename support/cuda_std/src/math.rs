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
    "2 to the power `x`." approx_exp2(x) = "ex2", x.exp2();
}

/// `x` as a float. LLVM would convert a value that it knows to be small with a slower instruction.
#[inline(always)]
pub fn int_to_f32(x: i32) -> f32 {
    instruction!("cvt.rn.f32.s32 {}, {};", (x) -> f32, x as f32)
}

/// `x` held within 0 and 1, or 0 for NaN. On the GPU it is free after an addition or a product.
#[inline(always)]
#[allow(clippy::manual_clamp)]
pub fn saturate(x: f32) -> f32 {
    instruction!("cvt.sat.f32.f32 {}, {};", (x) -> f32, x.max(0.0).min(1.0))
}

macro_rules! saturating {
    ($($name:ident -> $type:ident),*) => {$(
        #[doc = concat!("`x as ", stringify!($type), "`, in a form that vectorises on the host.")]
        #[inline(always)]
        pub fn $name(x: f32) -> $type {
            let whole = instruction!(concat!("cvt.rzi.", stringify!($type), ".f32 {}, {};"), (x) -> i32, {
                let (positive, most) = (if x > 0.0 { x } else { 0.0 }, f32::from($type::MAX));
                let clamped = if positive < most { positive } else { most };
                // SAFETY: `clamped` is a number from 0 to 65535.
                unsafe { clamped.to_int_unchecked::<i32>() }
            });
            whole as $type
        }
    )*};
}
saturating!(saturate_u8 -> u8, saturate_u16 -> u16);

/// [`saturate_u8`] of four values, as the bytes of a little-endian word.
#[inline(always)]
pub fn saturate_u8x4([a, b, c, d]: [f32; 4]) -> u32 {
    // From sm_80 on, the assembler merges each pack with its two conversions.
    let pack = |low: f32, high: f32, above: u32| {
        instruction!(
            "{{ .reg .s32 low, high; cvt.rzi.s32.f32 low, {1}; cvt.rzi.s32.f32 high, {2}; \
             cvt.pack.sat.u8.s32.b32 {0}, high, low, {3}; }}",
            (low, high, above) -> u32,
            above << 16 | u32::from(saturate_u8(high)) << 8 | u32::from(saturate_u8(low))
        )
    };
    pack(a, b, pack(c, d, 0))
}

/// The greatest integer not above `x`, saturated. `x` is not NaN.
#[inline(always)]
pub fn floor_to_i64(x: f64) -> i64 {
    core::cfg_select! {
        // SAFETY: the intrinsic is one conversion, defined for every input.
        target_os = "cuda" => unsafe { nvvm!("d2ll.rm", (x => f64) -> i64) },
        _ => x.floor() as i64,
    }
}

/// Has `value` computed by this point. LLVM otherwise moves a computation down to its first use,
/// past any branches, and keeps all of its operands in registers until then.
#[inline(always)]
pub fn settle(value: f32) {
    core::cfg_select! {
        // SAFETY: the assembly is a comment.
        target_os = "cuda" => unsafe { core::arch::asm!("// settle {}", in(reg32) value, options(nomem, nostack)) },
        _ => { let _ = value; }
    }
}
