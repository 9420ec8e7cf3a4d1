//! Assembles PTX with NVIDIA's `ptxas`, which needs no GPU, and reports what each kernel takes.

use crate::cargo::root;
use anyhow::{Context, Result, ensure};
use cuda_builder::{Module, NvvmArch};
use rayon::prelude::*;
use regex::Regex;
use std::{fs, process::Command, sync::LazyLock};

/// The card that the kernels are tuned on.
const TUNED: NvvmArch = NvvmArch(90);
/// GeForce RTX 20, 30, 40 and 50.
const ORDINARY: [NvvmArch; 4] = [NvvmArch(75), NvvmArch(86), NvvmArch(89), NvvmArch(120)];

/// What a thread of an assembled kernel takes.
struct Usage {
    registers: u32,
    stack_bytes: u32,
    spilled_bytes: u32,
}

/// Prints the resources of `modules`, which are sorted, and fails if one spills. Each kernel's
/// newest PTX is assembled for the tuned card, and any other for its own architecture.
pub fn report(modules: &[Module]) -> Result<()> {
    // An access that names no address space is slower than one that does.
    let generic = Regex::new(r"(?m)^(ld|st)\.(v\d\.)?[bfsu]\d")?;
    let assembled = modules.par_iter().enumerate().map(|(index, module)| {
        let has_newer = modules.get(index + 1).is_some_and(|next| next.name == module.name);
        let arch = if has_newer { module.arch } else { TUNED };
        Ok((module, arch, assemble(module, arch)?))
    });
    let assembled = assembled.collect::<Result<Vec<_>>>()?;

    let width = modules.iter().map(|module| module.name.len()).max().unwrap_or(0);
    println!(
        "{:width$} for    registers  shared  stack  spilled  generic  calls  PTX KB",
        "kernel"
    );
    let mut spilling = Vec::new();
    for (Module { name, shared, ptx, .. }, NvvmArch(arch), usage) in assembled {
        let Usage { registers, stack_bytes, spilled_bytes } = usage;
        let is_set_by_launch = *shared == 0 && ptx.contains("dynamic_shared");
        let shared = if is_set_by_launch { "launch".to_owned() } else { shared.to_string() };
        let (generic, calls, size) =
            (generic.find_iter(ptx).count(), ptx.matches("\ncall").count(), ptx.len() / 1000);
        println!(
            "{name:width$} sm_{arch:<3} {registers:>9} {shared:>7} {stack_bytes:>6} \
             {spilled_bytes:>8} {generic:>8} {calls:>6} {size:>7}"
        );
        if spilled_bytes > 0 {
            spilling.push(name);
        }
    }
    ensure!(spilling.is_empty(), "these kernels spill registers: {spilling:?}");
    Ok(())
}

/// Assembles each module for every ordinary card that can load it. Spills there only cost time.
pub fn assemble_for_ordinary_cards(modules: &[Module]) -> Result<()> {
    for arch in ORDINARY {
        let kernels = modules.par_chunk_by(|a, b| a.name == b.name);
        let loadable = kernels.flat_map_iter(|variants| {
            variants
                .iter()
                .filter(|module| module.arch <= arch)
                .map(|module| assemble(module, arch))
        });
        let usages = loadable.collect::<Result<Vec<_>>>()?;
        let spilling = usages.iter().filter(|usage| usage.spilled_bytes > 0).count();
        println!("sm_{}: all {} modules assemble, and {spilling} spill", arch.0, usages.len());
    }
    Ok(())
}

/// The machine code stays in target/ptx/cubin, for `cuobjdump -sass`.
fn assemble(module: &Module, NvvmArch(arch): NvvmArch) -> Result<Usage> {
    static USAGE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)(\d+) bytes stack frame, (\d+) bytes spill stores.*Used (\d+) registers")
            .expect("a valid pattern")
    });
    let folder = root().join("target/ptx/cubin");
    let stem = format!("{}.sm_{arch}", module.name);
    let [ptx, cubin] = ["ptx", "cubin"].map(|extension| folder.join(format!("{stem}.{extension}")));
    fs::create_dir_all(&folder)?;
    fs::write(&ptx, &module.ptx)?;
    let mut ptxas = Command::new("ptxas");
    ptxas.args(["-v", &format!("-arch=sm_{arch}"), "-o"]).arg(cubin).arg(ptx);
    let output = ptxas.output().context(
        "could not start `ptxas`, which comes with the CUDA toolkit and with the Python package \
         nvidia-cuda-nvcc; put its folder on the PATH",
    )?;
    let log = String::from_utf8_lossy(&output.stderr);
    let found = USAGE.captures(&log).filter(|_| output.status.success());
    let (_, [stack, spilled, registers]) =
        found.with_context(|| format!("{} fails for sm_{arch}:\n{log}", module.name))?.extract();
    Ok(Usage {
        registers: registers.parse()?,
        stack_bytes: stack.parse()?,
        spilled_bytes: spilled.parse()?,
    })
}
