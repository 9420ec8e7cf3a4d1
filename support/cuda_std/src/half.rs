//! Arithmetic on the two half-precision floats of a word. Subnormal numbers are kept.

/// `finish(a * b + c)` for both halves.
#[cfg(not(target_os = "cuda"))]
fn fused(operands: [u32; 3], finish: fn(f64) -> f64) -> u32 {
    let half = |shift: u32| {
        let [a, b, c] = operands.map(|word| half::f16::from_bits((word >> shift) as u16).to_f64());
        u32::from(half::f16::from_f64(finish(a * b + c)).to_bits()) << shift
    };
    half(0) | half(16)
}

/// `-a`. As an operand of another function here, it costs no instruction.
#[inline(always)]
pub fn neg_f16x2(a: u32) -> u32 {
    instruction!("neg.f16x2 {}, {};", (a) -> u32, a ^ 0x8000_8000)
}

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn fma_f16x2(a: u32, b: u32, c: u32) -> u32 {
    instruction!("fma.rn.f16x2 {}, {}, {}, {};", (a, b, c) -> u32, fused([a, b, c], |sum| sum))
}

/// [`fma_f16x2`], clamped to the range from 0 to 1. NaN becomes 0.
#[inline(always)]
pub fn fma_saturate_f16x2(a: u32, b: u32, c: u32) -> u32 {
    instruction!(
        "fma.rn.sat.f16x2 {}, {}, {}, {};", (a, b, c) -> u32,
        fused([a, b, c], |sum| if sum > 0.0 { sum.min(1.0) } else { 0.0 })
    )
}

/// [`fma_f16x2`], with 0 for a negative result. It is one instruction from sm_80 on.
#[inline(always)]
pub fn fma_relu_f16x2(a: u32, b: u32, c: u32) -> u32 {
    let masked = || {
        let sum = fma_f16x2(a, b, c);
        sum & !((sum >> 15 & 0x1_0001) * 0xffff)
    };
    if crate::ARCH < 80 {
        return masked();
    }
    instruction!("fma.rn.relu.f16x2 {}, {}, {}, {};", (a, b, c) -> u32, masked())
}
