//! Failures of the GPU or its driver, in words that say what to do.

/// Why the GPU could not be used.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CudaError {
    /// The driver's library could not be opened.
    #[error("no NVIDIA driver was found ({reason}); install one, or use the device \"cpu\"")]
    NoDriver {
        /// What the system's loader said.
        reason: String,
    },
    /// There is no GPU with that number.
    #[error("there is no GPU cuda:{ordinal}: the driver reports {count}")]
    NoSuchDevice {
        /// The number asked for.
        ordinal: usize,
        /// How many GPUs there are.
        count: usize,
    },
    /// The GPU is older than the kernels.
    #[error("{name} is sm_{capability}, but oxel needs sm_75 (Turing) or later")]
    TooOld {
        /// The card's name.
        name: String,
        /// Its compute capability.
        capability: u32,
    },
    /// This process was forked from one that had started CUDA.
    #[error(
        "CUDA was started before this process was forked, and cannot be used in it; \
         start child processes with \"spawn\", or use the GPU only after forking"
    )]
    Forked,
    /// No PTX was built for a kernel.
    #[error(
        "there is no PTX for the kernel `{name}`. If it is generic, list this instance in \
         `each(...)`. Then run `cargo xtask ptx` or, outside oxel, call `CudaBuilder::embed` in \
         build.rs and `oxel::include_kernels!()` in the crate"
    )]
    MissingKernel {
        /// The kernel.
        name: &'static str,
    },
    /// A launch asks for more than the GPU has.
    #[error("the kernel `{name}` asks for {needed} {what}, but can have {most} on this GPU")]
    DoesNotFit {
        /// The kernel.
        name: &'static str,
        /// What it lacks.
        what: &'static str,
        /// How much it asks for.
        needed: usize,
        /// How much it can have.
        most: usize,
    },
    /// The driver refused a call.
    #[error("{call} failed with CUDA error {code}: {}", explain(*code))]
    Driver {
        /// The driver function, or the kernel being launched.
        call: &'static str,
        /// The driver's `CUresult`.
        code: u32,
    },
}

pub(super) const OUT_OF_MEMORY: u32 = 2;
pub(super) const NOT_FOUND: u32 = 500;
pub(super) const UNKNOWN: u32 = 999;

/// Advice for the faults that people meet when they install, and else the driver's own words.
fn explain(code: u32) -> String {
    let advice = match code {
        3 => "CUDA could not start; if this process was forked, start it with \"spawn\" instead",
        34 => {
            "the libcuda that was found is the toolkit's stub; take its folder off the library path"
        }
        35 | 36 | 222 | NOT_FOUND => {
            "the NVIDIA driver is too old; oxel needs version 520 or later"
        }
        46 => "the GPU is busy or reserved by another process",
        100 => "the driver sees no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES",
        221 => {
            "the driver's PTX compiler (libnvidia-ptxjitcompiler) is missing; reinstall the driver"
        }
        802 => "the system is not ready; a machine with NVSwitch needs its fabric manager running",
        803 | 804 => "the driver's library and kernel module differ; reboot, or remove cuda-compat",
        _ => return super::driver::describe(code),
    };
    advice.to_owned()
}
