//! `cargo xtask example`: follows docs/writing-kernels.md outside the checkout, mistakes included.

use crate::{
    bundle::copy_folder,
    cargo::{cargo_in, root, run},
};
use anyhow::{Result, ensure};
use std::{
    env::consts::{DLL_PREFIX, DLL_SUFFIX},
    fs,
    path::Path,
    process::Command,
};

const EXAMPLE: &str = "examples/own_kernels";

/// An edit that breaks the example, and what the user must then be told.
struct Mistake {
    file: &'static str,
    right: &'static str,
    wrong: &'static str,
    message: &'static str,
}

const NO_RUST_SOURCE: &str = "run `rustup component add rust-src`";
const NO_STD: &str = "start the crate with `#![no_std]`, use `core`, and take functions such as \
                      `sqrt` from `cuda_std::math` or `libm`";

/// The mistakes of one group do not hide each other, so they share a build.
const MISTAKES: &[&[Mistake]] = &[
    &[Mistake {
        file: "src/stabilise.rs",
        right: "out.as_mut_ptr(), len)",
        wrong: "out.as_mut_ptr())",
        message: "expected a tuple with 3 elements, found one with 2 elements",
    }],
    &[Mistake {
        file: "src/lib.rs",
        right: "oxel::include_kernels!();",
        wrong: "",
        message: "there is no PTX for the kernel `kernels__stabilise`",
    }],
    &[Mistake {
        file: "emulator/src/lib.rs",
        right: "use kernels as _;",
        wrong: "",
        message: "this emulator lacks `kernels__stabilise`; build one that links its crate",
    }],
    &[Mistake {
        file: "kernels/src/stabilise.rs",
        right: "0.375",
        wrong: "std::f32::consts::FRAC_1_PI",
        message: NO_STD,
    }],
    // This one compiles for the host, so it also shows that an edit rebuilds the PTX.
    &[Mistake {
        file: "kernels/src/stabilise.rs",
        right: "sqrt(count",
        wrong: "f32::sqrt(count",
        message: NO_STD,
    }],
    &[
        Mistake {
            file: "kernels/src/stabilise.rs",
            right: "index < len",
            wrong: "index <= len",
            message: "a write at byte 4 is outside an allocation of 4 bytes; test each index \
                      against the length",
        },
        Mistake {
            file: "kernels/src/despeckle.rs",
            right: "thread::sync_threads();",
            wrong: "if left + thread % COLUMNS >= width { return; } thread::sync_threads();",
            message: "skips the barrier at kernels/src/despeckle.rs",
        },
        Mistake {
            file: "kernels/src/smooth_tv.rs",
            right: ".with_gradient(Field::ITERATE)",
            wrong: "",
            message: "stage 0 reads Field::ITERATE ahead on axis 0",
        },
    ],
];

pub fn example() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let copy = folder.path();
    copy_folder(&root().join(EXAMPLE), copy)?;
    replace(&copy.join("Cargo.toml"), "../..", &root().display().to_string())?;
    // The versions that oxel is tested with.
    fs::copy(root().join("Cargo.lock"), copy.join("Cargo.lock"))?;

    require_failure(cargo(copy, "test").env("RUST_SRC_PATH", copy), &[NO_RUST_SOURCE])?;
    run(cargo(copy, "test").arg("--all-targets"))?;
    run(cargo(copy, "test").arg("--lib").env("OXEL_EMULATOR_CAPABILITY", "75"))?;
    run(cargo(copy, "clippy").args(["--workspace", "--all-targets", "--", "--deny=warnings"]))?;
    MISTAKES.iter().try_for_each(|mistakes| make(copy, mistakes))
}

/// Makes the `mistakes`, checks their messages, and undoes them.
fn make(copy: &Path, mistakes: &[Mistake]) -> Result<()> {
    let originals = mistakes.iter().map(|&Mistake { file, right, wrong, .. }| {
        Ok((copy.join(file), replace(&copy.join(file), right, wrong)?))
    });
    let originals = originals.collect::<Result<Vec<_>>>()?;
    let messages: Vec<_> = mistakes.iter().map(|mistake| mistake.message).collect();
    require_failure(cargo(copy, "test").arg("--lib"), &messages)?;
    originals.iter().try_for_each(|(path, text)| Ok(fs::write(path, text)?))
}

/// A cargo subcommand on the copy and its emulator, which reuses the checkout's builds.
fn cargo(copy: &Path, subcommand: &str) -> Command {
    let mut command = cargo_in(copy, subcommand);
    command
        .env("CARGO_TARGET_DIR", root().join("target"))
        .env("OXEL_CUDA_DRIVER", format!("{DLL_PREFIX}emulator{DLL_SUFFIX}"));
    command
}

/// Edits a file, and gives what it held before.
fn replace(path: &Path, old: &str, new: &str) -> Result<String> {
    let text = fs::read_to_string(path)?;
    ensure!(text.contains(old), "{} lacks {old:?}", path.display());
    fs::write(path, text.replace(old, new))?;
    Ok(text)
}

fn require_failure(command: &mut Command, messages: &[&str]) -> Result<()> {
    let output = command.output()?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    for message in messages {
        ensure!(!output.status.success() && said.contains(message), "no {message:?} in:\n{said}");
        println!("A mistake is met with: {message}");
    }
    Ok(())
}

#[test]
fn the_guide_prints_the_example_and_its_messages() -> Result<()> {
    let guide = fs::read_to_string(root().join("docs/writing-kernels.md"))?;
    let example = root().join(EXAMPLE);
    let entries = walkdir::WalkDir::new(&example).into_iter();
    let mut files = 0;
    for entry in entries.filter_entry(|entry| entry.file_name() != "target") {
        let path = entry?.into_path();
        let language = match path.extension().and_then(|extension| extension.to_str()) {
            Some("rs") => "rust",
            Some("toml") => "toml",
            _ => continue,
        };
        let (name, text) = (path.strip_prefix(&example)?.display(), fs::read_to_string(&path)?);
        let listing = format!("`{name}`\n\n```{language}\n{text}```\n");
        ensure!(guide.contains(&listing), "the guide must print:\n{listing}");
        files += 1;
    }
    let listings = guide.matches("```rust").count() + guide.matches("```toml").count();
    ensure!(listings == files, "the guide has {listings} listings for {files} files");
    let messages = MISTAKES.iter().copied().flatten().map(|mistake| mistake.message);
    for message in messages.chain([NO_RUST_SOURCE]) {
        ensure!(guide.contains(message), "the guide must quote: {message}");
    }
    Ok(())
}
