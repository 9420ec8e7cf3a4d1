//! Shows what a search found: as a table, as JSON, or as boxes on the picture.

use ndarray::{Array3, Axis, s};
use serde_json::{Map, Value, json};

use super::picture;
use super::plan::Job;
use crate::array::Target;
use crate::io::{Channels, Image, Picture, Samples};
use crate::matching::{Matches, Mode};
use crate::{AnyArray, DType, Result};

const COLUMN_WIDTH: usize = 9;

/// A table of numbers.
pub struct Rows {
    /// The name of each column, and the decimals to show in it.
    pub columns: Vec<(&'static str, usize)>,
    pub rows: Vec<Vec<f64>>,
}

impl Rows {
    pub fn of_matches(matches: &Matches, batch: bool, subpixel: bool) -> Self {
        let rank = matches.positions.ncols() - usize::from(batch);
        let axes =
            ["z", "y", "x"][3 - rank..].iter().map(|&axis| (axis, if subpixel { 2 } else { 0 }));
        let columns = batch.then_some(("frame", 0)).into_iter().chain(axes).chain([("score", 4)]);
        let positions = match subpixel {
            true => matches.subpixel_positions.clone(),
            false => matches.positions.mapv(|index| index as f64),
        };
        let rows = (positions.outer_iter().zip(&matches.scores))
            .map(|(position, &score)| position.iter().copied().chain([score.into()]).collect());
        Self { columns: columns.collect(), rows: rows.collect() }
    }

    /// The text to print for `job`. The rows are called `what`; a table is `titled` with its file.
    pub fn report(&self, job: &Job, what: &str, as_json: bool, titled: bool) -> String {
        if as_json {
            return format!(
                "{}\n",
                json!({ "file": job.name.to_string_lossy(), what: self.objects() })
            );
        }
        let title = if titled { format!("{job}:\n") } else { String::new() };
        if self.rows.is_empty() {
            return format!("{title}no {what}\n");
        }
        let heading =
            self.columns.iter().map(|(name, _)| format!(" {name:>COLUMN_WIDTH$}")).collect();
        let lines = self.rows.iter().map(|row| {
            let cells = row.iter().zip(&self.columns);
            cells
                .map(|(value, &(_, decimals))| format!(" {value:>COLUMN_WIDTH$.decimals$}"))
                .collect()
        });
        let lines: Vec<String> = std::iter::once(heading).chain(lines).collect();
        format!("{title}{}\n", lines.join("\n"))
    }

    fn objects(&self) -> Vec<Map<String, Value>> {
        let field = |(&value, &(name, decimals)): (&f64, &(&str, usize))| {
            (name.to_owned(), if decimals == 0 { json!(value as i64) } else { json!(value) })
        };
        self.rows.iter().map(|row| row.iter().zip(&self.columns).map(field).collect()).collect()
    }
}

/// A grey or RGB `picture` in colour, with a green frame along the inside of each matched window.
pub fn boxed(
    picture: &Picture,
    matches: &Matches,
    template: &[usize],
    mode: Mode,
) -> Result<Picture<'static>> {
    let (levels, white) = match picture.samples.dtype() {
        DType::U8 => (picture.samples.view(), 255),
        DType::U16 => (picture.samples.view(), u16::MAX),
        _ => (picture::stretched(&picture.samples, false)?, 255),
    };
    let dtype = levels.dtype();
    let mut canvas = Array3::<u16>::zeros((picture.sides()[0], picture.sides()[1], 3));
    for (index, channel) in canvas.axis_iter_mut(Axis(2)).enumerate() {
        let levels = match picture.channels {
            Channels::Grey => levels.view(),
            Channels::Rgb => levels.view().channel(index),
            _ => levels.view().channel(0),
        };
        Target::from(channel).assign(&levels.source())?;
    }
    let (height, width) = (canvas.shape()[0], canvas.shape()[1]);
    let line = (height.min(width) / 400).max(1) as i64;
    for position in matches.positions.outer_iter() {
        let [(top, bottom), (left, right)] = [0, 1].map(|axis| {
            let side = template[axis] as i64;
            let start = position[axis] - if mode == Mode::Same { side / 2 } else { 0 };
            (start, start + side)
        });
        for [top, bottom, left, right] in [
            [top, top + line, left, right],
            [bottom - line, bottom, left, right],
            [top, bottom, left, left + line],
            [top, bottom, right - line, right],
        ] {
            let inside = |from: i64, to: i64, side: usize| {
                (from.max(0) as usize).min(side)..(to.max(0) as usize).min(side)
            };
            let mut edge =
                canvas.slice_mut(s![inside(top, bottom, height), inside(left, right, width), ..]);
            edge.assign(&ndarray::aview1(&[0, white, 0]));
        }
    }
    let samples = Samples::from(AnyArray::from(canvas)).converted(dtype)?;
    Ok(Image { channels: Channels::Rgb, ..picture.with_samples(samples) })
}
