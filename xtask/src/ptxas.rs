//! Assembles PTX with NVIDIA's `ptxas`, which needs no GPU, and reports what each kernel takes.

use crate::cargo::root;
use anyhow::{Context, Result, ensure};
use regex::Regex;
use std::{collections::BTreeMap, fs, path::PathBuf, process::Command};

/// The card that the kernels are tuned on.
const TUNED_ARCH: &str = "sm_90";

/// Assembles each kernel's newest PTX for the tuned card, and any other for its own architecture.
/// The machine code stays in target/ptx/cubin, for `cuobjdump -sass`.
pub fn report(modules: &BTreeMap<PathBuf, String>) -> Result<()> {
    let cubins = root().join("target/ptx/cubin");
    fs::create_dir_all(&cubins)?;
    let usage =
        Regex::new(r"(?s)(\d+) bytes stack frame, (\d+) bytes spill stores.*Used (\d+) registers")?;
    // An access that names no address space is slower than one that does.
    let generic = Regex::new(r"(?m)^(ld|st)\.(v\d\.)?[bfsu]\d")?;
    let stems: Vec<_> =
        modules.keys().filter_map(|path| path.file_stem()?.to_str()?.split_once('.')).collect();

    println!(
        "{:64} {:>6} {:>9} {:>6} {:>7} {:>8} {:>6} {:>7}",
        "kernel", "for", "registers", "stack", "spilled", "generic", "calls", "PTX KB"
    );
    let mut spilling = Vec::new();
    for (index, ((path, ptx), &(kernel, own_arch))) in modules.iter().zip(&stems).enumerate() {
        let has_newer = stems.get(index + 1).is_some_and(|&(next, _)| next == kernel);
        let arch = if has_newer { own_arch } else { TUNED_ARCH };
        let mut ptxas = Command::new("ptxas");
        ptxas
            .args(["-v", "-arch", arch, "-o"])
            .arg(cubins.join(format!("{kernel}.{arch}.cubin")))
            .arg(path);
        let output =
            ptxas.output().context("could not start `ptxas`, which comes with the CUDA toolkit")?;
        let log = String::from_utf8_lossy(&output.stderr);
        let found = usage
            .captures(&log)
            .filter(|_| output.status.success())
            .with_context(|| log.to_string())?;
        let (_, [stack, spilled, registers]) = found.extract();
        let (generic, calls, size) =
            (generic.find_iter(ptx).count(), ptx.matches("\ncall").count(), ptx.len() / 1000);
        println!(
            "{kernel:64} {arch:>6} {registers:>9} {stack:>6} {spilled:>7} {generic:>8} {calls:>6} {size:>7}"
        );
        if spilled != "0" {
            spilling.push(kernel);
        }
    }
    ensure!(spilling.is_empty(), "these kernels spill registers: {spilling:?}");
    Ok(())
}
