//! The table of `oxel sfego --scales`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::io::Problem;
use crate::sfego::Scale;

pub fn read_scales(path: &Path) -> Result<Vec<Scale>> {
    let bytes = std::fs::read(path).map_err(|error| Problem::System(error).at(path))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let mut scales = Vec::new();
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        let place = || format!("{}, line {number}, {line:?}", path.display());
        scales.extend(parse(&line.to_lowercase()).with_context(place)?);
    }
    ensure!(!scales.is_empty(), "{} holds no `ratio radius` pair", path.display());
    Ok(scales)
}

/// The scale on a line, or nothing for a blank line, a comment or the heading.
fn parse(line: &str) -> Result<Option<Scale>> {
    // Only a lone `#` starts a comment, or a spreadsheet's `#N/A` would drop a band.
    let fields = line.split([' ', '\t', ',', ';', '"']).take_while(|&field| field != "#");
    let fields: Vec<_> = fields.filter(|field| !field.is_empty()).collect();
    let numbers: Result<Vec<f64>, _> = fields.iter().map(|field| field.parse()).collect();
    match (&fields[..], numbers.as_deref()) {
        ([] | ["ratio", "radius"], _) => Ok(None),
        (_, Ok(&[ratio, radius])) if radius.fract() == 0.0 && radius >= 0.0 => {
            Ok(Some(Scale::new(ratio, radius as usize)))
        }
        _ => bail!("expected a ratio and a whole radius, such as `0.25 4`, or `# ` and a comment"),
    }
}
