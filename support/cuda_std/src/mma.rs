//! Matrix products on tensor cores, made by a whole warp.
//!
//! A lane's share of each matrix depends on `group = lane / 4` and `member = lane % 4`.

/// Four registers, as LLVM returns them.
#[cfg(target_os = "cuda")]
#[repr(C)]
struct Four<T>(T, T, T, T);

/// Two registers, as LLVM returns them.
#[cfg(target_os = "cuda")]
#[repr(C)]
struct Two<T>(T, T);

/// `c + a * b` for a 16x32 matrix `a` and a 32x8 matrix `b` of unsigned bytes, wrapping.
///
/// | Register | Holds |
/// |---|---|
/// | `a[i]` | row `group + 8 * (i % 2)`, four columns from `4 * member + 16 * (i / 2)` |
/// | `b[i]` | column `group`, four rows from `4 * member + 16 * i` |
/// | `c[i]` | row `group + 8 * (i / 2)`, column `2 * member + i % 2` |
///
/// # Safety
/// All 32 lanes make the call.
#[inline(always)]
pub unsafe fn mma_m16n8k32_u8(a: [u32; 4], b: [u32; 2], c: [u32; 4]) -> [u32; 4] {
    core::cfg_select! {
        // SAFETY: the caller's condition is the instructions'.
        target_os = "cuda" => unsafe {
            if crate::ARCH >= 80 {
                let Four(c0, c1, c2, c3) = nvvm!("mma.m16n8k32.row.col.u8", (
                    a[0] => u32, a[1] => u32, a[2] => u32, a[3] => u32, b[0] => u32, b[1] => u32,
                    c[0] => u32, c[1] => u32, c[2] => u32, c[3] => u32
                ) -> Four<u32>);
                return [c0, c1, c2, c3];
            }
            let mut c = c;
            for i in 0..4 {
                let row = 2 * (i % 2);
                Two(c[row], c[row + 1]) = nvvm!("mma.m8n8k16.row.col.u8", (
                    a[i] => u32, b[i / 2] => u32, c[row] => u32, c[row + 1] => u32
                ) -> Two<u32>);
            }
            c
        },
        _ => {
            let sent = [a[0], a[1], a[2], a[3], b[0], b[1]];
            let words = crate::emulation::exchange("mma_m16n8k32_u8", crate::warp::FULL_MASK, sent);
            let lane = crate::warp::lane_id() as usize;
            core::array::from_fn(|i| {
                let column = 2 * (lane % 4) + i % 2;
                (0..8).fold(c[i], |sum, k| {
                    let a = words[i / 2 + 2 * (k / 4)][lane / 4 * 4 + k % 4];
                    crate::bits::dp4a(a, words[4 + k / 4][4 * column + k % 4], sum)
                })
            })
        }
    }
}

/// Loads four 8x16-byte matrices from shared memory, in the layout of the products' operands.
///
/// Lane `8 * i + r` gives the address of row `r` of matrix `i`. Register `i` of the result holds
/// word `member` of row `group` of matrix `i`.
///
/// # Safety
/// All 32 lanes make the call, each with 16 readable, aligned bytes of shared memory.
#[inline(always)]
pub unsafe fn load_matrices(row: *const u8) -> [u32; 4] {
    core::cfg_select! {
        // SAFETY: the caller's condition is the instruction's.
        target_os = "cuda" => unsafe {
            let Four(a, b, c, d) = nvvm!("ldmatrix.sync.aligned.m8n8.x4.b16.p0", (row => *const u8) -> Four<u32>);
            [a, b, c, d]
        },
        _ => {
            // SAFETY: the caller vouches for the address.
            let sent = unsafe { crate::memory::load_wide(row.cast::<[u32; 4]>()) };
            let words = crate::emulation::exchange("load_matrices", crate::warp::FULL_MASK, sent);
            let lane = crate::warp::lane_id() as usize;
            core::array::from_fn(|i| words[lane % 4][8 * i + lane / 4])
        }
    }
}

/// [`load_matrices`] from `bytes` past `base`. The address then takes one register and not two.
///
/// # Safety
/// As for [`load_matrices`], at that address. The result goes straight into matrix products, which
/// keep the compiler from copying the load into branches.
#[inline(always)]
pub unsafe fn load_matrices_past(base: *const u8, bytes: u32) -> [u32; 4] {
    core::cfg_select! {
        // SAFETY: the caller's condition is the instruction's.
        target_os = "cuda" => unsafe {
            let (a, b, c, d);
            core::arch::asm!(
                "{{ .reg .u64 w; .reg .u32 r; cvta.to.shared.u64 w, {4}; cvt.u32.u64 r, w; add.u32 r, r, {5}; \
                 ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{{0}, {1}, {2}, {3}}}, [r]; }}",
                out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) base, in(reg32) bytes,
                options(nostack)
            );
            [a, b, c, d]
        },
        // SAFETY: the conditions are the caller's.
        _ => unsafe { load_matrices(base.add(bytes as usize)) },
    }
}
