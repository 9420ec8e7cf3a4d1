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

/// `word & MASK`, which LLVM cannot rewrite. From tests of such bits against 0, `ptxas` sets several
/// predicates in one instruction.
#[inline(always)]
pub fn isolate<const MASK: u32>(word: u32) -> u32 {
    core::cfg_select! {
        // SAFETY: the instruction reads and writes only its register operands.
        target_os = "cuda" => unsafe {
            let bits: u32;
            core::arch::asm!("and.b32 {},{},{};", out(reg32) bits, in(reg32) word, const MASK, options(pure, nomem, nostack));
            bits
        },
        _ => word & MASK,
    }
}

/// `word`, or if `test` is 0 then `word * factor + factor`, wrapping: one predicated instruction.
#[inline(always)]
pub fn multiply_add_unless(word: u32, factor: u32, test: u32) -> u32 {
    core::cfg_select! {
        // SAFETY: the instructions read and write only their register operands.
        target_os = "cuda" => unsafe {
            let mut word = word;
            core::arch::asm!(
                "{{.reg .pred p;setp.ne.u32 p,{2},0;@!p mad.lo.u32 {0},{0},{1},{1};}}",
                inout(reg32) word, in(reg32) factor, in(reg32) test, options(pure, nomem, nostack)
            );
            word
        },
        _ => if test == 0 { word.wrapping_mul(factor).wrapping_add(factor) } else { word },
    }
}

/// `a & b & c` as one instruction, for where `ptxas` would make two.
#[inline(always)]
pub fn and3(a: u32, b: u32, c: u32) -> u32 {
    instruction!("lop3.b32 {}, {}, {}, {}, 0x80;", (a, b, c) -> u32, a & b & c)
}

/// `sum + a * b` in 64 bits, wrapping. Written out, LLVM tends to widen the factors first.
#[inline(always)]
pub fn mad_wide(a: i32, b: i32, sum: i64) -> i64 {
    core::cfg_select! {
        // SAFETY: the instruction reads and writes only its register operands.
        target_os = "cuda" => unsafe {
            let result;
            core::arch::asm!(
                "mad.wide.s32 {}, {}, {}, {};", out(reg64) result, in(reg32) a, in(reg32) b, in(reg64) sum,
                options(pure, nomem, nostack)
            );
            result
        },
        _ => sum.wrapping_add(i64::from(a) * i64::from(b)),
    }
}

/// `a * b` in 64 bits. Added to an address it is one instruction; written out it may be four.
#[inline(always)]
pub fn mul_wide(a: u32, b: u32) -> u64 {
    core::cfg_select! {
        // SAFETY: the instruction reads and writes only its register operands.
        target_os = "cuda" => unsafe {
            let result;
            core::arch::asm!(
                "mul.wide.u32 {}, {}, {};", out(reg64) result, in(reg32) a, in(reg32) b,
                options(pure, nomem, nostack)
            );
            result
        },
        _ => u64::from(a) * u64::from(b),
    }
}

/// The high word of [`mul_wide`].
#[inline(always)]
pub fn mul_high(a: u32, b: u32) -> u32 {
    instruction!("mul.hi.u32 {}, {}, {};", (a, b) -> u32, (mul_wide(a, b) >> 32) as u32)
}

/// `value`, hidden from LLVM. A loop that counts through it stays rolled, which keeps code short.
#[inline(always)]
pub fn opaque(value: u32) -> u32 {
    instruction!("mov.b32 {}, {};", (value) -> u32, value)
}

/// At the start of a loop's body, stops `ptxas` from unrolling it, which costs a loop of few turns
/// more than it saves.
#[inline(always)]
pub fn keep_rolled() {
    // SAFETY: the assembly is no instruction.
    #[cfg(target_os = "cuda")]
    unsafe {
        core::arch::asm!(".pragma \"nounroll\";", options(nomem, nostack))
    };
}
