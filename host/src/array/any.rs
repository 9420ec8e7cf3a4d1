//! A host array whose element type is known only at run time.

use super::{DType, Element, Source};
use crate::Result;
use ndarray::{Array, ArrayD, Dimension};

/// A host array of any element type, as files hold them. Operations take and return it as it is.
///
/// ```
/// use oxel::{AnyArray, DType, Device, Operation, geometry::Downsample, ndarray::Array2};
///
/// let scan = AnyArray::from(Array2::<u16>::eye(8));
/// let small = Downsample::default().run(&Device::auto(), &scan)?;
/// assert_eq!((small.dtype(), small.shape()), (DType::U16, &[4, 4][..]));
/// # Ok::<(), oxel::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum AnyArray {
    U8(ArrayD<u8>),
    U16(ArrayD<u16>),
    U32(ArrayD<u32>),
    U64(ArrayD<u64>),
    I8(ArrayD<i8>),
    I16(ArrayD<i16>),
    I32(ArrayD<i32>),
    I64(ArrayD<i64>),
    F32(ArrayD<f32>),
    F64(ArrayD<f64>),
}

/// `with_array!(any, array => body)` evaluates `body` on the typed array inside an [`AnyArray`].
#[macro_export]
macro_rules! with_array {
    ($any:expr, $array:pat => $body:expr) => {
        $crate::with_array!(@each $any, $array, $body, U8 U16 U32 U64 I8 I16 I32 I64 F32 F64)
    };
    (@each $any:expr, $array:pat, $body:expr, $($variant:ident)*) => {
        match $any {
            $($crate::AnyArray::$variant($array) => $body,)*
        }
    };
}

impl AnyArray {
    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        Source::from(self).dtype()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        with_array!(self, array => array.shape())
    }

    /// The array as elements of `T`. Another type is converted through `f32`, and integers then
    /// round and saturate.
    pub fn into_typed<T: Element>(self) -> Result<ArrayD<T>> {
        T::recover(self).or_else(|other| Source::from(&other).to_array())
    }
}

impl<T: Element, D: Dimension> From<Array<T, D>> for AnyArray {
    fn from(array: Array<T, D>) -> Self {
        T::erase(array.into_dyn())
    }
}
