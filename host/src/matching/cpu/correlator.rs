//! Correlation of long real rows, folded to half their length as `kernels_gpu::matching::fourier` explains.

use super::defaults;
use crate::{Result, device::Cpu, vectorised};
use kernels_gpu::matching::{
    fourier::Tiling,
    search::{flatten, unflatten},
};
use rustfft::{Fft, FftPlanner, num_complex::Complex64};
use std::{f64::consts::FRAC_PI_2, sync::Arc};

/// The twists that share one coarse factor. Two small tables spare a sine for each point.
const FINE_TWISTS: usize = 512;

pub struct Correlator {
    forward: Arc<dyn Fft<f64>>,
    inverse: Arc<dyn Fft<f64>>,
    twists: Vec<Complex64>,
}

/// One thread's memory for a [`Correlator`].
pub struct Workspace {
    spectrum: Vec<Complex64>,
    product: Vec<Complex64>,
    scratch: Vec<Complex64>,
}

impl Correlator {
    /// The least length from `least` up that transforms quickly: 4, 5 or 6 times a power of two.
    pub fn length(least: usize) -> usize {
        let unit = (least.next_power_of_two() / 8).max(1);
        [5, 6]
            .map(|factor| factor * unit)
            .into_iter()
            .find(|&length| length >= least)
            .unwrap_or(8 * unit)
    }

    /// The time of a tile of `length` points, in arbitrary units.
    pub fn cost(length: usize) -> f64 {
        /// Beyond this many bits of length, a tile and its moments leave the second-level cache.
        const CACHED_BITS: f64 = 13.0;
        const CALL: f64 = 1e4;
        let bits = (length as f64).log2();
        CALL + length as f64 * (bits + 16.0 + 3.0 * (bits - CACHED_BITS).max(0.0))
    }

    pub fn new(cpu: &Cpu, length: usize) -> Result<Self> {
        let twist = |index: usize| Complex64::cis(FRAC_PI_2 * index as f64 / length as f64);
        let (fine, mut twists): (Vec<_>, _) =
            ((0..FINE_TWISTS.min(length)).map(twist).collect(), defaults(length)?);
        for (twists, coarse) in
            twists.chunks_mut(FINE_TWISTS).zip((0..length).step_by(FINE_TWISTS).map(twist))
        {
            twists.iter_mut().zip(&fine).for_each(|(twist, fine)| *twist = coarse * fine);
        }
        let (forward, inverse) = cpu.install(|| {
            rayon::join(
                || FftPlanner::new().plan_fft_forward(length),
                || FftPlanner::new().plan_fft_inverse(length),
            )
        });
        Ok(Self { forward, inverse, twists })
    }

    pub fn workspace(&self) -> Result<Workspace> {
        let scratch =
            self.forward.get_inplace_scratch_len().max(self.inverse.get_inplace_scratch_len());
        Ok(Workspace {
            spectrum: defaults(self.twists.len())?,
            product: defaults(self.twists.len())?,
            scratch: defaults(scratch)?,
        })
    }

    /// The factor that correlates a tile with `taps`, which fill a box of `sides`.
    pub fn filter(
        &self,
        tiling: &Tiling,
        sides: [usize; 3],
        taps: &[f64],
    ) -> Result<Vec<Complex64>> {
        let length = self.twists.len();
        let mut points: Vec<Complex64> = defaults(length)?;
        for (row, taps) in taps.chunks(sides[2]).enumerate() {
            let start = flatten(tiling.pixels, unflatten(sides, row * sides[2]));
            for (index, tap) in (start..).zip(taps) {
                match index.checked_sub(length) {
                    None => points[index].re = *tap,
                    Some(index) => points[index].im = *tap,
                }
            }
        }
        points.iter_mut().zip(&self.twists).for_each(|(point, twist)| *point *= twist);
        self.forward.process_with_scratch(
            &mut points,
            &mut defaults(self.forward.get_inplace_scratch_len())?,
        );
        points.iter_mut().for_each(|point| *point = point.conj().scale(1.0 / length as f64));
        Ok(points)
    }

    /// Transforms a row of twice the length: the distances of `values` from `centre`, or their squares.
    pub fn load(&self, workspace: &mut Workspace, values: &[f32], centre: f64, squared: bool) {
        let (low, high) = values.split_at(self.twists.len());
        vectorised!(|_| {
            for ((point, twist), (&low, &high)) in
                workspace.spectrum.iter_mut().zip(&self.twists).zip(low.iter().zip(high))
            {
                let (re, im) = (f64::from(low) - centre, f64::from(high) - centre);
                *point =
                    if squared { Complex64::new(re * re, im * im) } else { Complex64::new(re, im) }
                        * twist;
            }
        });
        self.forward.process_with_scratch(&mut workspace.spectrum, &mut workspace.scratch);
    }

    /// Correlates the loaded row with a [`filter`](Self::filter), into a row of twice the length.
    pub fn correlate(&self, workspace: &mut Workspace, filter: &[Complex64], out: &mut [f64]) {
        let Workspace { spectrum, product, scratch } = workspace;
        vectorised!(|_| {
            for (product, (point, factor)) in product.iter_mut().zip(spectrum.iter().zip(filter)) {
                *product = point * factor;
            }
        });
        self.inverse.process_with_scratch(product, scratch);
        let (low, high) = out.split_at_mut(self.twists.len());
        vectorised!(|_| {
            for ((point, twist), (low, high)) in
                product.iter().zip(&self.twists).zip(low.iter_mut().zip(high))
            {
                Complex64 { re: *low, im: *high } = point * twist.conj();
            }
        });
    }
}
