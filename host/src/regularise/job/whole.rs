//! A job whose arrays all fit in its back end's memory.

use super::{Job, large::Engines};
use crate::{
    Error, Result,
    array::Source,
    device::{Backend, Buffer},
    regularise::{cpu, gpu, plan::Arrays},
};
use kernels_gpu::regularise::stopping::Verdict;
use std::borrow::Borrow;

impl<'a> Job<'a> {
    /// Solves in one piece. If memory runs out, a dual variable on the host is still as it was.
    pub(super) fn solve_whole(
        &mut self,
        backend: &Backend,
        engines: Engines,
    ) -> Result<Vec<Verdict>> {
        self.run_engine(backend, engines).or_else(|error| match error {
            Error::NotFinite { .. } => self.check_on_host(None).and(Err(error)),
            _ => Err(error),
        })
    }

    fn run_engine(&mut self, backend: &Backend, (stages, sweeps): Engines) -> Result<Vec<Verdict>> {
        let map = self.map().cloned();
        let Self { image, reference, layout, problem, out, dual, .. } = self;
        let out = out.reborrow().planar(layout);
        // Both back ends take the same steps, on arrays of their own kind.
        macro_rules! solve {
            ($on:ident, $engine:ident, $scheme:ident, $read:ident, $fill:ident, $update:ident, $array:ty) => {{
                let read = |array: &Source<'a>| array.planar(layout).$read::<f32>($on);
                let (input, map) = (read(image)?, map.as_ref().map(read).transpose()?);
                let reference = reference.as_ref().map(read).transpose()?;
                let solve = |dual: Option<&mut $array>| {
                    out.$fill($on, |result| {
                        let arrays = Arrays {
                            input: input.borrow(),
                            map: map.as_ref().map(Borrow::borrow),
                            reference: reference.as_ref().map(Borrow::borrow),
                            result,
                            dual,
                        };
                        $engine::solve($on, $scheme, problem, arrays)
                    })
                };
                match dual {
                    Some(dual) => dual.reborrow().$update($on, |dual| solve(Some(dual))),
                    None => solve(None),
                }
            }};
        }
        match backend {
            Backend::Cpu(on) => solve!(on, cpu, stages, on_cpu, fill_on_cpu, update_on_cpu, [f32]),
            Backend::Gpu(on) => {
                solve!(on, gpu, sweeps, on_gpu, fill_on_gpu, update_on_gpu, Buffer<f32>)
            }
        }
    }
}
