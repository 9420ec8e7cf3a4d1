//! oxel's demos. They draw their own scenes or take a picture, and write a page of results.

mod demos;
mod gallery;
mod page;
mod pictures;
pub mod scenes;
mod studio;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

pub use self::demos::Demo;
pub use self::gallery::{Panel, Section};
use self::studio::Studio;
pub use self::studio::Timing;

/// Runs oxel's demos, and writes their pictures and a page that shows them.
#[derive(Debug, Parser)]
#[command(name = "cargo xtask run", bin_name = "cargo xtask run")]
#[command(
    after_help = "Examples:\n  cargo xtask run demos\n  cargo xtask run denoise --image photo.jpg"
)]
pub struct Options {
    /// Which demo to run
    #[arg(default_value = "demos")]
    pub name: Demo,
    /// A picture to use in place of the drawn ones
    #[arg(long, value_name = "FILE")]
    pub image: Option<PathBuf>,
    /// cpu or cuda:N [default: the GPU if there is one, else the CPU]
    #[arg(long)]
    pub device: Option<String>,
    /// Where to write the pictures and index.html
    #[arg(long, value_name = "FOLDER", default_value_os_t = usual_folder())]
    pub out: PathBuf,
}

/// `target/demos` in the checkout when cargo runs the demos, and otherwise in the current folder.
fn usual_folder() -> PathBuf {
    let mut folder = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    folder.pop();
    folder.join("target").join("demos")
}

/// Runs the demos that `options` name, tells `log` of each result, and writes the page.
pub fn run(options: &Options, log: &dyn Fn(&str)) -> Result<Vec<Section>> {
    let studio = Studio::new(options.device.as_deref(), options.image.as_deref())?;
    if let Some(reason) = &studio.why_no_gpu {
        log(&format!("No GPU: {reason}."));
    }
    log(&studio.introduction());
    let folder = &options.out;
    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;

    let mut sections = Vec::new();
    for demo in
        Demo::value_variants().iter().filter(|&&demo| [Demo::Demos, demo].contains(&options.name))
    {
        for section in demo.run(&studio)? {
            section.save(folder)?;
            log(format!("\n{section}").trim_end());
            sections.push(section);
        }
    }
    let index = std::path::absolute(folder.join("index.html"))?;
    let page = page::render(&studio, &sections);
    std::fs::write(&index, page).with_context(|| index.display().to_string())?;
    log(&format!("\nOpen {}", index.display()));
    Ok(sections)
}
