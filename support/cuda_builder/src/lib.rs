//! Compiles a `no_std` crate of kernels to PTX.
//!
//! This is not the published `cuda_builder`, which needs a compiler from 2021. It has that crate's
//! builder interface, but drives the NVPTX back end of the stable rustc in use.

mod modules;

pub use modules::{Module, split};

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

/// Why a build failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CudaBuilderError {
    /// The standard library's source is not installed.
    #[error(
        "compiling kernels needs the source of `core`: run `rustup component add rust-src`, \
         or set RUST_SRC_PATH to its `library` folder"
    )]
    MissingRustSource,
    /// The kernels do not compile. Cargo has printed why.
    #[error("the kernels in {0} do not compile; remember that they cannot use `std`")]
    BuildFailed(PathBuf),
    /// A file or a program could not be reached.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A GPU architecture, by its compute capability: 75 for sm_75.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NvvmArch(pub u32);

impl NvvmArch {
    /// The oldest architecture supported, for which every kernel is compiled.
    pub const BASELINE: Self = Self(75);
}

/// The settings of one build.
pub struct CudaBuilder {
    crate_path: PathBuf,
    arch: NvvmArch,
    folder: String,
    target_dir: PathBuf,
    copy_to: Option<PathBuf>,
}

impl CudaBuilder {
    /// Prepares to build the crate in the folder `crate_path`.
    pub fn new(crate_path: impl AsRef<Path>) -> Self {
        let crate_path = crate_path.as_ref().to_owned();
        let parent =
            env::var_os("OUT_DIR").map_or_else(|| crate_path.join("target"), PathBuf::from);
        let target_dir = parent.join("ptx");
        Self {
            crate_path,
            arch: NvvmArch::BASELINE,
            folder: String::new(),
            target_dir,
            copy_to: None,
        }
    }

    /// Above the baseline, only the kernels that list `arch` in `#[kernel]` are compiled.
    pub fn arch(self, arch: NvvmArch) -> Self {
        Self { arch, ..self }
    }

    /// Compiles only the kernels whose source is under a folder of this name.
    pub fn only_folder(self, folder: &str) -> Self {
        Self { folder: folder.to_owned(), ..self }
    }

    /// Where cargo keeps its work. It must not be the target folder of a cargo that is running.
    pub fn target_dir(self, path: impl AsRef<Path>) -> Self {
        Self { target_dir: path.as_ref().to_owned(), ..self }
    }

    /// Also writes the PTX to `path`.
    pub fn copy_to(self, path: impl AsRef<Path>) -> Self {
        Self { copy_to: Some(path.as_ref().to_owned()), ..self }
    }

    /// Builds, and returns the path of one PTX file with every kernel. See also [`split`].
    pub fn build(self) -> Result<PathBuf, CudaBuilderError> {
        let target_dir = std::path::absolute(&self.target_dir)?;
        fs::create_dir_all(&target_dir)?;
        let assembly = target_dir.join(format!("{}.sm_{}.s", self.folder, self.arch.0));
        if !self.cargo(&target_dir, &assembly)?.status()?.success() {
            return Err(CudaBuilderError::BuildFailed(self.crate_path));
        }
        let ptx = self.copy_to.unwrap_or_else(|| assembly.with_extension("ptx"));
        fs::write(&ptx, modules::apply_launch_bounds(&fs::read_to_string(assembly)?))?;
        Ok(ptx)
    }

    fn cargo(&self, target_dir: &Path, assembly: &Path) -> Result<Command, CudaBuilderError> {
        let rustflags = [
            &format!("-Ctarget-cpu=sm_{}", self.arch.0),
            "-Ctarget-feature=+ptx78",
            // The line above draws a warning. Real ones show when the crate is built for the host.
            "-Awarnings",
            "-Zunstable-options",
            "-Cpanic=immediate-abort",
            // Loops of constant length must unroll, or their arrays go to local memory.
            "-Cllvm-args=-unroll-threshold=2000",
            // This pass copies a barrier between two tests of one condition into both branches.
            "-Zmir-enable-passes=-JumpThreading",
            // So does LLVM with a call that it has not inlined yet, such as a closure's.
            "-Cllvm-args=-simplifycfg-max-small-block-size=0",
            // LLVM takes these for arithmetic, and would move one into the branch that uses it.
            "-Cllvm-args=-force-attribute=llvm.nvvm.mma.m16n8k32.row.col.u8:convergent",
            "-Cllvm-args=-force-attribute=llvm.nvvm.mma.m8n8k16.row.col.u8:convergent",
        ];
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo
            .current_dir(&self.crate_path)
            .args(["rustc", "--quiet", "--release", "--lib", "--crate-type=staticlib"])
            .args(["--target=nvptx64-nvidia-cuda", "-Zbuild-std=core", "--target-dir"])
            .arg(target_dir)
            .args(["--", "-Zcrate-attr=feature(abi_ptx, asm_experimental_arch)"])
            .arg(format!("--emit=asm={}", assembly.display()))
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_source()?)
            .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_PROFILE_RELEASE_LTO", "fat")
            .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
            .env("CUDA_ARCH", self.arch.0.to_string())
            .env("CUDA_KERNEL_FOLDER", &self.folder);
        Ok(cargo)
    }
}

/// The `library` folder of the standard library's source.
fn rust_source() -> Result<PathBuf, CudaBuilderError> {
    let library = match env::var_os("RUST_SRC_PATH") {
        Some(path) => PathBuf::from(path),
        None => {
            let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output()?.stdout;
            Path::new(String::from_utf8_lossy(&sysroot).trim()).join("lib/rustlib/src/rust/library")
        }
    };
    if library.join("core").is_dir() {
        Ok(library)
    } else {
        Err(CudaBuilderError::MissingRustSource)
    }
}
