//! Checks that the names of a stack's files form one series, with no stray file and no gap.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueEnum;

const WAY_OUT: &str = "pass --stack=any to stack the files in natural order, or --stack=listed to keep the order given";

/// Which files may form a stack.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Stack {
    /// Numbered files must be named alike and count in even steps
    Series,
    /// Whatever their names
    Any,
    /// Whatever their names, and in the order given
    Listed,
}

/// A file's name without its extension, taken apart.
struct Name<'a> {
    path: &'a Path,
    /// What stands round the numbers, in lower case.
    words: Vec<String>,
    numbers: Vec<u128>,
}

impl<'a> Name<'a> {
    fn of(path: &'a Path) -> Self {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let runs = |of_digits| {
            stem.split(move |c: char| c.is_ascii_digit() != of_digits).filter(|run| !run.is_empty())
        };
        let numbers = runs(true).map(|digits| digits.parse().unwrap_or(u128::MAX)).collect();
        Self { path, words: runs(false).map(str::to_owned).collect(), numbers }
    }

    fn pattern(&self) -> (&[String], usize) {
        (&self.words, self.numbers.len())
    }
}

/// `files` are in natural order. Each folder may count on its own.
pub fn require_series(files: &[PathBuf]) -> Result<()> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        folders.entry(file.parent()).or_default().push(Name::of(file));
    }
    folders.values().try_for_each(|names| require_alike(names).and_then(|()| require_even(names)))
}

/// Names of which no two are numbered alike, such as `top` and `bottom`, claim to be no series.
fn require_alike(names: &[Name]) -> Result<()> {
    let mut patterns = BTreeMap::<_, Vec<_>>::new();
    for name in names.iter().filter(|name| !name.numbers.is_empty()) {
        patterns.entry(name.pattern()).or_default().push(name);
    }
    let usual = patterns.values().max_by_key(|alike| alike.len());
    if let Some([usual, _, ..]) = usual.map(Vec::as_slice)
        && let Some(stray) = names.iter().find(|name| name.pattern() != usual.pattern())
    {
        let (stray, usual) = (stray.path.display(), usual.path.display());
        bail!("{stray} is not named like the slice {usual}; leave it out, or {WAY_OUT}");
    }
    Ok(())
}

/// The first number that varies counts the slices.
fn require_even(names: &[Name]) -> Result<()> {
    let first = &names[0];
    if names.iter().any(|name| name.pattern() != first.pattern()) {
        return Ok(());
    }
    let varies = |&at: &usize| names.iter().any(|name| name.numbers[at] != first.numbers[at]);
    let Some(at) = (0..first.numbers.len()).find(varies) else { return Ok(()) };
    let step = |pair: &[Name]| pair[1].numbers[at].saturating_sub(pair[0].numbers[at]);
    let least = names.windows(2).map(step).filter(|&step| step > 0).min();
    let Some(pair) = names.windows(2).find(|pair| Some(step(pair)) != least) else { return Ok(()) };
    let (before, after) = (pair[0].path.display(), pair[1].path.display());
    match step(pair) {
        0 => bail!("{before} and {after} have one slice number; leave one out, or {WAY_OUT}"),
        _ => bail!("slices are missing between {before} and {after}; add them, or {WAY_OUT}"),
    }
}
