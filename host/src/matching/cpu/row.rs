//! The terms of one row of a tile's windows.

use super::{
    correlator::{Correlator, Point, Workspace},
    moments::Columns,
};
use crate::vectorised;
use kernels_gpu::matching::{
    moments::Moments, range::Range, term::Term, variance::Variance, weighing::Weighing,
};

/// What is known of one channel of a tile.
pub struct Channel {
    pub pixels: Vec<f32>,
    pub range: Range,
    /// Their moments, unless a mask makes those needless.
    pub columns: Option<Columns>,
    /// The pixels with the taps. With a mask, also the pixels and their squares with the weights.
    pub correlations: Vec<Vec<Point>>,
}

/// A thread's room for a row, and its results.
pub struct Row<'a> {
    correlator: &'a Correlator,
    workspace: Workspace,
    correlations: [Vec<f64>; 3],
    /// The moments of the windows without any mask. Until they are measured, none is constant.
    wholes: Vec<Moments>,
    pub variances: Vec<Variance>,
    pub terms: Vec<Term>,
}

impl<'a> Row<'a> {
    /// Room for `width` windows.
    pub fn new(correlator: &'a Correlator, width: usize) -> Self {
        let (workspace, length) = correlator.row_workspace();
        Self {
            correlator,
            workspace,
            correlations: [(); 3].map(|()| vec![0.0; length]),
            wholes: vec![Moments { mean: 0.0, variance: 1.0 }; width],
            variances: vec![Variance::FLAT; width],
            terms: vec![Term::FLAT; width],
        }
    }

    /// Works out the row (`z`, `y`).
    pub fn score(&mut self, known: &Channel, weighing: Weighing, z: usize, y: usize) {
        for (points, out) in known.correlations.iter().zip(&mut self.correlations) {
            self.correlator.finish_row(&mut self.workspace, points, z, y, out);
        }
        if let Some(columns) = &known.columns {
            columns.row(z, y, &mut self.wholes);
        }
        let (centre, radius) = (known.range.centre(), known.range.radius());
        vectorised!(|_| {
            let (width, [covariances, means, squares]) = (self.terms.len(), &self.correlations);
            let (wholes, variances) = (&self.wholes[..width], &mut self.variances[..width]);
            if known.correlations.len() == 1 {
                for x in 0..width {
                    variances[x] = wholes[x].variance_unless_flat(weighing.flatness);
                }
            } else {
                let (means, squares) = (&means[..width], &squares[..width]);
                for x in 0..width {
                    let window = Moments::around(centre, means[x], squares[x]);
                    let variance = weighing.masked_variance(window, radius);
                    variances[x] = if wholes[x].variance > 0.0 { variance } else { Variance::FLAT };
                }
            }
            let (covariances, least) = (&covariances[..width], Weighing::least_accurate(radius));
            for (x, term) in self.terms.iter_mut().enumerate() {
                *term = Weighing::term(covariances[x], variances[x], least);
            }
        });
    }
}
