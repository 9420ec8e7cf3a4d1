//! Integer instructions that treat a word as several small values.

/// Picks four of the eight bytes of `low` and `high`, one for each hexadecimal digit of `selector`.
///
/// The lowest digit picks the lowest byte of the result. Digits are 0 to 7.
#[inline(always)]
pub fn byte_perm(low: u32, high: u32, selector: u32) -> u32 {
    instruction!("prmt.b32 {}, {}, {}, {};", (low, high, selector) -> u32, {
        let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
        u32::from_le_bytes(core::array::from_fn(|i| bytes[(selector >> (4 * i) & 7) as usize]))
    })
}

/// The low word of the 64-bit value `high:low` shifted right by `shift % 32`.
#[inline(always)]
pub fn funnel_shift_right(low: u32, high: u32, shift: u32) -> u32 {
    instruction!(
        "shf.r.wrap.b32 {}, {}, {}, {};", (low, high, shift) -> u32,
        ((u64::from(high) << 32 | u64::from(low)) >> (shift % 32)) as u32
    )
}

/// `sum` plus the dot product of the four unsigned bytes of `a` and `b`, wrapping.
#[inline(always)]
pub fn dp4a(a: u32, b: u32, sum: u32) -> u32 {
    instruction!("dp4a.u32.u32 {}, {}, {}, {};", (a, b, sum) -> u32, {
        let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
        pairs.fold(sum, |sum, (a, b)| sum.wrapping_add(u32::from(a) * u32::from(b)))
    })
}
