//! Loops that are always unrolled.

/// Runs `body` on 0 to `count - 1`, at most 32 of them, without a loop. LLVM leaves long bodies
/// rolled, and the arrays that they index then leave the registers.
#[inline(always)]
pub fn unrolled(count: usize, mut body: impl FnMut(usize)) {
    macro_rules! steps {
        ($($index:literal)*) => {{$(
            if $index == count {
                return;
            }
            body($index);
        )*}};
    }
    if cfg!(target_os = "cuda") {
        steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    } else {
        (0..count).for_each(body);
    }
}
