//! Embeds the checked-in PTX, as a table sorted by kernel name and architecture.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../kernels-gpu/ptx");
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut modules = Vec::new();
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry?;
        let stem = entry.file_name().to_str().and_then(|name| name.strip_suffix(".ptx"));
        if let Some((kernel, arch)) = stem.and_then(|stem| stem.split_once(".sm_")) {
            modules.push((kernel.to_owned(), arch.parse::<u32>()?, entry.path().to_owned()));
        }
    }
    modules.sort();
    let rows = modules
        .iter()
        .map(|(kernel, arch, path)| format!("({kernel:?}, {arch}, include_str!({path:?})),"));
    let table = format!("&[{}]", rows.collect::<String>());
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("ptx.rs"), table)?)
}
