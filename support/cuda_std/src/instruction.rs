//! Shorthands for calling single instructions.

/// Evaluates to the result of one side-effect-free PTX instruction on 32-bit registers, or off the
/// GPU to `$host`, which must mean the same.
macro_rules! instruction {
    ($text:expr, ($($input:expr),*) -> $output:ty, $host:expr) => {
        core::cfg_select! {
            target_os = "cuda" => {{
                let result: $output;
                // SAFETY: the instruction reads and writes only its register operands.
                unsafe {
                    core::arch::asm!(
                        $text, out(reg32) result, $(in(reg32) $input,)*
                        options(pure, nomem, nostack)
                    );
                }
                result
            }}
            _ => { $host }
        }
    };
}

/// Calls the LLVM intrinsic `llvm.nvvm.$name`. Needs an `unsafe` context.
#[cfg(target_os = "cuda")]
macro_rules! nvvm {
    ($name:expr, ($($input:expr => $type:ty),*) $(-> $output:ty)?) => {{
        #[allow(improper_ctypes, clashing_extern_declarations)]
        unsafe extern "unadjusted" {
            #[link_name = concat!("llvm.nvvm.", $name)]
            fn intrinsic($(_: $type),*) $(-> $output)?;
        }
        intrinsic($($input),*)
    }};
}
