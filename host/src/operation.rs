//! What all operations from one array to another have in common.

use crate::{
    Device, Element, Result,
    array::{Allocate, Input, Source, Spec, Target},
};

/// An operation with one main input and one output. Its other arguments are its fields.
///
/// Only oxel implements it.
pub trait Operation {
    /// The type of the result's elements, for an input of `T`.
    type Output<T: Element>: Element;

    /// What a run reports besides its result.
    type Info;

    /// Whether it takes host data that does not fit in pieces.
    #[doc(hidden)]
    const GOES_IN_PIECES: bool = false;

    /// Checks the parameters against `input`, and gives the result's shape and type.
    fn output(&self, input: &Source) -> Result<Spec>;

    /// Does the work, after [`output`](Self::output) has passed and `out` has its shape.
    #[doc(hidden)]
    fn execute(
        &self,
        device: &Device,
        input: Source,
        out: Target,
        checked: Checked,
    ) -> Result<Self::Info>;

    /// Runs on `input`, and returns the same kind of array.
    fn run<'a, I: Input<'a>>(
        &self,
        device: &Device,
        input: I,
    ) -> Result<I::Like<Self::Output<I::Element>>> {
        Ok(self.run_with_info(device, input)?.0)
    }

    /// [`run`](Self::run), and what the run reports.
    #[allow(clippy::type_complexity)]
    fn run_with_info<'a, I: Input<'a>>(
        &self,
        device: &Device,
        input: I,
    ) -> Result<(I::Like<Self::Output<I::Element>>, Self::Info)> {
        let input = input.into();
        let mut out = I::Like::allocate(&input, &self.output(&input)?)?;
        let info = self.run_into(device, input, out.as_target())?;
        Ok((out, info))
    }

    /// Runs on `input` and fills `out`, which has the result's shape and any type and strides.
    ///
    /// ```
    /// use oxel::{Device, Operation, geometry::Resize, ndarray::{Array2, s}};
    ///
    /// let (grey, mut sheet) = (Array2::from_elem((90, 90), 7.4_f32), Array2::<u8>::zeros((30, 60)));
    /// Resize::new([30, 30]).run_into(&Device::auto(), &grey, sheet.slice_mut(s![.., 30..]))?;
    /// assert_eq!([sheet[[0, 29]], sheet[[0, 30]]], [0, 7]);
    /// # Ok::<(), oxel::Error>(())
    /// ```
    fn run_into<'a, 'b>(
        &self,
        device: &Device,
        input: impl Into<Source<'a>>,
        out: impl Into<Target<'b>>,
    ) -> Result<Self::Info> {
        let (input, out) = (input.into(), out.into());
        out.require_shape(&self.output(&input)?.shape)?;
        let attempt =
            if Self::GOES_IN_PIECES { Device::attempt_in_pieces } else { Device::attempt };
        attempt(
            device,
            input,
            &mut [out],
            |device: &Device, input: Source, mut out: Vec<Target>| {
                self.execute(device, input, out.remove(0), Checked(()))
            },
        )
    }
}

/// Proof that the arguments were checked. Kernels rely on that, so only this module makes one.
#[doc(hidden)]
pub struct Checked(());
