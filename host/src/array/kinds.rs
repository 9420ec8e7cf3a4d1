//! The kinds of array that operations take, and how each makes a result of its own kind.

use super::{AnyArray, DType, DeviceArray, Element, Source, Strided, Target};
use crate::{Error, Result, device::zeroed};
use ndarray::{ArrayBase, ArrayD, ArrayView, ArrayViewMut, Data, DataMut, Dimension, RawData};

/// The shape and element type of a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    /// The type of the elements.
    pub dtype: DType,
    /// The length of each axis.
    pub shape: Vec<usize>,
}

impl Spec {
    /// The number of elements, unless their bytes would not fit an address.
    pub fn checked_len(&self) -> Result<usize> {
        let len = self.shape.iter().try_fold(1_usize, |len, &side| len.checked_mul(side));
        len.filter(|&len| len <= isize::MAX as usize / self.dtype.size()).ok_or_else(|| {
            Error::argument("shape", format!("{:?}", self.shape), "small enough to address")
        })
    }
}

/// An array that an operation can read: an `ndarray` view or reference, or a reference to a
/// [`DeviceArray`] or an [`AnyArray`].
pub trait Input<'a>: Into<Source<'a>> {
    /// The type of its elements.
    type Element: Element;
    /// The kind of array that results come back as.
    type Like<T: Element>: Allocate;
}

/// An array that can be made to hold a result.
pub trait Allocate: Sized {
    /// A new array as `spec` describes, beside `input` if this kind lives on a GPU.
    fn allocate(input: &Source, spec: &Spec) -> Result<Self>;
    /// The array, to be filled.
    fn as_target(&mut self) -> Target<'_>;
}

fn describe<S: RawData<Elem: Element>, D: Dimension>(
    array: &ArrayBase<S, D>,
    address: usize,
) -> Strided {
    let (shape, strides) = (array.shape().into(), array.strides().into());
    Strided { address, dtype: S::Elem::DTYPE, shape, strides, gpu: None }
}

impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for Source<'a> {
    fn from(view: ArrayView<'a, T, D>) -> Self {
        // SAFETY: the view borrows its elements for `'a`.
        unsafe { Self::from_strided(describe(&view, view.as_ptr() as usize)) }
    }
}

impl<'a, T: Element, D: Dimension> From<ArrayViewMut<'a, T, D>> for Target<'a> {
    fn from(mut view: ArrayViewMut<'a, T, D>) -> Self {
        let address = view.as_mut_ptr() as usize;
        // SAFETY: the view borrows its elements exclusively for `'a`.
        unsafe { Self::from_strided(describe(&view, address)) }
    }
}

impl<'a, S: Data<Elem: Element>, D: Dimension> From<&'a ArrayBase<S, D>> for Source<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        array.view().into()
    }
}

impl<'a, S: DataMut<Elem: Element>, D: Dimension> From<&'a mut ArrayBase<S, D>> for Target<'a> {
    fn from(array: &'a mut ArrayBase<S, D>) -> Self {
        array.view_mut().into()
    }
}

impl<'a> From<&'a AnyArray> for Source<'a> {
    fn from(array: &'a AnyArray) -> Self {
        crate::with_array!(array, array => array.into())
    }
}

impl<'a> From<&'a mut AnyArray> for Target<'a> {
    fn from(array: &'a mut AnyArray) -> Self {
        crate::with_array!(array, array => array.into())
    }
}

impl<'a, T: Element, D: Dimension> Input<'a> for ArrayView<'a, T, D> {
    type Element = T;
    type Like<U: Element> = ArrayD<U>;
}

impl<'a, S: Data<Elem: Element>, D: Dimension> Input<'a> for &'a ArrayBase<S, D> {
    type Element = S::Elem;
    type Like<U: Element> = ArrayD<U>;
}

impl<'a, T: Element> Input<'a> for &'a DeviceArray<T> {
    type Element = T;
    type Like<U: Element> = DeviceArray<U>;
}

impl<'a> Input<'a> for &'a AnyArray {
    /// Unused: the result takes its type from the [`Spec`].
    type Element = f32;
    type Like<U: Element> = AnyArray;
}

pub(super) fn host_array<T: Element>(spec: &Spec) -> Result<ArrayD<T>> {
    ArrayD::from_shape_vec(spec.shape.as_slice(), zeroed(spec.checked_len()?)?).map_err(|fault| {
        Error::argument("shape", format!("{:?}", spec.shape), format!("valid ({fault})"))
    })
}

impl<T: Element> Allocate for ArrayD<T> {
    fn allocate(_: &Source, spec: &Spec) -> Result<Self> {
        host_array(spec)
    }

    fn as_target(&mut self) -> Target<'_> {
        self.into()
    }
}

impl Allocate for AnyArray {
    fn allocate(input: &Source, spec: &Spec) -> Result<Self> {
        with_element!(spec.dtype, T => ArrayD::<T>::allocate(input, spec).map(Self::from))
    }

    fn as_target(&mut self) -> Target<'_> {
        self.into()
    }
}
