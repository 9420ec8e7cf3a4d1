//! What a demo hands back: captioned pictures.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use oxel::io::{self, Channels, Existing, Image};

use crate::pictures::Picture;
use crate::studio::{Milliseconds, Timing};

/// A group of pictures to compare.
#[derive(Debug)]
pub struct Section {
    /// The start of its files' names, and its anchor in the page.
    pub name: &'static str,
    /// Its heading.
    pub title: &'static str,
    /// What was done, and what to look for.
    pub about: String,
    /// How to do the same with the `oxel` command.
    pub command: &'static str,
    /// The pictures in a row, where the window is wide enough.
    pub columns: usize,
    /// The pictures.
    pub panels: Vec<Panel>,
}

/// One picture and its figures.
#[derive(Debug)]
pub struct Panel {
    /// Its caption, which also names its file.
    pub title: String,
    /// Grey with two axes, or RGB with three.
    pub picture: Picture,
    /// A small part of the picture, to show enlarged.
    pub detail: Option<Picture>,
    /// The peak signal-to-noise ratio against the truth, in decibels.
    pub psnr: Option<f64>,
    /// How long the operation took.
    pub timing: Option<Timing>,
    /// Anything else to say.
    pub note: String,
}

impl Panel {
    pub(crate) fn new(title: impl ToString, picture: Picture) -> Self {
        let (title, note) = (title.to_string(), String::new());
        Self { title, picture, detail: None, psnr: None, timing: None, note }
    }

    pub(crate) fn detail(self, centre: [usize; 2], size: [usize; 2]) -> Self {
        Self { detail: Some(crate::pictures::crop(&self.picture, centre, size)), ..self }
    }

    pub(crate) fn psnr(self, psnr: f64) -> Self {
        Self { psnr: Some(psnr), ..self }
    }

    pub(crate) fn timing(self, timing: Timing) -> Self {
        Self { timing: Some(timing), ..self }
    }

    pub(crate) fn note(self, note: impl ToString) -> Self {
        Self { note: note.to_string(), ..self }
    }

    pub(crate) fn quality(&self) -> Option<String> {
        self.psnr
            .map(|psnr| if psnr.is_finite() { format!("{psnr:.1} dB") } else { "exact".into() })
    }
}

impl Section {
    /// The names of the files of a panel's picture and of its detail.
    pub fn files_of(&self, panel: &Panel) -> [String; 2] {
        let title = panel.title.to_lowercase();
        let words = title.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        ["", "-detail"].map(|ending| format!("{}-{}{ending}.png", self.name, words.join("-")))
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        for panel in &self.panels {
            let pictures = std::iter::once(&panel.picture).chain(&panel.detail);
            for (picture, name) in pictures.zip(self.files_of(panel)) {
                let channels = if picture.ndim() == 3 { Channels::Rgb } else { Channels::Grey };
                io::write(
                    folder.join(name),
                    &Image::new(picture.clone(), channels),
                    Existing::Replace,
                )?;
            }
        }
        Ok(())
    }
}

/// The figures, as a table for a terminal.
impl fmt::Display for Section {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{}", self.title)?;
        for panel in
            self.panels.iter().filter(|panel| panel.psnr.is_some() || panel.timing.is_some())
        {
            let time = panel.timing.map(|timing| Milliseconds(timing.in_place).to_string());
            let (quality, time) = (panel.quality().unwrap_or_default(), time.unwrap_or_default());
            let line = format!("  {:<26}{quality:>8}{time:>11}  {}", panel.title, panel.note);
            writeln!(formatter, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
