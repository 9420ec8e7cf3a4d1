//! Compiles a `no_std` crate of kernels to PTX.
//!
//! This is not the published `cuda_builder`, which needs a compiler from 2021. It has that crate's
//! builder interface, but drives the NVPTX back end of the stable rustc in use. A `build.rs` needs one
//! call, [`CudaBuilder::embed`].

mod modules;

pub use modules::Module;

use std::{
    collections::BTreeSet,
    env, fmt, fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// Why a build failed.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum CudaBuilderError {
    /// The standard library's source is not installed.
    #[error(
        "compiling kernels needs the source of `core`: run `rustup component add rust-src`, \
         or set RUST_SRC_PATH to its `library` folder"
    )]
    MissingRustSource,
    /// The kernels do not compile. Cargo has printed why.
    #[error(
        "the kernels in `{0}` do not compile for the GPU, for the reasons above. It has no `std`: \
         start the crate with `#![no_std]`, use `core`, and take functions such as `sqrt` from \
         `cuda_std::math` or `libm`"
    )]
    BuildFailed(PathBuf),
    /// [`CudaBuilder::embed`] was called outside a build script.
    #[error("`embed` is for a build script, where cargo sets OUT_DIR")]
    NotInBuildScript,
    /// A file or a program could not be reached.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The advice itself, because this is the form in which a build script prints its error.
impl fmt::Debug for CudaBuilderError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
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
    /// The folder of the build script that is running, if one is.
    out_dir: Option<PathBuf>,
    copy_to: Option<PathBuf>,
}

impl CudaBuilder {
    /// Prepares to build the crate in the folder `crate_path`.
    pub fn new(crate_path: impl AsRef<Path>) -> Self {
        let crate_path = crate_path.as_ref().to_owned();
        let out_dir = env::var_os("OUT_DIR").map(PathBuf::from);
        // From target/PROFILE/build/PACKAGE/out, so that all profiles share one build of `core`.
        let target = out_dir.as_deref().and_then(|folder| folder.ancestors().nth(4));
        let target_dir = target.unwrap_or(&crate_path.join("target")).join("ptx");
        Self {
            crate_path,
            arch: NvvmArch::BASELINE,
            folder: String::new(),
            target_dir,
            out_dir,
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

    /// Builds, and returns the path of one PTX file with every kernel.
    pub fn build(self) -> Result<PathBuf, CudaBuilderError> {
        let path = self.copy_to.clone().unwrap_or(self.output(self.arch, "ptx")?);
        fs::write(&path, self.compile(self.arch)?)?;
        Ok(path)
    }

    /// Builds each kernel for the baseline and for the architectures that it lists, each as a
    /// module of its own, so that the driver compiles only those that a program uses. They are
    /// sorted by name, and then by architecture. One that only repeats an older one is left out.
    pub fn modules(&self) -> Result<Vec<Module>, CudaBuilderError> {
        let build = |arch| self.compile(arch).map(|ptx| modules::split(&ptx, arch));
        let mut all = build(NvvmArch::BASELINE)?;
        let variants: BTreeSet<_> = all.iter().flat_map(|module| module.variants.clone()).collect();
        for arch in variants {
            all.extend(build(arch)?);
        }
        all.sort_by_key(|module| (module.name.clone(), module.arch));
        all.dedup_by(|newer, older| newer.repeats(older));
        Ok(all)
    }

    /// In a build script, leaves the [`modules`](Self::modules) where `oxel::include_kernels!`
    /// finds them. Cargo runs the script again when any of their sources changes.
    pub fn embed(self) -> Result<(), CudaBuilderError> {
        let table = self.out_dir.as_ref().ok_or(CudaBuilderError::NotInBuildScript)?.join("ptx.rs");
        let modules = self.modules()?;
        let rows: Vec<_> =
            modules.iter().map(|module| (&module.name, module.arch.0, &module.ptx)).collect();
        Ok(fs::write(table, format!("&{rows:?}"))?)
    }

    fn output(&self, NvvmArch(arch): NvvmArch, extension: &str) -> io::Result<PathBuf> {
        let folder = std::path::absolute(self.out_dir.as_ref().unwrap_or(&self.target_dir))?;
        fs::create_dir_all(&folder)?;
        let name = fs::canonicalize(&self.crate_path)?.file_name().unwrap_or_default().to_owned();
        Ok(folder.join(format!("{}.{}.sm_{arch}.{extension}", name.display(), self.folder)))
    }

    fn compile(&self, arch: NvvmArch) -> Result<String, CudaBuilderError> {
        let assembly = self.output(arch, "s")?;
        let built = self.cargo(arch, &assembly)?.stderr(Stdio::inherit()).output()?;
        if !built.status.success() {
            return Err(CudaBuilderError::BuildFailed(self.crate_path.clone()));
        }
        if self.out_dir.is_some() {
            for source in sources(&built.stdout)? {
                println!("cargo::rerun-if-changed={source}");
            }
        }
        Ok(modules::apply_launch_bounds(&fs::read_to_string(assembly)?))
    }

    fn cargo(&self, arch: NvvmArch, assembly: &Path) -> Result<Command, CudaBuilderError> {
        let target_dir = std::path::absolute(&self.target_dir)?;
        let rustflags = [
            &format!("-Ctarget-cpu=sm_{}", arch.0),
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
            .arg("--message-format=json-render-diagnostics")
            .args(["--target=nvptx64-nvidia-cuda", "-Zbuild-std=core"])
            .args(["--", "-Zcrate-attr=feature(abi_ptx, asm_experimental_arch)"])
            .arg(format!("--emit=asm={}", assembly.display()))
            // Under `cargo clippy` this names the linter.
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .env("CARGO_TARGET_DIR", &target_dir)
            .env("CARGO_BUILD_BUILD_DIR", &target_dir)
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_source()?)
            .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
            .env("CARGO_PROFILE_RELEASE_STRIP", "true")
            .env("CARGO_PROFILE_RELEASE_LTO", "fat")
            .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
            .env("CUDA_ARCH", arch.0.to_string())
            .env("CUDA_KERNEL_FOLDER", &self.folder);
        Ok(cargo)
    }
}

/// The manifest and the source files, local dependencies' included, of the last crate in cargo's
/// `messages`. Cargo lists the files beside the library, as a rule for `make`.
fn sources(messages: &[u8]) -> io::Result<Vec<String>> {
    let messages = serde_json::Deserializer::from_slice(messages).into_iter::<serde_json::Value>();
    let artifacts = messages.flatten().filter_map(|message| {
        let library = PathBuf::from(message["filenames"][0].as_str()?);
        Some((message["manifest_path"].as_str()?.to_owned(), library))
    });
    let (manifest, library) = artifacts.last().ok_or(io::Error::other("cargo built nothing"))?;
    let rule = fs::read_to_string(library.with_extension("d"))?.replace("\\ ", "\0");
    let files = rule.split_whitespace().skip(1).map(|file| file.replace('\0', " "));
    Ok(files.chain([manifest]).collect())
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
